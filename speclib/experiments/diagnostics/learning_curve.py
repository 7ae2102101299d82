"""Whether more samples would help: the error after training on a part of each fold's plants."""

from dataclasses import replace

import numpy as np
import polars as pl

from speclib.charts.models import learning_curve_chart
from speclib.experiments.arms import Arm
from speclib.experiments.design import Design
from speclib.experiments.held_out import errors_of
from speclib.experiments.outcome import Outcome
from speclib.experiments.runner import evaluate
from speclib.parallel import Workers
from speclib.progress import Progress, titled
from speclib.registry.record import Finding
from speclib.validation.folds import Fold
from speclib.validation.intervals import GroupBootstrap
from speclib.wording import amount

SHARES = (0.75, 0.5, 0.25)
"""The largest first, so that no core is left with a long fit at the end."""
SMALL_GAIN = 0.05
"""Of the error, from doubling the samples: less than this is not worth their cost."""


def _thinned(design: Design, share: float) -> Design:
    """The design with that share of each fold's training groups. A smaller share is part of a larger one."""
    groups, folds = design.data.groups, []
    for number, (train, test) in enumerate(design.folds):
        order = np.random.default_rng((design.study.seed, number)).permutation(np.unique(groups[train]))
        folds.append(Fold(train[np.isin(groups[train], order[: round(share * len(order))])], test))
    return replace(design, folds=folds)


def _verdict(gain: float, lower: float, upper: float) -> str:
    """From the share of the error that the second half of the samples took away, and its interval."""
    change = f"Doubling the training samples {'lowered' if gain >= 0 else 'raised'} the error by {abs(gain):.0%}"
    if lower > 0 and gain >= SMALL_GAIN:
        return f"{change}, so more samples like these are likely to help."
    if upper < 2 * SMALL_GAIN:
        return f"{change}, so more samples like these would help little."
    return f"{change}, which could be chance: these samples cannot tell whether more would help."


def learning_curve(whole: Outcome, arm: Arm, workers: Workers, progress: Progress) -> Finding | None:
    """None where half of the training samples are too few to learn from."""
    targets, designs = list(whole.data.targets), {}
    for share in SHARES:
        design = _thinned(whole.design, share)
        if all(design.can_learn(targets, fold.only(design.usable(targets)).train) for fold in design.folds):
            designs[share] = design
    if 0.5 not in designs:
        return None
    found = evaluate(list(designs.values()), whole.arms, workers, titled(progress, "on fewer samples"), final=False)
    outcomes = dict(zip(designs, (outcome for outcome in found if outcome.target == whole.target), strict=True))
    observed, rows = whole.observed, []
    bootstrap = GroupBootstrap(whole.data.groups[whole.rows], whole.design.study.seed)
    for outcome in (*reversed(outcomes.values()), whole):
        predicted = outcome.predicted([arm])
        bounds = bootstrap.intervals(observed, predicted)
        lower, upper = bounds["rmse"] if "rmse" in bounds else (1 - bounds["accuracy"][1], 1 - bounds["accuracy"][0])
        size = round(float(np.mean([len(fold.train) for fold in outcome.folds])))
        rows.append({"samples": size, "error": float(errors_of(observed, predicted)), "lower": lower, "upper": upper})
    half = outcomes[0.5].predicted([arm])
    saved, before = bootstrap.compare(observed, half, whole.predicted([arm])), float(errors_of(observed, half)) or 1
    unit = whole.data.units.get(whole.target)
    last = f"{rows[-1]['error']:.0%}" if whole.classes else amount(rows[-1]["error"], unit)
    text = _verdict(*(saved[key] / before for key in ("difference", "lower", "upper")))
    text += f" With all {rows[-1]['samples']:,} in a training fold it is {last}. The band is the 95% interval."
    table = pl.DataFrame(rows)
    return Finding(
        "learning-curve",
        "Would more samples help?",
        text,
        table,
        learning_curve_chart(table, unit, bool(whole.classes)),
    )
