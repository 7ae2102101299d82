"""The windows and pre-treatments of a spectrum that the default models try.

A trait often shows in one part of the spectrum, and scatter is best corrected within that part.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from speclib.features import Features, wavelengths_of
from speclib.fitted.blend import Binning, Window
from speclib.spectra import Floats

BIN_NM = 5.0
FEWEST_BINS = 150
QUIET_NM = (400.0, 2450.0)
FEWEST_FOR_SLOPES = 20
FEWEST_IN_WINDOW = 8
SIXTHS = ((0, 2), (2, 4), (4, 6), (1, 3), (3, 5), *((start, start + 1) for start in range(6)))
"""The windows, in sixths of the bands: thirds, the two that straddle their borders, and sixths."""
# Logarithm, derivative, its width in nm, and SNV within the window.
WHOLE = (
    (False, 0, 0, False),
    (True, 0, 0, False),
    (False, 0, 0, True),
    (True, 0, 0, True),
    (False, 1, 15, False),
    (False, 1, 45, False),
    (True, 1, 25, False),
    (False, 1, 25, True),
    (True, 1, 25, True),
    (True, 2, 35, False),
    (True, 2, 75, False),
)
WINDOWED = (
    (False, 0, 0, False),
    (False, 0, 0, True),
    (True, 0, 0, True),
    (False, 1, 15, False),
    (True, 1, 25, True),
    (True, 2, 35, False),
)
KERNEL_SIXTHS = ((0, 6), *SIXTHS[:3], *SIXTHS[5:])
KERNEL = (
    (False, 0, 0, False),
    (True, 0, 0, True),
    (True, 1, 25, False),
    (False, 1, 25, True),
    (True, 2, 45, False),
)


def binning_of(X: Features) -> Binning:
    nm = wavelengths_of(X.names)
    is_covariate = np.isnan(nm) if X.is_band.any() else np.array(["=" in name for name in X.names])
    is_covariate &= not is_covariate.all()
    columns = np.flatnonzero(~is_covariate)
    if not X.is_band.any() or len(set(nm[columns])) < len(columns):
        return Binning(columns, np.arange(len(columns)), (), np.flatnonzero(is_covariate))
    columns = columns[np.argsort(nm[columns])]
    quiet = columns[(nm[columns] >= QUIET_NM[0]) & (nm[columns] <= QUIET_NM[1])]
    columns = quiet if len(quiet) >= max(0.8 * len(columns), FEWEST_BINS) else columns
    nm = nm[columns]
    starts = np.arange(len(nm))
    if len(nm) > FEWEST_BINS:
        starts = np.unique((nm - nm[0] + 1e-3) // min(BIN_NM, np.ptp(nm) / FEWEST_BINS), return_index=True)[1]
    centres = np.add.reduceat(nm, starts) / np.diff(starts, append=len(nm))
    return Binning(columns, starts, Features.from_bands(centres[None], centres).names, np.flatnonzero(is_covariate))


def _allowed(binning: Binning, values: Floats, windows: list[Window]) -> list[Window]:
    bins, positive = len(binning.starts), np.mean(values[:200, binning.columns] > 0) > 0.9
    return [
        window
        for window in windows
        if (binning.names or not (window.logarithm or window.snv))
        and (positive or not window.logarithm)
        and (bins > 3 or not window.snv)
        and (len(binning.names) >= FEWEST_FOR_SLOPES or not window.derivative)
        and (window.stop or bins) - window.start >= min(bins, FEWEST_IN_WINDOW)
        and window.stop != 0
    ]


def _spans(binning: Binning, sixths: tuple[tuple[int, int], ...]) -> list[tuple[int, int]]:
    return [(start * len(binning.starts) // 6, stop * len(binning.starts) // 6) for start, stop in sixths]


def windows_of(binning: Binning, values: Floats) -> list[Window]:
    """The blend's windows that these features allow."""
    whole = [Window(0, len(binning.starts), *treatment, scaled) for treatment, scaled in product(WHOLE, (True, False))]
    parts = [
        Window(start, stop, *treatment, True) for (start, stop), treatment in product(_spans(binning, SIXTHS), WINDOWED)
    ]
    return _allowed(binning, values, [*whole, *parts, Window()])


def kernel_windows(binning: Binning, values: Floats) -> list[Window]:
    """The Gaussian process's windows that these features allow."""
    windows = [
        Window(start, stop, *treatment, True)
        for (start, stop), treatment in product(_spans(binning, KERNEL_SIXTHS), KERNEL)
    ]
    # Spectra that have no logarithm, as after SNV, keep their slopes.
    plain = [window if _allowed(binning, values, [window]) else replace(window, logarithm=False) for window in windows]
    return _allowed(binning, values, list(dict.fromkeys([*plain, Window(0, len(binning.starts), *WHOLE[1], True)])))


def scale_of(values: Floats, window: Window, covariates: int) -> tuple[Floats, Floats]:
    """The means and scales that give the window's columns unit mean variance. Covariates get a third of it."""
    mean = values.mean(axis=0)
    centred = values - mean
    spread = np.sqrt(np.einsum("rc,rc->c", centred, centred) / len(values))
    spread[spread <= 1e-12 * np.abs(mean)] = 0
    scale, split = np.full(len(mean), np.inf), len(mean) - covariates
    for part, share in ((slice(split), 1.0), (slice(split, None), 0.5)):
        if spread[part].any():
            own = spread[part] if window.standardise and part.start is None else np.ones_like(spread[part])
            own = np.maximum(own, 0.05 * np.median(own[own > 0]))
            scale[part] = own * np.linalg.norm(spread[part] / own) / np.sqrt(share * len(mean))
    return mean, scale


def plain_windows(binning: Binning) -> list[Window]:
    """The whole spectrum, standardised: as it is, as SNV of absorbance, and as its slope."""
    return [Window(0, len(binning.starts), *treatment, True) for treatment in (WHOLE[0], WHOLE[3], WHOLE[4])]
