"""Fit the default model: a Gaussian process on many windows of the spectrum, with terms for campaigns and cultivars."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from speclib.features import Features
from speclib.fitted.blend import Binning, Window, WindowValues
from speclib.fitted.covariance import NO_TERM, Covariance, Points, WindowKernel
from speclib.fitted.noise import WienerFilter
from speclib.fitted.power import PowerScale
from speclib.fitted.process import (
    BLEND_SHARE,
    CAMPAIGN,
    CULTIVAR,
    ROWS_AT_ONCE,
    CampaignProcess,
    FieldLevel,
    codes_of,
    labels_of,
)
from speclib.models.blend import grow_blend
from speclib.models.windows import binning_of, kernel_windows, scale_of
from speclib.numerics.cholesky import inverse_factor
from speclib.numerics.evidence import KernelBlock, KernelWeights, Pairs, TooCoarseError, likeliest_weights
from speclib.spectra import Floats, Ints

ROUGH, SMOOTH = ("exponential", 1 / 128), ("matern", 1 / 12)
MOST_BELOW_SCALE = 0.02
"""A blend that more often predicts less than any lab value could be cannot tell a skewed trait's small values apart."""
POWERS = (1.0, 0.75, 0.5, 0.25, 0.0)
FEW_BINS = 30
BLOCK_ROWS, TUNING_ROWS = 400, 1600
CENTRES = 1500
"""Past this many rows, the process is of low rank."""
BLEND_ROWS = 600
"""Up to this many rows the likelihood fits some noise, and the mean with a blend does better than either alone."""
LEAST_IMPORTANCE = 0.1
MANY_VALUES = 20


def _kernels(binning: Binning, binned: Floats) -> list[WindowKernel]:
    treated, covariates, kernels = WindowValues(binning, binned), len(binning.covariates), []
    bins = len(binning.starts)
    for window in kernel_windows(binning, binned):
        mean, scale = scale_of(treated[window], window, covariates)
        kernels.append(WindowKernel(window, mean, scale, *ROUGH))
        if bins <= FEW_BINS and window == Window(0, bins, window.logarithm, standardise=True):
            # What a few bands know of a trait lies in their small differences, which whitening brings out.
            values = ((treated[window] - mean) / scale)[:, :bins]
            variances, axes = np.linalg.eigh(values.T @ values / len(values))
            whitening = axes / np.sqrt(variances.clip(0) + 1e-6) @ axes.T
            kernels += [WindowKernel(window, mean, scale, *kind, whitening) for kind in (ROUGH, SMOOTH)]
    return kernels


def _levels(fields: pl.DataFrame) -> tuple[FieldLevel, ...]:
    levels = []
    for name in (CAMPAIGN, CULTIVAR):
        labels = tuple(labels_of(name, fields).unique().sort())
        if name == CAMPAIGN or any(labels):
            levels.append(FieldLevel(name, labels) if len(labels) > 1 else FieldLevel(name, (), labels[0]))
    return tuple(levels)


def _repeats(y: Floats, groups: Ints) -> tuple[Ints, Ints]:
    """For each row, how many rows of its group share its lab value, and its place among them."""
    rows = pl.DataFrame({"y": y, "group": groups}).with_row_index()
    # Equal scores on a coarse scale are chance, unless the whole group has one.
    shared = (pl.col("y").n_unique() > MANY_VALUES) | (pl.col("y").n_unique().over("group") == 1)
    rows = rows.with_columns(alone=pl.when(~shared).then("index"))
    key = ("y", "group", "alone")
    counts, places = rows.select(count=pl.len().over(key), place=pl.int_range(pl.len()).over(key)).to_numpy().T
    return counts, places


