"""The library's samples that can test or adapt a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.features import Features
from speclib.library import StudyData
from speclib.library.queries.records import EXCLUDED, SAMPLE
from speclib.library.storage import frames
from speclib.registry.inference.model import Model
from speclib.registry.inference.status import Doubt
from speclib.registry.lineage import acquaintance
from speclib.shell import is_one_of
from speclib.spectra import Floats, Ints, Mask, Spectra
from speclib.validation.metrics import metrics_of
from speclib.workflows.averaging import ORDER, by_sample
from speclib.workflows.predict import LoadedModel

UNUSABLE = Doubt.GAPS | Doubt.UNSEEN_FIELD | Doubt.OFF_SCALE | Doubt.UNLIKE
SET_ASIDE = "set_aside"
"""In an update's table of predictions, the lab values that it did not learn from."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Samples as one model takes them."""

    model: Model
    fields: pl.DataFrame
    """Every field and trait; `_grid`, the row's place in `grids`; and `_seen`, `_know_plant` and `_group`."""
    values: Floats
    grids: list[Spectra | None]
    notes: list[str]

    def __len__(self) -> int:
        return len(self.fields)

    def take(self, rows: Mask | Ints) -> "Evidence":
        rows = np.arange(len(self))[rows]
        part = replace(self, fields=self.fields[rows], values=self.values[rows])
        if "_answers" in vars(self):
            # A scan's status depends on its batch, so rows keep the answers that they got among the others.
            vars(part)["_answers"] = {name: values[rows] for name, values in self._answers.items()}
        return part

    def sampled(self, count: int, kept: Mask) -> "Evidence":
        """The `kept` rows, and at most this many of the others, at random."""
        others = np.random.default_rng(0).permutation(np.flatnonzero(~kept))
        return self.take(np.union1d(np.flatnonzero(kept), others[:count])) if len(others) > count else self

    def measured(self, *targets: str) -> Mask:
        """The rows that have a lab value for any of these."""
        return ~np.all([np.isnan(self.observed(target)[:, 0]) for target in targets], axis=0)

    def with_ties(self, fields: pl.DataFrame) -> "Evidence":
        """With fields that differ in `_seen` and `_group` alone, which change no answer."""
        tied = replace(self, fields=fields)
        if "_answers" in vars(self):
            vars(tied)["_answers"] = self._answers
        return tied

    def usable(self, where: str | None) -> "Evidence":
        """Without the rows that the model cannot take. Refused if none is left."""
        if len(self) and (refused := (self.doubts & int(UNUSABLE) != 0).any(axis=1)).any():
            self.notes.append(f"Left out {refused.sum()} sample(s) that the model refuses.")
            return self.take(~refused).usable(where)
        if not len(self):
            raise InputError(" ".join(self.notes) or f'No scans meet --where "{where}".')
        return self

    @property
    def filled(self) -> Floats:
        """The values, with the training mean for the bands that they lack."""
        return np.where(np.isnan(self.values), self.model.mean[self.model.used], self.values)

    @property
    def groups(self) -> Ints:
        return self.fields["_group"].to_numpy()

    @property
    def n_samples(self) -> int:
        return self.fields.select(SAMPLE).n_unique()

    @property
    def own_grids(self) -> list[Spectra]:
        return [grid for number in self.fields["_grid"].unique().sort() if (grid := self.grids[number]) is not None]

    def parts(self, *fields: str) -> list[Ints]:
        """The rows of each combination of these fields' values."""
        keys = frames.with_columns(self.fields, list(fields)).select(fields).with_row_index("_row")
        return [part["_row"].to_numpy() for part in keys.partition_by(fields)]

    @cached_property
    def _answers(self) -> dict[str, Any]:
        """The arrays of `Prediction`, as `predict` would have them."""
        parts = [(rows, self.fields[rows]) for rows in self.parts("_grid")]
        found = [self.model.predict_values(self.values[rows], own, self.grids[own["_grid"][0]]) for rows, own in parts]
        order = np.argsort(np.concatenate([rows for rows, _ in parts]))
        names = ("doubts", "unclamped", "half_widths", "recognised")
        return {name: np.concatenate([getattr(part, name) for part in found])[order] for name in names}

    @property
    def doubts(self) -> Ints:
        """Rows x targets."""
        return self._answers["doubts"]

    @property
    def recognised(self) -> Mask:
        return self._answers["recognised"]

    def _of(self, name: str, target: str) -> Floats:
        return self._answers[name][:, list(self.model.core.units).index(target)]

    def half_widths(self, target: str) -> Floats:
        """Of the 90% intervals, even those that `predict` withholds."""
        return self._of("half_widths", target)

    def predicted(self, target: str) -> Floats:
        """The model's own values, even impossible ones: rows x 1, or one-hot as `observed` is. NaN without one."""
        values = self._of("unclamped", target)
        if target not in self.model.core.classes:
            return values[:, None]
        return self._one_hot(target, [None if np.isnan(v) else self.model.core.classes[target][int(v)] for v in values])

    def observed(self, target: str) -> Floats:
        """Rows x 1, or for a label rows x classes, one-hot, with the model's classes first. NaN where unknown."""
        column = frames.with_columns(self.fields, [target])[target]
        if target in self.model.core.classes:
            return self._one_hot(target, column.cast(pl.String).to_list())
        return column.cast(pl.Float64, strict=False).to_numpy()[:, None]

    def _one_hot(self, target: str, labels: list[Any]) -> Floats:
        found = frames.with_columns(self.fields, [target])[target].cast(pl.String).drop_nulls().unique().sort()
        classes = np.array(list(dict.fromkeys([*self.model.core.classes[target], *found])), object)
        column = np.array(labels, object)[:, None]
        return np.where(np.equal(column, np.array(None)), np.nan, column == classes)

    def scores(self, target: str, rows: Ints | None = None) -> dict[str, Any] | None:
        """Metrics on the rows that have a value and were not refused, with the share inside the 90% interval."""
        rows = np.arange(len(self)) if rows is None else rows
        observed, predicted = self.observed(target), self.predicted(target)
        rows = rows[~np.isnan(observed[rows, 0] + predicted[rows, 0])]
        if not len(rows):
            return None
        scores = {"n": len(rows)} | metrics_of(observed[rows], predicted[rows])
        if target in self.model.traits and self.model.scopes:
            inside = np.abs(observed - predicted)[rows, 0] <= self.half_widths(target)[rows]
            scores["coverage"] = float(inside.mean())
        return scores

    def as_study_data(self, library_id: str, version: int) -> StudyData:
        """What a run logs of the samples."""
        core = self.model.core
        targets = {target: self.observed(target)[:, 0] for target in self.model.traits}
        targets |= {
            name: np.array(frames.with_columns(self.fields, [name])[name].to_list(), object) for name in core.classes
        }
        features, samples = Features(self.values, self.model.names), frames.public(self.fields)
        return StudyData(features, targets, core.units, samples, self.groups, core.quantity, library_id, version)

    def prediction_table(self, outputs: dict[str, Floats], references: dict[str, Floats]) -> pl.DataFrame:
        """What a run logs of their predictions."""
        keys = self.fields.select(SAMPLE).with_row_index("row").with_columns(group=self.groups, fold=self.groups)
        parts = []
        for target, output in outputs.items():
            if classes := self.model.core.classes.get(target):
                columns = {"predicted_class": pl.Series(classes).gather(output.argmax(axis=1))}
            else:
                columns = {"observed": pl.Series(references[target][:, 0]), "predicted": pl.Series(output[:, 0])}
            parts.append(keys.with_columns(target=pl.lit(target), **columns).fill_nan(None))
        return pl.concat(parts, how="diagonal")


