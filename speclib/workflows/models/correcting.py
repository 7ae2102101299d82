"""Correct any model for a new instrument or season: by slope and bias, or by standardising its spectra."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from speclib.errors import InputError
from speclib.fitted.study_model import WHOLE
from speclib.library.queries.records import SAMPLE
from speclib.library.storage import frames
from speclib.registry.inference.margins import NORMAL_90, half_width
from speclib.registry.inference.model import Model
from speclib.registry.inference.recalibration import fit_line, fit_standardisation
from speclib.registry.lineage import tested_runs
from speclib.spectra import Floats, Ints, Mask
from speclib.validation.folds import group_folds
from speclib.validation.metrics import metrics_of
from speclib.workflows.models import slips
from speclib.workflows.models.evidence import Adaptation, Evidence, gather, in_datasets
from speclib.workflows.models.first_check import with_domain
from speclib.workflows.models.verdicts import LEAST_R2
from speclib.workflows.predict import LoadedModel

FEWEST = 5
MOST_FOLDS = 20


@dataclass(frozen=True, eq=False)
class _Standards:
    """The new samples and, for PDS, the same samples on the training instrument."""

    new: Evidence
    old: Floats | None

    def measured(self, target: str) -> bool:
        return len(np.unique(self.new.groups[self.new.measured(target)])) >= FEWEST

    def plain(self) -> Model:
        """The model without an earlier correction that a new standardisation would replace."""
        model = self.new.model
        if self.old is None:
            return model
        traits = {target: replace(trait, slope=1.0, bias=0.0) for target, trait in model.traits.items()}
        return replace(model, traits=traits, standardisation=None)

    @cached_property
    def mistyped(self) -> dict[str, Mask]:
        """By measured target: the rows whose lab values look like slips, which are not learnt from."""
        new, found = self.new, {}
        outputs = self.plain().outputs(new.values if self.old is None else self.old, new.fields)
        for target in filter(self.measured, new.model.traits):
            rows = np.flatnonzero(new.measured(target))
            error = min(new.model.traits[target].half_widths.values(), default=0) / NORMAL_90
            odd = slips.off_the_line(outputs[target][rows, 0], new.observed(target)[rows, 0], error)
            found[target] = np.isin(np.arange(len(new)), rows[odd])
        return found

    def fit(self, rows: Ints) -> Model:
        model, new = self.plain(), self.new.take(rows)
        if self.old is not None:
            pairs = model.standardised(new.values), model.standardised(self.old[rows])
            model = replace(model, standardisation=fit_standardisation(*pairs, model.wavelengths))
        outputs, traits = model.outputs(new.values, new.fields), dict(model.traits)
        for target in filter(self.measured, model.traits):
            observed, trait = new.observed(target)[:, 0], traits[target]
            known = ~np.isnan(observed) & ~self.mistyped[target][rows]
            slope, bias = fit_line(outputs[target][known, 0], observed[known])
            traits[target] = replace(trait, slope=slope * trait.slope, bias=slope * trait.bias + bias)
        return replace(model, traits=traits)

    def reference(self, target: str) -> Floats:
        """Lab values, or without them what the model says of the same samples on the training instrument."""
        if self.measured(target) or self.old is None:
            return self.new.observed(target)
        return self.plain().outputs(self.old, self.new.fields)[target]


def _twins(loaded: LoadedModel, new: Evidence, at: int) -> tuple[Evidence, Evidence]:
    """New samples, and their scans on the training instrument: same id, in a dataset that the model learnt from."""
    trained = tested_runs(loaded.runs())[-1].samples
    known = frames.with_columns(trained, ["instrument"]).select("dataset", "instrument").unique()
    [old] = gather([loaded], in_datasets(known), measured=False, at=at)
    key = [*SAMPLE, "instrument"]
    left, right = (frames.with_columns(e.fields, key).select(key).with_row_index("_row") for e in (new, old))
    right = right.filter(np.isfinite(old.values[:, loaded.model.needed].sum(axis=1)))
    right = right.join(known, on=known.columns, how="semi", nulls_equal=True).join(
        left, on=key, how="anti", nulls_equal=True
    )
    pairs = left.join(right, on="sample_id", suffix="_old").unique("_row", keep="none").sort("_row")
    return new.take(pairs["_row"].to_numpy()), old.take(pairs["_row_old"].to_numpy())


def _standards(loaded: LoadedModel, new: Evidence, where: str, method: str, at: int) -> _Standards:
    standards = _Standards(new, None)
    lacking = [target for target in loaded.units if target in loaded.classes or not standards.measured(target)]
    if method != "slope-bias" and loaded.model.series is None and loaded.model.scopes:
        paired, old = _twins(loaded, standards.new, at)
        # Another season may use the same ids for other samples. Equal lab values show that these are the same.
        same = (np.allclose(paired.observed(t), old.observed(t), equal_nan=True) for t in loaded.units)
        wanted = method == "pds" or lacking or (len(paired) == len(standards.new) and all(same))
        if wanted and len(np.unique(paired.groups)) >= FEWEST:
            return _Standards(paired, old.values)
    if method != "pds" and not lacking:
        return _Standards(standards.new.take(standards.new.measured(*loaded.units)), None)
    needs = {
        "slope-bias": f"Slope and bias needs {FEWEST} independent samples with a number for {' and '.join(lacking)}.",
        "pds": f"PDS needs {FEWEST} that the training instrument also scanned, under the same sample id.",
    }
    missing = [text for name, text in needs.items() if method in ("auto", name)]
    raise InputError(" ".join([f'--where "{where}" gives too few samples.', *missing, *new.notes]))


def _held_out(standards: _Standards) -> dict[str, Floats]:
    """Each sample's outputs from a correction that was fitted without its group."""
    new = standards.new
    outputs = new.model.outputs(new.values, new.fields)
    for train, test in group_folds(new.groups, min(MOST_FOLDS, len(np.unique(new.groups)))):
        for target, output in standards.fit(train).outputs(new.values[test], new.fields[test]).items():
            outputs[target][test] = output
    return outputs


