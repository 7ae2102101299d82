"""The figures that a study's report draws beyond those that its run logged."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np
import polars as pl

from speclib.campaigns import campaign_names
from speclib.charts.groups import mean_spectra
from speclib.charts.predictions import predicted_against_measured
from speclib.charts.scores import residual_boxes
from speclib.charts.style import PALETTE
from speclib.experiments.diagnostics.learning_curve import learning_curve
from speclib.experiments.diagnostics.pls import pls_figures
from speclib.experiments.diagnostics.wavelengths import wavelength_importance
from speclib.experiments.run import Plan
from speclib.experiments.runner import evaluate
from speclib.fitted.study_model import WHOLE
from speclib.library.loading.study_data import StudyData
from speclib.models.linear.pls import PLSCV
from speclib.parallel import Workers
from speclib.progress import Progress
from speclib.registry.inference.margins import COVERAGE
from speclib.registry.inference.steps import margin_of
from speclib.registry.record import Finding
from speclib.registry.runs import LoggedRun
from speclib.spectra import stretches
from speclib.wording import with_unit
from speclib.workflows.browse.results.runs import MOST_GROUPS, held_out, residual_table

MOST_BANDS_DRAWN = 500
MOST_SPECTRA = 5000
DIVIDERS = ("campaign", "cultivar", "species", "stage", "site", "treatment")


def grouping(run: LoggedRun, fields: pl.DataFrame, most: int) -> pl.Series | None:
    """The first field that divides the rows into a few groups: what was held out or split by, else a usual one."""
    fields = fields.with_columns(campaign=pl.Series(campaign_names(fields.select(_varied(fields)))))
    for name in (run.summary.get("held_out"), *(run.settings.get("by") or ()), *DIVIDERS):
        if name in fields.columns and 1 < fields[name].n_unique() <= min(most, len(fields) // 3):
            return fields[name].cast(pl.String).fill_null("not recorded")
    return None


def _varied(fields: pl.DataFrame) -> list[str]:
    """The columns that differ between rows, so that a campaign's name is no longer than it must be."""
    return [column.name for column in fields if column.n_unique() > 1] or fields.columns


def spectra(data: StudyData, groups: pl.Series | None) -> Finding:
    nm, tables = data.wavelengths, []
    names = np.full(len(data), "all") if groups is None else groups.to_numpy()
    for name in np.unique(names):
        rows = np.flatnonzero(names == name)
        values = data.features.values[rows[:: len(rows) // MOST_SPECTRA + 1]]
        for number, stretch in enumerate(stretches(nm)):
            bands = np.arange(len(nm))[stretch][:: len(nm) // MOST_BANDS_DRAWN + 1]
            lower, upper = np.quantile(values[:, bands], [0.05, 0.95], axis=0)
            line = {"group": name, "line": f"{name} {number}", "scale": "", "nm": nm[bands]}
            tables.append(pl.DataFrame(line | {"mean": values[:, bands].mean(axis=0), "lower": lower, "upper": upper}))
    table, colours = pl.concat(tables), dict(zip(np.unique(names).tolist(), cycle(PALETTE)))
    chart = mean_spectra(table, data.quantity.capitalize(), colours, None if groups is None else groups.name)
    text = "The mean, and the range of the middle 90% of samples."
    return Finding("spectra", "The spectra", text, table.drop("line", "scale"), chart.properties(width=640, height=260))


def with_intervals(points: pl.DataFrame) -> pl.DataFrame:
    """Out-of-fold predictions with the `lower` and `upper` that a model would get from its subset's other folds."""
    if "subset" not in points.columns:  # As in a recalibration.
        points = points.with_columns(subset=pl.lit(WHOLE))
    parts = []
    for (subset, fold), part in points.group_by("subset", "fold", maintain_order=True):
        others, reach = points.filter(pl.col("subset") == subset, pl.col("fold") != fold), pl.lit(None, pl.Float64)
        if len(others):
            margin = margin_of(others, others.get_column("campaign", default=None))
            reach = pl.lit(margin.half_width)
            if margin.factor is not None:
                reach = (margin.factor * pl.col("deviation")).fill_null(reach)
        parts.append(part.with_columns(lower=pl.col("predicted") - reach, upper=pl.col("predicted") + reach))
    return pl.concat(parts)


def predictions(run: LoggedRun, fields: pl.DataFrame, target: str, table: str, claim: str) -> Iterator[Finding]:
    """Predicted against measured, then the errors by group, from one of the run's tables of predictions."""
    points, unit = with_intervals(held_out(run, target, table)), run.summary["units"][target]
    text, name = f"Each sample was held out, as a test on {claim}.", f"{table}-{target}".replace("_", "-")
    if points["lower"].count():
        held = points.select(pl.col("observed").is_between("lower", "upper").mean()).item()
        text += f" Bars are {COVERAGE:.0%} intervals from the errors in the other folds"
        if "deviation" in points.columns and points["deviation"].count():
            text += ", wider where the model is less sure"
        text += f"; {held:.0%} of them held."
    groups = grouping(run, fields, len(PALETTE))
    drawn = points if groups is None else points.with_columns(colour=groups.gather(points["row"]))
    chart = predicted_against_measured(drawn, target, unit, None if groups is None else groups.name)
    yield Finding(name, f"Predicted against measured {with_unit(target, None)}", text, points.drop("row"), chart)
    if (groups := grouping(run, fields, MOST_GROUPS)) is not None:
        errors = residual_table(points, groups.gather(points["row"]))
        text = "A box holds the middle half of a group's errors, and its line 90% of them. Right of 0 is too high."
        chart = residual_boxes(errors, with_unit("Predicted minus measured", unit))
        yield Finding(f"errors-{name}", f"Errors by {groups.name}, on {claim}", text, errors, chart)


def refitted(plan: Plan, chosen: dict[str, str], workers: Workers, progress: Progress) -> Iterator[Finding]:
    """The figures that need one subset and target's chosen model, which is fitted again in each fold of one repeat."""
    design, target = next(d for d in plan.designs if d.subset == chosen["subset"]), chosen["target"]
    alike = [arm for arm in plan.arms if (arm.pretreat, arm.select) == (chosen["pretreat"], chosen["select"])]
    arm = next(arm for arm in alike if arm.model == chosen["model"])
    if not (arm.joint or arm.select):  # A selector may choose for all targets at once.
        design = replace(design, data=replace(design.data, targets={target: design.data.targets[target]}))
    if not (plan.study.validation.hold_out or plan.study.validation.test_split):
        design = replace(design, folds=design.folds[: len(design.folds) // plan.study.validation.repeats])
    arms = [other for other in alike if not other.joint] if arm.stacks else [arm]
    is_pls = isinstance(arm.make_model(plan.study, design.data.is_label(target)), PLSCV)
    outcome = next(o for o in evaluate([design], arms, workers, progress, is_pls, keep=True) if o.target == target)
    found = [
        wavelength_importance(outcome, arm, workers),
        *(pls_figures(outcome, arm, workers) if is_pls else ()),
        learning_curve(outcome, arm, workers, progress),
    ]
    yield from filter(None, found)
