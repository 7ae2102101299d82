"""Tables about one logged run that its own figures lack."""

from collections.abc import Sequence
from math import isclose

import polars as pl

from speclib.experiments.answers import Summary
from speclib.library.queries.records import SAMPLE
from speclib.library.storage import frames
from speclib.registry.inference.steps import of_a_number
from speclib.registry.runs import LoggedRun
from speclib.wording import condition_in_words, listed
from speclib.workflows.browse.exploring.grouping import UNKNOWN, group_rows
from speclib.workflows.browse.exploring.spectra import group_means
from speclib.workflows.browse.exploring.view import View, count_samples, samples_of, scans_of

MODEL = "This run"
BASELINES = {
    "mean": "Guess: the average",
    "group_mean": "Guess: the average of its cultivar and date",
    "majority": "Guess: the commonest class",
    "group_majority": "Guess: the commonest class of its cultivar and date",
    "pls": "Standard PLS on all bands",
    "uncorrected": "Before the recalibration",
}
MOST_GROUPS = 30


def bands_in_words(bands: Sequence[float], most: int = 20, with_count: bool = True) -> str:
    if len(bands) > most:
        span = f"from {bands[0]:g} to {bands[-1]:g} nm"
        return f"{len(bands):,} {span}" if with_count else span
    return f"{listed([f'{nm:g}' for nm in bands], most)} nm" if bands else ""


def bands_by_subset(summary: Summary, target: str) -> dict[str, list[float]]:
    """Of a study with a model for each cultivar or the like, where they chose different bands."""
    rows = [row for row in summary.get("results", ()) if row["chosen"] and row["target"] == target]
    bands = {row["subset"]: row["bands"] for row in rows if row.get("bands")}
    return bands if len(set(map(tuple, bands.values()))) > 1 else {}


def run_scope(run: LoggedRun) -> dict[str, str]:
    """What a finished run is about: its `scale`, `subset` and `bands`."""
    samples, settings = run.samples, run.settings
    if samples.is_empty():
        return {"scale": "fitted elsewhere", "subset": "", "bands": ""}
    scales = samples.get_column("scale", default=pl.Series([], dtype=pl.String)).drop_nulls().unique().sort().to_list()
    subset = [listed(samples["dataset"].unique().sort().to_list())]
    if settings.get("where"):
        subset.append(f"where {condition_in_words(settings['where'])}")
    if settings.get("by"):
        subset.append(f"by {listed(settings['by'])}")
    bands = bands_in_words(run.summary.get("bands") or [], 10)
    if any(bands_by_subset(run.summary, target) for target in run.summary.get("metrics", ())):
        bands = f"its own for each {listed(settings['by'])}"
    return {
        "scale": "satellite" if run.tag("series") else listed(scales) or UNKNOWN,
        "subset": ", ".join(subset),
        "bands": bands,
    }


def score_table(summary: Summary, target: str) -> pl.DataFrame:
    """A row a `predictor`: the run and its baselines. `score` is RMSE or accuracy, within `lower` and `upper` (95%)."""
    metrics, baselines = summary["metrics"][target], summary["baselines"][target]
    key = "rmse" if "rmse" in metrics else "accuracy"
    lower, upper = summary.get("intervals", {}).get(target, {}).get(key, (None, None))
    rows = [{"predictor": MODEL, "score": metrics[key], "lower": lower, "upper": upper} | metrics]
    rows += [
        {"predictor": BASELINES.get(name, name), "score": scores[key]} | scores
        for name, scores in baselines.items()
        # Without cultivars or dates, the guess by group is the plain guess over again.
        if not (name.startswith("group_") and isclose(scores[key], baselines[name.removeprefix("group_")][key]))
    ]
    return pl.DataFrame(rows, schema_overrides={"lower": pl.Float64, "upper": pl.Float64})


def held_out(run: LoggedRun, target: str, table: str = "predictions") -> pl.DataFrame:
    """A target's out-of-fold predictions, from the first repeat, without rows that a recalibration left unscored."""
    points = run.table(table).filter(pl.col("target") == target).unique("row", keep="first", maintain_order=True)
    return points.drop_nulls(["observed", "predicted"]) if of_a_number(points) else points


def residuals(view: View, run: LoggedRun, target: str, by: str) -> pl.DataFrame:
    """Predicted minus measured, by `group`: `samples`, `bias`, `rmse`, and the percentiles `p5` to `p95`."""
    points = held_out(run, target)
    if by in run.samples.columns and by != "group":
        groups = run.samples[by].gather(points["row"])
    else:
        known = samples_of(view.rows).select(*SAMPLE, _group=by)
        groups = points.select(SAMPLE).join(known, on=SAMPLE, how="left", maintain_order="left")["_group"]
    return residual_table(points, groups)


def residual_table(points: pl.DataFrame, groups: pl.Series) -> pl.DataFrame:
    """As `residuals`, from predictions and the group of each."""
    error = pl.col("predicted") - pl.col("observed")
    figures = points.group_by(group=groups.cast(pl.String).fill_null(UNKNOWN)).agg(
        samples=pl.struct(SAMPLE).n_unique(),
        bias=error.mean(),
        rmse=error.pow(2).mean().sqrt(),
        **{f"p{share}": error.quantile(share / 100, "linear") for share in (5, 25, 50, 75, 95)},
    )
    return figures.sort("group")


def rows_of_run(view: View, run: LoggedRun) -> pl.DataFrame:
    """The view's rows that the run learnt from."""
    key = [name for name in (*SAMPLE, "instrument", "scale", "presentation") if name in run.samples.columns]
    return frames.matching(view.select(), run.samples.select(key).unique(), key)


def residual_fields(view: View, run: LoggedRun) -> list[str]:
    """The fields that split the run's samples into a few groups of several each."""
    rows = rows_of_run(view, run)
    most = min(MOST_GROUPS, count_samples(rows) // 3)
    # A row of the run may average scans, so of their fields only those that it kept apart can be used.
    known = {*run.samples.columns, *view.records.samples.columns}
    return [name for name in view.dividers(rows) if name in known and rows[name].n_unique() <= most]


def mean_spectrum(view: View, run: LoggedRun) -> pl.DataFrame | None:
    """The mean of the run's scans, as `group_means` gives it. None for a run on satellite series."""
    scans = scans_of(rows_of_run(view, run)).filter(quantity=run.tag("quantity"))
    return None if scans.is_empty() or run.tag("series") else group_means(view, group_rows(view, scans)).table