def _corrected(standards: _Standards, held_out: dict[str, Floats], references: dict[str, Floats]) -> Model:
    """The correction from all of the samples, with intervals and a domain for their conditions."""
    new = standards.new
    model = standards.fit(np.arange(len(new)))
    if not model.scopes:  # An imported model that has passed no check.
        [target] = model.traits
        scored = ~np.isnan(references[target][:, 0])
        r2 = metrics_of(references[target][scored], held_out[target][scored])["r2"]
        model = replace(with_domain(model, new.take(scored)), without_skill=() if r2 >= LEAST_R2 else (target,))
    traits = dict(model.traits)
    for target, trait in traits.items():
        reference = references[target][:, 0]
        known = ~np.isnan(reference)
        half = half_width((held_out[target][:, 0] - reference)[known], len(np.unique(new.groups[known])))
        # A few samples, which may have trained the model, cannot show that it is better than its study found.
        combine = max if standards.measured(target) else np.hypot
        widths = {subset: float(combine(half, old)) for subset, old in (trait.half_widths or {WHOLE: 0}).items()}
        traits[target] = replace(trait.including(reference), half_widths=widths, factors={})
    scope = model.scopes[0].moved(new.filled, new.fields, new.own_grids)
    # The study's tests of other steps were of the model before its correction.
    signature = scope.signature and replace(scope.signature, reach=None)
    return replace(model, traits=traits, scopes=(replace(scope, signature=signature),), steps={})


def held_out_line(predicted: Floats, observed: Floats, groups: Ints) -> Floats:
    """Each prediction, corrected by the slope and bias of the other groups."""
    corrected = np.empty(len(predicted))
    for train, test in group_folds(groups, min(MOST_FOLDS, len(np.unique(groups)))):
        slope, bias = fit_line(predicted[train], observed[train])
        corrected[test] = slope * predicted[test] + bias
    return corrected


def correct(loaded: LoadedModel, new: Evidence, where: str, method: str, at: int) -> Adaptation:
    """By `pds` or `slope-bias`; `auto` is `pds` where the samples allow it."""
    standards = _standards(loaded, new, where, method, at)
    for target in filter(standards.measured, loaded.model.traits):
        measured = np.flatnonzero(standards.new.measured(target))
        slips.refuse(standards.new, target, slips.of_another_magnitude(standards.new, target, measured))
    held_out = _held_out(standards)
    if unmeasured := [target for target in loaded.units if not standards.measured(target)]:
        new.notes.append(f"For want of lab values, {', '.join(unmeasured)} is scored against the training instrument.")
    references = {target: standards.reference(target) for target in held_out}
    for target, rows in standards.mistyped.items():
        references[target] = slips.set_aside(standards.new, target, rows, held_out[target][:, 0])
    method = "slope-bias" if standards.old is None else "pds"
    return Adaptation(method, _corrected(standards, held_out, references), standards.new, held_out, references)
