"""A PLS model's coefficients, VIP and choice of components, as Burnett and others (2021) ask for them."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from speclib.charts.models import by_wavelength, error_by_components
from speclib.experiments.arms import Arm
from speclib.experiments.outcome import Outcome
from speclib.models.linear.pls import PLSCV
from speclib.numerics.pls import pls_resampled, vip_of
from speclib.parallel import Workers
from speclib.registry.record import Finding
from speclib.spectra import Floats, Ints
from speclib.validation.folds import codes
from speclib.wording import counted, with_unit

RESAMPLES = 100
RESAMPLES_AT_ONCE = 20


def _weights(shared: tuple[Floats, Floats, int], counts: Floats) -> Floats:
    """For each resample, the coefficients, and under them the VIP scores."""
    X, y, components = shared
    fits = zip(*pls_resampled(X, y, counts, components), strict=True)
    return np.array([(steps.sum(axis=0), vip_of(steps, explained)) for steps, explained in fits])


def _counts(groups: Ints, seed: int) -> Floats:
    """How often each row is drawn: every row once, and then in each resample of the groups."""
    rng, count = np.random.default_rng(seed), groups.max() + 1
    drawn = [np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)]
    return np.vstack([np.ones(count), *drawn])[:, groups]


def pls_figures(outcome: Outcome, arm: Arm, workers: Workers) -> Iterator[Finding]:
    """For an arm whose model is PLS. Nothing where it is of several targets at once."""
    kept, design, data, target = outcome.final(arm), outcome.design, outcome.data, outcome.target
    assert isinstance(kept.model, PLSCV)
    if len(kept.placement) > 1:
        return
    count, unit = kept.model.n_components_, data.units.get(target)
    errors = pl.DataFrame({"components": 1 + np.arange(len(kept.model.cv_rmse_)), "rmse": kept.model.cv_rmse_})
    text = f"Cross-validation on the training samples chose {counted(count, 'component')}."
    if arm.select:
        text += " These errors are too low, since the same samples chose the bands."
    yield Finding(
        "pls-components", "Error by number of components", text, errors, error_by_components(errors, count, unit)
    )

    rows = design.split(design.final, [target], data.known(target)).outer.train
    features = kept.front.transform(data.features.rows(rows), data.samples[rows])
    if not features.is_band.any():
        return
    counts, bands = _counts(codes(data.groups[rows]), design.study.seed), features.is_band
    batches = np.array_split(counts, RESAMPLES // RESAMPLES_AT_ONCE)
    whole, *draws = np.vstack(list(workers.map(_weights, (features.values, outcome.response[rows, 0], count), batches)))
    found = np.array([whole, *np.quantile(draws, [0.025, 0.975], axis=0)])[..., bands]
    nm = features.columns(bands).wavelengths
    spread = f"The band holds 95% of {RESAMPLES} refits on resampled plants, with as many components."
    for name, title, axis, level, text, (value, lower, upper) in zip(
        ("pls-coefficients", "pls-vip"),
        ("PLS coefficients", "Variable importance in projection"),
        (with_unit("Coefficient", unit), "VIP"),
        (0, 1),
        ("The change in the prediction for one unit of each band, after any pre-treatment.", "The average band has 1."),
        found.swapaxes(0, 1),
        strict=True,
    ):
        table = pl.DataFrame({"nm": nm, "value": value, "lower": lower, "upper": upper})
        yield Finding(name, title, f"{text} {spread}", table, by_wavelength(table, axis, level))
