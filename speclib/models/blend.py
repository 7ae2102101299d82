"""A blend of ridge and kernel ridge models, each on its own window and pre-treatment of the spectrum."""

from dataclasses import replace

import numpy as np

from speclib.features import Features
from speclib.fitted.blend import Blend, BlendMember, WindowValues
from speclib.fitted.kernels import KernelExpansion, kernel_of, squared_distances
from speclib.fitted.predictors import Linear, Predictor
from speclib.models.windows import binning_of, plain_windows, scale_of, windows_of
from speclib.numerics.blending import bagged_weights
from speclib.numerics.ridge import group_blocks, kernel_ridge, low_rank_kernel_ridge, ridge
from speclib.spectra import Floats, Ints

KERNELS = (("matern", 1 / 48), ("exponential", 1 / 256))
"""A smooth kernel and a rough one, with `gamma` for features of unit mean variance."""
KERNEL_WINDOWS = 10
CENTRES = 1000
"""Past this many rows, kernels are of low rank and fewer windows get them."""
REACH = 2.0
"""A member is held within this many times its usual distance from the others."""
LIGHTEST = 0.003


def _kernel_models(X: Floats, Y: Floats, blocks: list[Ints], centres: Ints) -> list[tuple[Predictor, Floats]]:
    squares = squared_distances(X, X[centres])
    models: list[tuple[Predictor, Floats]] = []
    for name, gamma in KERNELS:
        kernel = kernel_of(squares, gamma, name)
        exact = len(centres) == len(X)
        fit = kernel_ridge(kernel, Y, blocks) if exact else low_rank_kernel_ridge(kernel, kernel[centres], Y, blocks)
        intercept = Y.mean(axis=0) - kernel.mean(axis=0) @ fit.weights
        models.append((KernelExpansion(X[centres], fit.weights, intercept, gamma, name), fit.held_out))
    return models


def grow_blend(X: Features, Y: Floats, groups: Ints, seed: int | None) -> tuple[Blend, Floats]:
    """The blend, and its prediction of each row without that row's group.

    Every window gets a linear model. Those that the blend of these leans on most get kernel models too, as do three
    plain treatments of the whole spectrum, for a trait that no linear model sees.
    """
    rng, binning, blocks = np.random.default_rng(seed), binning_of(X), group_blocks(groups)
    treated = WindowValues(binning, X.values)
    members: list[BlendMember] = []
    held_out: list[Floats] = []
    signatures: list[float] = []
    probe, rounding = rng.normal(size=Y.size), 1e-10 * Y.std()
    for window in windows_of(binning, X.values):
        mean, scale = scale_of(values := treated[window], window, len(binning.covariates))
        fit = ridge((values - mean) / scale, Y, blocks)
        # Between twins, rounding alone would decide which one the blend leans on.
        signature = float(probe @ fit.held_out.ravel())
        if all(abs(signature - other) > rounding for other in signatures):
            signatures.append(signature)
            members.append(BlendMember(window, mean, scale, Linear(fit.weights, Y.mean(axis=0))))
            held_out.append(fit.held_out)
    leaned_on = [members[k] for k in np.argsort(-bagged_weights(np.array(held_out), Y, groups, rng)[0], kind="stable")]
    plain = [member for member in members if member.window in plain_windows(binning)]
    # The untouched features can be thousands of bands, too many to keep for every centre.
    others = [member for member in leaned_on if member not in plain and member.window.stop is not None]
    centres = np.sort(rng.permutation(len(Y))[:CENTRES])
    count = max(2, min(KERNEL_WINDOWS, KERNEL_WINDOWS * CENTRES // len(Y)))
    for linear in [*plain[: count - 1], *others[:count]]:
        values = (treated[linear.window] - linear.mean) / linear.scale
        for model, predictions in _kernel_models(values, Y, blocks, centres):
            members.append(replace(linear, model=model))
            held_out.append(predictions)
    weights, blended = bagged_weights(np.array(held_out), Y, groups, rng)
    kept = np.flatnonzero(weights >= min(LIGHTEST, weights.max()))
    reach = REACH * np.sqrt(np.mean((np.array(held_out)[kept] - blended) ** 2, axis=1))
    return Blend(binning, tuple(members[k] for k in kept), weights[kept] / weights[kept].sum(), reach), blended
