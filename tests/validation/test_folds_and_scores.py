import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import iqr
from sklearn import metrics

from speclib.validation.folds import group_folds, random_split, sorted_split
from speclib.validation.intervals import GroupBootstrap
from speclib.validation.metrics import class_metrics, regression_metrics
from speclib.validation.outliers import mad_outliers


@given(groups=st.lists(st.integers(0, 30), min_size=2).filter(lambda g: len(set(g)) > 1), count=st.integers(2, 10))
def test_folds_test_every_row_once_and_split_no_group(groups, count):
    groups = np.array(groups)
    folds = group_folds(groups, count, strata=groups % 3)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(groups)))
    assert all(len(test) and not set(groups[train]) & set(groups[test]) for train, test in folds)


def test_strata_are_spread_evenly():
    strata = np.repeat([0, 1, 2], [50, 10, 5])
    for _, test in [*group_folds(np.arange(65), 5, strata=strata), random_split(np.arange(65), 0.2, strata=strata)]:
        assert np.bincount(strata[test]).tolist() == [10, 2, 1]


def test_a_sorted_split_takes_every_fourth_and_no_extreme():
    response = np.random.default_rng(0).permutation(12).astype(float)
    assert sorted(response[sorted_split(np.arange(12), 0.25, response).test]) == [1, 5, 9]


def test_scores_equal_scikit_learn():
    rng = np.random.default_rng(0)
    y = rng.normal(size=50)
    guess = y + rng.normal(0.2, 0.5, 50)
    rmse = metrics.root_mean_squared_error(y, guess)
    expected = {"rmse": rmse, "r2": metrics.r2_score(y, guess), "rpiq": iqr(y) / rmse, "rpd": y.std(ddof=1) / rmse}
    expected |= {"bias": np.mean(guess - y), "sep": np.std(guess - y, ddof=1)}
    assert regression_metrics(y, guess) == pytest.approx(expected)
    a, b = rng.integers(3, size=(2, 50))
    expected = [metrics.accuracy_score(a, b), metrics.cohen_kappa_score(a, b), metrics.balanced_accuracy_score(a, b)]
    assert list(class_metrics(a, b, 3).values()) == pytest.approx(expected)


def test_intervals_cover_the_truth_when_rows_of_a_group_err_alike():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    bootstrap, covered = GroupBootstrap(groups), 0
    for _ in range(200):
        y = rng.normal(size=(300, 1))
        lower, upper = bootstrap.intervals(y, y + rng.normal(size=(60, 1))[groups])["rmse"]
        covered += lower < 1 < upper
    assert 175 <= covered <= 198


def test_a_paired_comparison_tells_a_real_difference_from_none():
    y, first, second = np.random.default_rng(1).normal(size=(3, 200, 1))
    bootstrap = GroupBootstrap(np.arange(200))
    assert bootstrap.compare(y, y + first, y + 1.05 * first)["differs"]
    assert not bootstrap.compare(y, y + first, y + second)["differs"]


def test_outliers_are_judged_within_their_cell():
    rng, cells = np.random.default_rng(0), np.repeat([0, 1], 40)
    values, y = rng.normal(size=(80, 30)) + 10 * cells[:, None], rng.normal(size=(80, 1)) + 20 * cells[:, None]
    values[3] += 4
    y[50] = 0
    assert np.flatnonzero(mad_outliers(values, y, cells, 4.5)).tolist() == [3, 50]


def test_rounding_is_not_shown_as_a_bias():
    observed = np.array([0.1, 0.2, 0.7, 2.3, 1.9])
    assert regression_metrics(observed, np.full(5, observed.mean()))["bias"] == 0
    assert regression_metrics(observed, np.full(5, observed.mean() + 1e-9))["bias"] == pytest.approx(1e-9, rel=1e-3)
