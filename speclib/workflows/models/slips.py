"""Lab values that were mistyped, or given in another unit. A shift of a whole campaign is no slip."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import stdtrit

from speclib.errors import InputError
from speclib.fitted.power import PowerScale
from speclib.registry.inference.margins import NORMAL_90
from speclib.registry.inference.status import STEP_OF_FIELD
from speclib.spectra import Floats, Ints, Mask
from speclib.workflows.models.evidence import Evidence

FEW = 5
"""With no more independent samples than this, a slip leaves too few to learn from and to test on."""
MOST_SLIPS = 10
OUTLYING = 5.0
"""Standard deviations from what the library and the other new values say of a sample."""
TRUST = 4.0
"""The intervals that the study calibrated weigh as much as this many new lab values."""
GROSS, OTHER_MAGNITUDE = 2.0, 5.0
"""Factors between a value and what was expected of it."""
NEAR_ZERO = 0.01
"""Of the largest training value. A trait that goes as low as this can truly be many times smaller still."""
OTHER_LAW = 3.0
"""Times the expected error. A campaign that is missed by more does not follow the model, so its tails may be real."""
FALSE_ALARMS = 0.01
"""The share of sets of true lab values in which a straight line may find a slip."""
KINDS = (*STEP_OF_FIELD, "dataset", "site", "treatment", "stage")
"""Fields by which samples can truly differ from the others."""


def _outliers(errors: Floats, precision: Floats) -> Ints:
    """The few errors that the others cannot explain, however those scatter."""
    rows, slips = np.arange(len(errors)), 0
    most = min(max(min(len(rows) // 2, 2), len(rows) // 5), MOST_SLIPS) if len(rows) > 2 else 0
    taken_out: list[int] = []
    while len(taken_out) < most:
        # Each value's squared z-score given the others. One slip can hide another, so the search goes on past a miss.
        squares = (precision @ errors) ** 2 / np.diag(precision)
        worst = int(squares.argmax())
        scatter = (TRUST + errors @ precision @ errors - squares[worst]) / (TRUST + len(errors) - 1)
        taken_out.append(rows[worst])
        if squares[worst] > OUTLYING**2 * max(scatter, 1):
            slips = len(taken_out)
        others = np.arange(len(errors)) != worst
        precision = precision - np.outer(precision[worst], precision[worst]) / precision[worst, worst]
        precision, errors, rows = precision[np.ix_(others, others)], errors[others], rows[others]
    return np.array(taken_out[:slips], int)


def unlikely(observed: Floats, scale: PowerScale, means: Floats, precision: Floats) -> tuple[Ints, Mask]:
    """The values that a joint forecast on the model's scale rules out, and which of those are grossly off.

    The values are also tried without their common factor, which may be the new lab's.
    """
    predicted, found = scale.invert(means), []
    ratios = [value / guess for value, guess in zip(observed, predicted, strict=True) if min(value, guess) > 0]
    for factor in (1.0, np.exp(np.median(np.log(ratios or [1.0])))):
        values = observed / factor
        # Below its range the scale is a straight line, on which a tenth of a value is hardly further off than half.
        extended = replace(scale, low=min(scale.low, values.min())) if values.min() > 0 else scale
        errors = extended.apply(values) - means
        rows = _outliers(errors, precision)
        unexplained = np.linalg.solve(precision[np.ix_(rows, rows)], precision[rows] @ errors)
        expected = scale.invert((means + errors)[rows] - unexplained)
        found.append((rows, (values[rows] > GROSS * expected) | (values[rows] < expected / GROSS)))
    return min(found, key=lambda one: len(one[0]))


def off_the_line(predicted: Floats, observed: Floats, error: float) -> Ints:
    """The few values that a line through the others rules out. These scatter no less than the model's `error`."""
    rows, slips = np.arange(len(observed)), 0
    taken_out: list[int] = []
    while len(taken_out) < min(len(observed) // 5, MOST_SLIPS):
        design = np.column_stack([np.ones(len(rows)), predicted[rows] - predicted.mean()])
        solver, freedom = np.linalg.pinv(design), len(rows) - 3
        line = solver @ observed[rows]
        errors = observed[rows] - design @ line
        squares = errors**2 / np.maximum(1 - np.vecdot(design, solver.T), 1e-9)
        worst = int(squares.argmax())
        scatter = max((errors @ errors - squares[worst]) / freedom, error**2)
        taken_out.append(rows[worst])
        if squares[worst] > max(OUTLYING, stdtrit(freedom, 1 - FALSE_ALARMS / 2 / len(rows))) ** 2 * scatter:
            slips = len(taken_out)
        rows = np.delete(rows, worst)
    return np.array(taken_out[:slips], int)


def of_another_magnitude(new: Evidence, target: str, rows: Ints) -> Ints:
    """Of these measured rows, those outside the training range and many times the others, for no cause in their scans.

    It needs no forecast of the errors, so it serves any model, and one that is very unsure of a new campaign.
    """
    observed, (low, high) = new.observed(target)[rows, 0], new.model.traits[target].trained
    usual = (observed >= low) & (observed <= high)
    if not usual.any() or low < 0 or not np.median(observed[usual]) > 0:
        return rows[:0]
    ratios = observed / np.maximum(new.predicted(target)[rows, 0], max(low, NEAR_ZERO * high))
    times = np.array([values / np.median(values[usual]) for values in (observed, ratios)])
    above = (observed > high) & (times.min(axis=0) > OTHER_MAGNITUDE)
    below = (observed < low) & (times.max(axis=0) < 1 / OTHER_MAGNITUDE) & (low > NEAR_ZERO * high)
    found = rows[above | below]
    # Where many values are, it is the campaign that differs.
    return found if len(found) <= max(len(rows) // 5, FEW - 1) else rows[:0]


def named_values(new: Evidence, target: str, rows: Ints, values: Floats | None = None) -> str:
    """These rows' lab values, or those given for all rows, each with its sample."""
    values = new.observed(target)[:, 0] if values is None else values
    pairs = zip(new.fields["sample_id"][rows], values[rows], strict=True)
    return f"{target} " + ", ".join(f'{value:g} for "{sample}"' for sample, value in pairs)


def refuse(new: Evidence, target: str, rows: Ints) -> None:
    """Refuse these rows' values, if there are any."""
    if len(rows):
        raise InputError(
            f"Too far from what the model and the other lab values say: {named_values(new, target, rows)}. "
            "If that is a typing slip or another unit, correct it with speclib edit or leave it out with --where. "
            "If it is right, the campaign differs by more than a correction can follow: measure more of its samples, "
            "and train a new model on them with speclib run."
        )


def _refuse_whole_kinds(new: Evidence, target: str, slips: Mask) -> None:
    """Without its values, a cultivar or the like would pass as tested, although they showed the model to be wrong."""
    measured = new.measured(target)
    for field in (field for field in KINDS if field in new.fields):
        rows = pl.DataFrame({"row": np.arange(len(new)), "kind": new.fields[field], "slip": slips}).filter(measured)
        apart = rows.drop_nulls("kind").filter("slip", pl.col("slip").mean().over("kind") > 0.5)
        if len(apart):
            kinds = " and ".join(f'"{kind}"' for kind in apart["kind"].unique(maintain_order=True))
            raise InputError(
                f"The lab values of {field} {kinds} are too far from what the model and the others say: "
                f"{named_values(new, target, apart['row'].to_numpy())}. If that is a typing slip or another unit, "
                f"correct it with speclib edit. If it is right, one correction cannot serve every {field}: "
                "recalibrate for each by itself with --where, or train a new model on them with speclib run."
            )


def set_aside(new: Evidence, target: str, slips: Mask, held_out: Floats) -> Floats:
    """Name the slips in the notes, and return the lab values to score against, as rows x 1.

    A value stays in the score where the error may be real: if the model met it before its correction, if the other
    errors are nearly as large, or if it is one of several that are not grossly off.
    """
    observed = new.observed(target)[:, 0]
    if not slips.any():
        return observed[:, None]
    _refuse_whole_kinds(new, target, slips)
    errors = np.array([new.model.outputs(new.values, new.fields)[target][:, 0], held_out]) - observed
    scored = ~np.isnan(errors[1])
    errors[:, ~scored] = np.nan
    usual, expected = (
        np.sqrt(np.nanmean(errors[1, ~slips] ** 2)),
        np.median(new.half_widths(target)[scored]) / NORMAL_90,
    )
    left_out = slips & (
        np.abs(errors).min(axis=0) > usual * (OUTLYING**2 if usual > OTHER_LAW * expected else OUTLYING)
    )
    if slips.sum() > 1:
        left_out &= (observed > GROSS * held_out) | (observed < held_out / GROSS)
    new.notes.append(
        "Too far from what the model and the other lab values say, and so not learnt from: "
        f"{named_values(new, target, np.flatnonzero(slips))}. If that is a slip, correct it with speclib edit and "
        "recalibrate the same version again. If it is right, a new model from speclib run can learn from it."
    )
    if left_out.any():
        before, after = np.sqrt(np.nanmean(errors**2, axis=1))
        new.notes.append(
            f"Left out of the scores, before and after: {named_values(new, target, np.flatnonzero(left_out))}. "
            f"With every value, the RMSE is {before:.3g} before and {after:.3g} after."
        )
    if (kept := slips & ~left_out).any():
        new.notes.append(
            f"Still scored, since the error may be real: {named_values(new, target, np.flatnonzero(kept))}."
        )
    return np.where(left_out, np.nan, observed)[:, None]