@dataclass(frozen=True, eq=False)
class Adaptation:
    """A model that was adapted to some samples, and its test on them."""

    method: str
    model: Model
    samples: Evidence
    held_out: dict[str, Floats]
    """By target: each row's outputs while its group was held out."""
    references: dict[str, Floats]
    """What those are scored against."""
    expected_error: dict[str, float] = field(default_factory=dict)
    """By target: the RMSE to expect on the campaign's other samples, where the model can tell."""
    set_aside: dict[str, Floats] = field(default_factory=dict)
    """By target, for an update: the lab values that it did not learn from, and NaN for the others."""

    def prediction_table(self) -> pl.DataFrame:
        table = self.samples.prediction_table(self.held_out, self.references)
        if not self.set_aside:
            return table
        values = np.concatenate([self.set_aside[target] for target in self.held_out])
        return table.with_columns(pl.Series(SET_ASIDE, values, nan_to_null=True))


def _blocks(
    models: Sequence[LoadedModel], where: str | None, measured: bool, at: int | None
) -> Iterator[tuple[pl.DataFrame, Any]]:
    """Averaged scans; for series models the samples' fields, with each model's features."""
    library, targets = models[0].store.library, list(models[0].units)

    def wanted(fields: pl.DataFrame) -> Mask:
        known = [fields[target].is_not_null().to_numpy() for target in targets if target in fields]
        return np.any([np.full(len(fields), not measured), *known], axis=0)

    if models[0].model.series is None:
        if where is None and measured:
            present = {*library.traits(), *library.fields()}
            quoted = ['"{}" IS NOT NULL'.format(name.replace('"', '""')) for name in targets if name in present]
            where = " OR ".join(quoted) or "false"
        scans = library.scans(where, at, excluded=False)
        kept = ((fields.filter(rows), spectra.take(rows)) for fields, spectra in scans for rows in [wanted(fields)])
        yield from by_sample(kept, [name for model in models for name in model.fields])
        return
    found = [model.series_features((), where or "true", at=at) for model in models]
    samples = library.samples(where, at)
    fields = found[0][0].select(SAMPLE).join(samples, on=SAMPLE, how="left", maintain_order="left")
    rows = wanted(fields) & frames.with_columns(fields, [EXCLUDED])[EXCLUDED].is_null().to_numpy()
    yield fields.with_row_index(ORDER).filter(rows), [values[rows] for _, values in found]


