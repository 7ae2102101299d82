"""How much the test error rises when a window of wavelengths is shuffled among the test rows.

Neighbouring bands stand in for each other, so they are shuffled together. The model is the study's stack if it has one.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from speclib.charts.diagnostics import importance_by_wavelength
from speclib.experiments.diagnostics.wavelengths import shuffled_rmse
from speclib.experiments.outcome import Outcome
from speclib.experiments.results import RunResult
from speclib.models.pipeline import FittedPipeline
from speclib.parallel import Workers
from speclib.progress import Progress
from speclib.registry.record import Finding
from speclib.spectra import Ints

NAME, TITLE = "permutation-importance", "Importance by wavelength"
WINDOW_NM = 20


def _tested(outcome: Outcome) -> list[tuple[FittedPipeline, Ints]]:
    """The folds whose models the study kept, each with its test rows."""
    found = []
    for number, fold in enumerate(outcome.folds):
        kept = {arm: fit for arm in outcome.arms if (fit := outcome.fits[arm][number].calibration)}
        if kept and len(fold.test) > 1:
            stacks = [arm for arm, calibration in kept.items() if calibration.model.combines]
            found.append((kept[outcome.choice(number, stacks or list(kept))], fold.test))
    return found


def analyse(result: RunResult, workers: Workers, progress: Progress) -> Iterator[Finding]:
    outcomes = [outcome for outcome in result.outcomes if not outcome.classes and _tested(outcome)]
    if not outcomes or not result.data.features.is_band.all():
        yield Finding(NAME, TITLE, "Not computed: it needs spectra, a numeric target, and a stack or a fixed test set.")
        return
    tables = []
    for done, outcome in enumerate(outcomes):
        progress("Shuffling wavelengths", done, len(outcomes))
        nm = outcome.data.wavelengths
        _, firsts, windows = np.unique(nm // WINDOW_NM, return_index=True, return_inverse=True)
        spans = {"from_nm": nm[firsts], "to_nm": np.maximum.reduceat(nm, firsts)}
        rise = shuffled_rmse(outcome, _tested(outcome), np.eye(len(firsts))[:, windows], result.study.seed, workers)
        case = {"subset": outcome.subset, "target": outcome.target}
        tables.append(pl.DataFrame(case | spans | {"rmse_increase": rise}))
    table = pl.concat(tables)
    peaks = table.filter(pl.col("rmse_increase") > 0).sort("rmse_increase", descending=True).head(3)
    text = ", ".join(f"{start:g} to {stop:g}" for start, stop in peaks.select("from_nm", "to_nm").rows())
    text = f"Shuffling {text} nm raises the test error most." if len(tables) == 1 and text else ""
    yield Finding(NAME, TITLE, text, table, importance_by_wavelength(table, result.data.units))
