"""Scores of predictions against what was measured."""

import numpy as np

from speclib.spectra import Floats, Ints


def _ratio(above: float, below: float) -> float:
    return float(above / below) if below > 0 else float("nan")


def regression_metrics(observed: Floats, predicted: Floats, cells: Ints | None = None) -> dict[str, float]:
    """RMSE, R², bias (predicted minus observed), SEP (bias-corrected), RPD and RPIQ.

    With `cells` (such as cultivar and date), `r2_within` is the share explained of the variance within them.
    """
    errors = predicted - observed
    squares = float(errors @ errors)
    n = len(observed)
    rmse = (squares / n) ** 0.5
    spread, bias = float(np.var(observed)) * n, float(errors.mean())
    quartiles = np.percentile(observed, [25, 75])
    metrics = {
        "rmse": rmse,
        "r2": 1 - _ratio(squares, spread),
        "rpiq": _ratio(quartiles[1] - quartiles[0], rmse),
        "bias": 0.0 if abs(bias) < 1e-12 * rmse else bias,  # Less than that is rounding.
        "sep": _ratio(float(np.var(errors)) * n, n - 1) ** 0.5,
        "rpd": _ratio(_ratio(spread, n - 1) ** 0.5, rmse),
    }
    if cells is not None:
        means = np.bincount(cells, observed) / np.maximum(np.bincount(cells), 1)
        within = float(np.sum((observed - means[cells]) ** 2))
        metrics["r2_within"] = 1 - _ratio(squares, within if within > 1e-12 * spread else 0)
    return metrics


def confusion(observed: Ints, predicted: Ints, classes: int) -> Ints:
    """Counts of observed (rows) against predicted (columns) class numbers."""
    return np.bincount(observed * classes + predicted, minlength=classes**2).reshape(classes, classes)


def kappa(agreed: Floats, observed: Floats, predicted: Floats) -> Floats:
    """Cohen's kappa from the count that agree and the counts of each class (last axis) on either side."""
    n = observed.sum(axis=-1)
    chance = (observed * predicted).sum(axis=-1) / n
    return np.divide(agreed - chance, n - chance, out=np.zeros(np.shape(n)), where=n > chance)


def class_metrics(observed: Ints, predicted: Ints, classes: int) -> dict[str, float]:
    """Overall accuracy, Cohen's kappa and balanced accuracy of class numbers."""
    counts = confusion(observed, predicted, classes).astype(float)
    totals = counts.sum(axis=1)
    return {
        "accuracy": float(np.trace(counts) / len(observed)),
        "kappa": float(kappa(np.trace(counts), totals, counts.sum(axis=0))),
        "balanced_accuracy": float(np.mean(np.diag(counts)[totals > 0] / totals[totals > 0])),
    }


def metrics_of(observed: Floats, predicted: Floats, cells: Ints | None = None) -> dict[str, float]:
    """Scores of rows x outputs: one column of values, or a column a class (one-hot against probabilities)."""
    if observed.shape[1] == 1:
        return regression_metrics(observed[:, 0], predicted[:, 0], cells)
    return class_metrics(observed.argmax(axis=1), predicted.argmax(axis=1), observed.shape[1])


def row_losses(observed: Floats, predicted: Floats) -> Floats:
    """Each row's squared error, or for classes whether it is wrong. Shapes are those of `metrics_of`."""
    if observed.shape[1] == 1:
        return (predicted[..., 0] - observed[:, 0]) ** 2
    return (predicted.argmax(axis=-1) != observed.argmax(axis=1)).astype(float)


def tuning_losses(observed: Floats, predicted: Floats) -> Floats:
    """As `row_losses`, with a tenth of the Brier score to settle near ties between classifiers."""
    losses = row_losses(observed, predicted)
    return losses if observed.shape[1] == 1 else losses + 0.1 * ((predicted - observed) ** 2).sum(axis=-1)
