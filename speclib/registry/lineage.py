"""Which samples a model has seen, and which runs rest on data that has since changed."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from speclib.library import Library, connected_groups
from speclib.library.queries.choosing import choose
from speclib.library.queries.records import EXCLUDED, SAMPLE, Records
from speclib.library.storage import frames
from speclib.registry.runs import IMPORT, LoggedRun, find_run, logged_runs
from speclib.registry.storage.files import first_check_in
from speclib.registry.store import Store
from speclib.registry.versions import versions
from speclib.schemas.tables import SAMPLE_FIELDS, SENTINEL_BANDS, SERIES, TABLES

TIES = (*SAMPLE, "site", "plant_id", "pool_id", "_digest", "season")
MOST_NAMED = 10


def ancestry(run: LoggedRun) -> list[LoggedRun]:
    """The run and, for a recalibration, those that it builds on. The study comes last.

    An import has no study, and is followed by its first check, which stands in for one.
    """
    parent = _parent(run)
    return [run, *(ancestry(find_run(run.store, parent)) if parent else ())]


def _parent(run: LoggedRun) -> str | None:
    if run.tag("kind") == IMPORT:
        return first.stem if (first := first_check_in(run.file("model"))) else None
    return run.settings.get("parent_run")


def tested_runs(runs: Sequence[LoggedRun]) -> list[LoggedRun]:
    """Those of an ancestry that had samples. The last is the one that the model's promise rests on."""
    return [run for run in runs if run.tag("kind") != IMPORT]


def _rows(records: Records) -> pl.DataFrame:
    """Scans, then the samples that have none."""
    unscanned = frames.matching(records.samples, records.scans, SAMPLE, keep=False)
    return pl.concat([records.scans, unscanned], how="diagonal_relaxed")


def acquaintance(library: Library, runs: Sequence[LoggedRun], samples: pl.DataFrame, at: int | None) -> pl.DataFrame:
    """For each row of `samples`: whether the runs have `seen` it, whether they `know_plant`, and its `group`.

    A sample is seen if it trained a model, or shares with one that did a pool, a spectrum, or in the same season a
    plant or a value of the study's group fields. In another season only its plant is known.
    """
    runs = [run for run in runs if run.fitted_here]
    fields = list(dict.fromkeys(name for run in runs for name in run.settings.get("group") or ()))
    trained = [run.samples for run in runs]
    for run in (run for run in runs if run.tag("library_id") == library.id):
        for version in (min(run.settings["at"], library.version), at):
            trained.append(_rows(Records(library.snapshot(version), only=run.samples.select(SAMPLE).unique())))
    parts = [samples, _rows(Records(library.snapshot(at), only=samples.select(SAMPLE).unique())), *trained]
    names = list(dict.fromkeys([*TIES, *fields]))
    rows = pl.concat(frames.with_columns(part, names).select(names).cast(pl.String) for part in parts)
    fields = [name for name in fields if rows[name].count()]
    first_trained = len(parts[0]) + len(parts[1])
    in_season = rows.with_columns(
        pl.concat_str(name, pl.col("season").fill_null(""), separator="\0")
        for name in dict.fromkeys(["plant_id", *fields])
    )
    groups, seasonal = connected_groups(rows, fields), connected_groups(in_season, fields)
    return pl.DataFrame(
        {
            "seen": np.isin(seasonal[: len(samples)], seasonal[first_trained:]),
            "know_plant": np.isin(groups[: len(samples)], groups[first_trained:]),
            "group": groups[: len(samples)],
        }
    )


def _named_fields(settings: dict[str, Any], columns: Sequence[str]) -> list[str]:
    """The standard fields, and the others that a study's settings name."""
    plan = settings.get("validation") or {}
    lists = [settings.get(key) or [] for key in ("group", "by", "covariates")] + [plan.get("stratify") or []]
    named = {"instrument", "scale", "presentation", plan.get("hold_out"), *SAMPLE_FIELDS}.union(*lists)
    in_where = re.findall(r"\w+", (settings.get("where") or "").lower())
    return [name for name in columns if name in named or name.lower() in in_where]


def _differs(then: pl.Series, now: pl.Series) -> pl.Series:
    if then.dtype.is_numeric() and now.dtype.is_numeric():
        return ~then.cast(pl.Float64).is_close(now.cast(pl.Float64)).fill_null(then.is_null() & now.is_null())
    return then.cast(pl.String).ne_missing(now.cast(pl.String))