def _blocks(groups: Ints, places: Ints, rng: np.random.Generator) -> list[Ints]:
    """Rows to tune on. Repeats go to different blocks: together, they would reward a model that only recalls them."""
    order = np.lexsort((rng.permutation(groups.max() + 1)[groups], places))
    blocks: list[Ints] = []
    for place in np.unique(places):
        rows = order[places[order] == place]
        if len(rows) > TUNING_ROWS:
            rows = rows[np.sort(rng.permutation(len(rows))[:TUNING_ROWS])]
        if not blocks or sum(map(len, blocks)) + len(rows) <= TUNING_ROWS:
            blocks += np.array_split(rows, -(-len(rows) // BLOCK_ROWS))
    return [np.sort(rows) for rows in blocks]


def _block(
    kernels: tuple[WindowKernel, ...], points: Points, groups: Ints, responses: Floats, precision: type
) -> KernelBlock:
    pairs = Pairs.of(points.same(points))
    first, second = np.divmod(pairs.cells, len(points))
    tiles, size = pairs.cells.shape
    packed: Floats = np.empty((len(kernels), 2, tiles, size), precision)
    products, (linear, left, right) = np.empty((len(points), len(points))), np.empty((3, tiles, size))
    for kernel, values, lengths, stored in zip(kernels, points.features, points.lengths, packed, strict=True):
        stored[0] = np.matmul(values, values.T, out=products).take(pairs.cells, out=linear, mode="clip")
        lengths.take(first, out=left, mode="clip")
        lengths.take(second, out=right, mode="clip")
        np.multiply(kernel.curved(linear, left, right, out=linear), kernel.height, out=stored[1])
    by_tile = packed.reshape(-1, tiles, size).swapaxes(0, 1)
    return KernelBlock(pairs, by_tile, groups[:, None] == groups, points.codes[1].clip(0), responses)


def _among(covariance: Covariance, points: Points, within: list[Floats]) -> Floats:
    """`covariance.among(points)`, where its blocks on the diagonal are known."""
    result = np.empty((len(points.codes), len(points), len(points)))
    for block, (start, stop) in zip(within, pairwise(np.cumsum([0, *(b.shape[1] for b in within)])), strict=True):
        rows, earlier = slice(start, stop), slice(start)
        result[:, rows, earlier] = between = covariance.by_level(points.take(rows), points.take(earlier))
        result[:, earlier, rows], result[:, rows, rows] = between.mT, block
    return result


def _low_rank(
    covariance: Covariance, centres: Points, chosen: Ints, binned: Floats, codes: Ints, response: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    """The weights and factor of the centres, which are the `chosen` rows, from all (Snelson and Ghahramani, 2006)."""
    among = covariance.among(centres).sum(axis=0)
    whitening = inverse_factor(among + 1e-8 * np.diag(among).mean() * np.eye(len(among)))
    precision, projected = np.eye(len(among)), np.zeros(len(among))

    def parts() -> Iterator[tuple[Ints, Points, Floats]]:
        yield chosen, centres, among
        others, rounded = np.setdiff1d(np.arange(len(binned)), chosen), centres.rounded()
        for rows in np.array_split(others, -(-len(others) // ROWS_AT_ONCE)):
            points = covariance.points(binned[rows], codes[:, rows])
            # Single precision takes half the time, and loses far less than the low rank does.
            yield rows, points, covariance.by_level(points.rounded(), rounded).sum(axis=0)

    for rows, points, to_centres in parts():
        scores = to_centres @ whitening
        spread = np.sqrt(noise[rows] + np.maximum(covariance.variances(points) - np.vecdot(scores, scores), 0))
        scores /= spread[:, None]
        precision += scores.T @ scores
        projected += scores.T @ (response[rows] / spread)
    strengths, axes = np.linalg.eigh(precision)
    axes, projected = whitening @ axes, axes.T @ projected
    return axes @ (projected / strengths), axes * np.sqrt(np.maximum(1 - 1 / strengths, 0))


@dataclass(frozen=True, eq=False)
class _Tuning:
    """The likeliest covariance, without the windows that it hardly uses, and the likeliest scale."""

    covariance: Covariance
    scale: PowerScale
    found: KernelWeights
    points: Points
    """The rows that were tuned on, block after block."""
    within: list[Floats]
    """For each block, the covariance as levels x rows x rows."""


def _tuned(binning: Binning, binned: Floats, codes: Ints, y: Floats, groups: Ints, blocks: list[Ints]) -> _Tuning:
    kernels = tuple(_kernels(binning, binned[:: -(-len(binned) // (2 * TUNING_ROWS))]))
    scales = [PowerScale.fit(y, power) for power in (POWERS if y.min() > 0 else POWERS[:1])]
    rows = np.concatenate(blocks)
    responses = np.column_stack([scale.apply(y[rows]) for scale in scales])
    points = Covariance(binning, kernels, np.empty(0), np.empty(0)).points(binned[rows], codes[:, rows])
    parts = [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *map(len, blocks)]))]
    log_slopes = np.array([np.log(scale.slope(y)).mean() for scale in scales])

    def likeliest(precision: type) -> tuple[list[KernelBlock], KernelWeights]:
        made = [_block(kernels, points.take(part), groups[rows[part]], responses[part], precision) for part in parts]
        return made, likeliest_weights(made, max(codes[1].max(), 0) + 1, log_slopes)

    try:
        # Tuning many rows is mostly reading their kernels, again and again.
        packed, found = likeliest(np.float32 if len(y) > BLOCK_ROWS else np.float64)
    except TooCoarseError:
        packed, found = likeliest(np.float64)
    importance = found.importance.reshape(-1, 2).sum(axis=1)
    is_kept = importance >= min(LEAST_IMPORTANCE, importance.max())
    kept, weights = np.flatnonzero(is_kept), found.weights * np.repeat(is_kept, 2)
    by_window = weights.reshape(len(codes), -1, 2)[:, kept]
    return _Tuning(
        Covariance(binning, tuple(kernels[k] for k in kept), by_window, found.offsets),
        scales[found.scale],
        found,
        Points([points.features[k] for k in kept], points.lengths[kept], points.codes),
        [block.by_level(weights, found.offsets) for block in packed] if len(y) <= CENTRES else [],
    )


def fit_process(X: Features, y: Floats, groups: Ints, fields: pl.DataFrame, seed: int | None) -> CampaignProcess:
    """`groups` are numbered from 0, and `fields` may name each row's campaign and cultivar."""
    rng, binning, levels = np.random.default_rng(seed), binning_of(X), _levels(fields)
    bins = binning.apply(X.values)
    binned, codes = np.hstack([bins, X.values[:, binning.covariates]]), codes_of(levels, fields)
    each_bin, covariates = np.split(np.arange(binned.shape[1]), [bins.shape[1]])
    repeats, places = _repeats(y, groups)
    blocks = _blocks(groups, places, rng)
    tuning = _tuned(Binning(each_bin, each_bin, binning.names, covariates), binned, codes, y, groups, blocks)
    covariance, scale, found = tuning.covariance, tuning.scale, tuning.found
    chosen, response = np.sort(rng.permutation(len(y))[:CENTRES]), scale.apply(y)
    noise = found.noise[codes[1].clip(0)] * repeats
    if len(chosen) < len(y):
        centres = covariance.points(binned[chosen], codes[:, chosen])
        weights, factor = _low_rank(covariance, centres, chosen, binned, codes, response, noise + found.group)
    else:
        chosen, centres = np.concatenate(blocks), tuning.points
        by_level, same_group = _among(covariance, centres, tuning.within), groups[chosen, None] == groups[chosen]
        factor = inverse_factor(by_level.sum(axis=0) + np.diag(noise[chosen]) + found.group * same_group)
        weights = factor @ (factor.T @ response[chosen])
    process = CampaignProcess(
        binning,
        WienerFilter.fit(bins) if binning.names else None,
        scale,
        covariance,
        levels,
        np.r_[found.noise, np.exp(np.log(found.noise).mean())] + found.group,
        binned[chosen],
        centres.codes,
        np.tile(weights, (len(codes), 1)),
        factor,
    )
    if len(y) > min(BLEND_ROWS, CENTRES):
        return process.with_points(centres)
    # The blend knows no campaigns, so it learns what is left without them, and stands in for half of what is shared.
    of_levels = (by_level[1:].sum(axis=0) @ weights)[np.argsort(chosen)]
    shared = y if (codes[1:] == NO_TERM).all() else scale.invert(response - of_levels)
    process.weights[0] *= 1 - BLEND_SHARE
    blend, held_out = grow_blend(X, shared[:, None], groups, seed)
    is_scaled = scale.power != 1 and bool(np.mean(held_out < scale.low) > MOST_BELOW_SCALE)
    if is_scaled:
        blend = grow_blend(X, scale.apply(shared)[:, None], groups, seed)[0]
    return replace(process, blend=blend, blend_is_scaled=is_scaled).with_points(centres)
