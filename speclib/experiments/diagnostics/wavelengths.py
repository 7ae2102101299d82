"""Which wavelengths matter to any model: how its error rises when held-out rows swap a part of their spectra."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from speclib.charts.models import by_wavelength
from speclib.experiments.arms import Arm
from speclib.experiments.outcome import Outcome
from speclib.features import Features
from speclib.library.loading.study_data import StudyData
from speclib.models.pipeline import FittedPipeline
from speclib.parallel import Workers
from speclib.registry.record import Finding
from speclib.spectra import Floats, Ints
from speclib.wording import listed, with_unit

SHUFFLED_ROWS = 200
"""Test rows times shuffles, for each window."""
VALUES_AT_ONCE = 2**20
WINDOWS = 60
LEAST_R2 = 0.1
"""Below this, no wavelength is named."""


def _predict_swapped(shared: tuple[StudyData, list[FittedPipeline]], task: tuple[int, Ints, Ints, Floats]) -> Floats:
    """Windows x rows, by one of the models, once each row has taken a window from another row."""
    (data, models), (number, rows, others, windows) = shared, task
    own, other = data.features.values[rows], data.features.values[others]
    swapped = Features((own + windows[:, None] * (other - own)).reshape(-1, own.shape[1]), data.features.names)
    return models[number].predict(swapped, data.samples[np.tile(rows, len(windows))]).reshape(len(windows), -1)


def shuffled_rmse(
    outcome: Outcome, tested: Sequence[tuple[FittedPipeline, Ints]], windows: Floats, seed: int, workers: Workers
) -> Floats:
    """The rise in RMSE for each window, which holds for each band the share that is taken from another test row.

    `tested` are fitted models, each with rows that it has not seen.
    """
    data, rng = outcome.data, np.random.default_rng(seed)
    windows = np.vstack([windows, np.zeros(windows.shape[1])])
    total = sum(len(test) for _, test in tested)
    shuffles, share = max(1, SHUFFLED_ROWS // total), min(1, SHUFFLED_ROWS / total)
    tasks, count = [], 0
    for number, (_, test) in enumerate(tested):
        test = rng.permutation(test)[: max(2, round(share * len(test)))]
        rows = np.tile(test, shuffles)
        others = np.concatenate([np.roll(test, rng.integers(1, len(test))) for _ in range(shuffles)])
        batches = min(len(windows), 1 + windows.size * len(rows) // VALUES_AT_ONCE)
        tasks += [(number, rows, others, batch) for batch in np.array_split(windows, batches)]
        count += len(rows)
    found = workers.map(_predict_swapped, (data, [model for model, _ in tested]), tasks)
    squares = [
        ((predicted - outcome.response[rows, 0]) ** 2).sum(axis=1)
        for (_, rows, _, _), predicted in zip(tasks, found, strict=True)
    ]
    rmse = np.sqrt(np.concatenate(squares).reshape(len(tested), -1).sum(axis=0) / count)
    return rmse[:-1] - rmse[-1]


def _has_skill(outcome: Outcome, arm: Arm) -> bool:
    observed = np.concatenate([outcome.response[fold.test, 0] for fold in outcome.folds])
    predicted = np.concatenate([outcome.fits[arm][number].predictions[:, 0] for number in range(len(outcome.folds))])
    return bool(np.nanmean((predicted - observed) ** 2) < (1 - LEAST_R2) * observed.var())


def wavelength_importance(outcome: Outcome, arm: Arm, workers: Workers) -> Finding | None:
    """For a numeric target on spectra, from an outcome that kept every fold's model."""
    fits = [(outcome.fits[arm][number].calibration, fold.test) for number, fold in enumerate(outcome.folds)]
    tested = [(calibration, test) for calibration, test in fits if calibration and len(test) > 1]
    if outcome.classes or not tested or not outcome.data.features.is_band.all():
        return None
    nm = outcome.data.wavelengths
    step = max(float(np.ptp(nm)) / WINDOWS, 1.0)
    centres = np.unique(nm[np.abs(nm - np.arange(nm[0], nm[-1] + step / 2, step)[:, None]).argmin(axis=1)])
    # A window fades out, since a sharp edge would be a spike to any model that takes derivatives.
    windows = np.cos(np.pi / 2 * np.minimum(np.abs(nm - centres[:, None]) / step, 1)) ** 2
    rise = shuffled_rmse(outcome, tested, windows, outcome.design.study.seed, workers)
    table = pl.DataFrame({"nm": centres, "value": rise})
    padded = np.r_[-np.inf, rise, -np.inf]
    peaks = table.filter((rise >= padded[:-2]) & (rise >= padded[2:]) & (rise > max(0, rise.max() / 4)))
    named = [f"{centre:.0f}" for centre in peaks.top_k(4, by="value")["nm"].sort()]
    text = f"The model leans most on {listed(named)} nm. " if named else ""
    if not _has_skill(outcome, arm):
        text = "The model predicts hardly better than the mean, so its peaks may be chance. "
    text += (
        f"Held-out samples swapped their spectra in one window of about {step:.0f} nm at a time. This shows what the "
        "model uses, and not that other wavelengths could not serve."
    )
    axis = with_unit("Rise in RMSE", outcome.data.units.get(outcome.target))
    return Finding("wavelengths", "Which wavelengths matter", text, table, by_wavelength(table, axis, 0))