def _changes(library: Library, run: LoggedRun) -> Iterator[tuple[str, pl.DataFrame]]:
    """What has happened since to the run's samples, and to which."""
    keys, snapshot, settings = run.samples.select(SAMPLE).unique(), library.snapshot(run.settings["at"]), run.settings
    scanned = not run.tag("series")
    of, key = ("scans", ["dataset", "spectrum_id"]) if scanned else ("samples", SAMPLE)
    then = frames.matching(choose(snapshot, settings.get("where"), of)[1], keys, SAMPLE).filter(
        pl.col(EXCLUDED).is_null()
    )
    today = Records(library.snapshot(), keys["dataset"].unique().to_list())
    now = then.select(key).join(getattr(today, of).with_columns(_there=True), on=key, how="left", maintain_order="left")
    yield "removed", then.filter(now["_there"].is_null())
    yield "excluded", then.filter(now[EXCLUDED].is_not_null())
    kept = now["_there"].is_not_null() & now[EXCLUDED].is_null()
    then, now = then.filter(kept), now.filter(kept)
    for target in (name for name in (run.tag("targets") or "").split(", ") if name in then):
        values = frames.with_columns(now, [target])[target]
        yield f"{target} excluded or removed", then.filter(then[target].is_not_null() & values.is_null())
        yield f"{target} corrected", then.filter(_differs(then[target], values) & then[target].is_not_null())
    for name in _named_fields(settings, then.columns):
        # A field that was empty misled nobody, unless it now shows that two samples were one plant.
        mattered = then[name].is_not_null() | (name in ("plant_id", "pool_id"))
        yield f"{name} corrected", then.filter(_differs(then[name], frames.with_columns(now, [name])[name]) & mattered)
    if scanned:
        yield "spectrum corrected", then.filter(_differs(then["_digest"], now["_digest"]))
    else:
        old, new = Records(snapshot, only=keys).read(SERIES), today.read(SERIES)
        yield "series corrected", old.join(new, on=[*SERIES.key, *SENTINEL_BANDS], how="anti", nulls_equal=True)


def _is_untouched(library: Library, run: LoggedRun) -> bool:
    """Whether the catalog alone shows that the run's datasets are as they were, as after another season's import."""
    datasets, sides = (
        run.samples["dataset"].unique().to_list(),
        (library.snapshot(run.settings["at"]), library.snapshot()),
    )
    then, now = ({part.id for table in TABLES.values() for part in side.parts(table, datasets)} for side in sides)
    return then == now and sides[0].traits == sides[1].traits


def changes_since(library: Library, run: LoggedRun) -> list[dict[str, Any]]:
    """Each kind of change to a run's data since it ran, with the number of samples and the first of their ids."""
    if run.tag("library_id") != library.id or int(run.tag("library_version") or 0) >= library.version:
        return []
    if run.tag("kind") == IMPORT or _is_untouched(library, run):
        return []
    found, named = [], pl.DataFrame(schema=dict.fromkeys(SAMPLE, pl.String))
    for change, rows in _changes(library, run):
        samples = frames.matching(rows.select(SAMPLE).unique(maintain_order=True), named, SAMPLE, keep=False)
        if len(samples):
            named = pl.concat([named, samples])
            found.append({"change": change, "n": len(samples), "samples": samples["sample_id"][:MOST_NAMED].to_list()})
    return found


def out_of_date(store: Store) -> list[dict[str, Any]]:
    """Every run whose data has since been corrected or excluded, with the models that came of it."""
    runs = {run.id: run for run in logged_runs(store) if run.finished}
    registered = versions(store)

    @cache
    def changes(run_id: str) -> list[dict[str, Any]]:
        run = runs.get(run_id)
        if run is None:
            return []
        parent = _parent(run) if run.tag("kind") in ("recalibration", IMPORT) else None
        return changes_since(store.library, run) + (changes(parent) if parent else [])

    return [
        {"run_id": run.id, "name": run.entry.name, "library_version": int(run.tag("library_version") or 0)}
        | {"models": [str(version) for version in registered if version.run_id == run.id], "changes": changes(run.id)}
        for run in runs.values()
        if changes(run.id)
    ]
