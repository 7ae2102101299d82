"""What a library holds, what it lacks, and the state of its models."""

from typing import Any

import polars as pl

from speclib.library import Library
from speclib.registry.runs import read_run
from speclib.registry.versions import CHAMPION
from speclib.schemas.tables import CUBES, LAB_VALUES, SERIES
from speclib.wording import counted, listed
from speclib.workflows.browse.exploring.grouping import OTHERS, UNKNOWN
from speclib.workflows.browse.exploring.view import View, count_samples, samples_of, scans_of
from speclib.workflows.browse.results.wording import changes_behind
from speclib.workflows.models.cards import list_models

MOST_ROWS, MOST_COLUMNS = 10, 8
GAP_RULES = ("no_spectra", "no_lab_values")
NEEDED = {
    "cultivar": "they cannot be used to test a new cultivar",
    "season": "they cannot be used to test a new season",
    "plant_id": "a study cannot tell whether two of them are from one plant",
}


def holdings(view: View) -> dict[str, int]:
    """Counts, by what is counted."""
    return {
        "datasets": len(view.snapshot.datasets()),
        "samples": count_samples(view.rows),
        "scans": len(view.records.stored_scans),
        "lab values": len(view.records.read(LAB_VALUES)),
        "cubes": len(view.records.read(CUBES)),
        "parcels": view.records.read(SERIES).select("dataset", "sample_id").n_unique(),
    }


def _commonest(rows: pl.DataFrame, name: str, most: int) -> pl.Expr:
    """A field as text, with its rarer values put together."""
    counts = rows.drop_nulls(name).group_by(value=name).agg(n=pl.col("_sample").n_unique())
    kept = counts.sort("n", "value", descending=[True, False])["value"][:most]
    value = pl.when(~pl.col(name).is_in(kept.implode())).then(pl.lit(OTHERS)).otherwise(pl.col(name).cast(pl.String))
    return value.fill_null(UNKNOWN)


def coverage(view: View, by: str, across: str) -> pl.DataFrame:
    """`samples` for each value (`row`) of a field and each value (`column`) of another, or each `trait`; 0 is a gap."""
    rows = view.select()
    rows = rows.with_columns(_row=_commonest(rows, by, MOST_ROWS))
    if across == "trait":
        parts = [rows.drop_nulls(name).select("_sample", "_row", column=pl.lit(name)) for name in view.traits]
        cells = pl.concat(parts[:MOST_COLUMNS])
    else:
        cells = rows.select("_sample", "_row", column=_commonest(rows, across, MOST_COLUMNS))
    counts = cells.group_by("column", row="_row").agg(samples=pl.col("_sample").n_unique())
    every = rows.select(row=pl.col("_row").unique()).join(counts.select("column").unique(), how="cross")
    places = {OTHERS: 1, UNKNOWN: 2} | {name: place for place, name in enumerate(view.traits, -len(view.traits))}
    last = [pl.col(name).replace_strict(places, default=0) for name in ("row", "column")]
    return every.join(counts, on=["row", "column"], how="left").fill_null(0).sort(last[0], "row", last[1], "column")


def trait_counts(view: View) -> list[dict[str, Any]]:
    """Each measured `trait` with its `unit`, `samples` and `description`."""
    samples, known = samples_of(view.select()), view.snapshot.traits
    return [
        {
            "trait": name,
            "unit": known[name].unit,
            "samples": samples[name].count(),
            "derived as": known[name].formula,
            "description": known[name].description,
        }
        for name in view.traits
    ]


def gaps(view: View) -> list[str]:
    """What limits the questions that the library can answer, in sentences."""
    matches, rows = view.records.matches, view.select()
    unmatched = {
        "measured but without a lab value": len(matches.filter(pl.col("scanned") & ~pl.col("analysed"))),
        "with a lab value but no spectrum": len(matches.filter(~pl.col("scanned") & pl.col("analysed"))),
    }
    found = [f"{counted(count, 'sample')} {what}." for what, count in unmatched.items() if count]
    scanned = samples_of(scans_of(rows))
    for name, cost in NEEDED.items():
        if lacking := scanned[name].null_count():
            found.append(f"{counted(lacking, 'scanned sample')} without a {name.replace('_', ' ')}: {cost}.")
    for trait in filter(view.is_number, view.traits):
        cells = rows.drop_nulls([trait, "cultivar", "season"]).select("cultivar", "season").unique()
        every = cells.select("cultivar").unique().join(cells.select("season").unique(), how="cross")
        missing = every.join(cells, on=cells.columns, how="anti").sort(cells.columns).rows()
        if missing:
            found.append(f"No {trait.replace('_', ' ')} for {listed([' in '.join(cell) for cell in missing])}.")
        elif cells["season"].n_unique() == 1:
            found.append(f"Only one season of {trait.replace('_', ' ')}: no model of it can be tested on a new one.")
    return found


def open_findings(view: View) -> pl.DataFrame:
    """The quality findings on which nobody has acted. Samples that lack a half are `gaps`."""
    return view.findings.findings.filter(~pl.col("excluded"), ~pl.col("rule").is_in(GAP_RULES))


def models_in_use(library: Library) -> list[dict[str, Any]]:
    """Each model's champion, or else its latest version, with its run's `summary` and the `changes` to its data."""
    in_use = {row["name"]: row for row in sorted(list_models(library), key=lambda row: CHAMPION in row["aliases"])}
    runs = {name: read_run(library, row["run_id"]) for name, row in in_use.items()}
    return [
        in_use[name]
        | {"summary": run.summary, "champion": CHAMPION in in_use[name]["aliases"]}
        | {"changes": changes_behind(library, run)}
        for name, run in sorted(runs.items())
    ]