def gather(
    models: Sequence[LoadedModel], where: str | None, measured: bool = True, at: int | None = None
) -> list[Evidence]:
    """The same rows for each model: the samples `where` that all can take and, if `measured`, that have a target."""
    store, parts, notes = models[0].store, [], []
    grids: list[Spectra | None] = []
    values: list[list[Floats]] = [[np.empty((0, len(model.model.used)))] for model in models]
    for fields, block in _blocks(models, where, measured, at):
        is_spectra = isinstance(block, Spectra)
        try:
            aligned = [model.model.align(block) for model in models] if is_spectra else block
        except InputError as error:
            notes.append(f"Left out {len(fields):,} sample(s). {error}")
            continue
        parts.append(fields.with_columns(_grid=pl.lit(len(grids))))
        grids.append(replace(block, values=block.values[:0].copy()) if is_spectra else None)
        for kept, part in zip(values, aligned, strict=True):
            kept.append(part)
    fields = pl.DataFrame(schema=dict.fromkeys(SAMPLE, pl.String) | {"_seen": pl.Boolean, "_know_plant": pl.Boolean})
    if sum(map(len, parts)):
        fields = pl.concat(parts, how="diagonal_relaxed")
        runs = [run for model in models for run in model.runs()]
        fields = fields.hstack(acquaintance(store.library, runs, fields, at).rename("_{}".format))
    return [Evidence(m.model, fields, np.vstack(kept), grids, notes) for m, kept in zip(models, values, strict=True)]


def in_datasets(rows: pl.DataFrame) -> str:
    """The condition that chooses all of these rows' datasets."""
    return is_one_of("dataset", *rows["dataset"].unique().sort())
