"""The default model's Gaussian process, against textbook formulas and planted truths."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import cholesky
from scipy.stats import boxcox
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct, Matern
from sklearn.model_selection import GroupKFold

from speclib.features import Features
from speclib.fitted.power import PowerScale
from speclib.models import AutoRegressor, process
from speclib.numerics import evidence
from speclib.numerics.cholesky import inverse_factor
from speclib.numerics.sampling import most_informative
from tests.simulate import smooth_spectra


def rmse(predicted, observed):
    return np.sqrt(np.mean((np.ravel(predicted) - observed) ** 2))


@pytest.fixture
def alone(monkeypatch):
    """The process without the blend."""
    monkeypatch.setattr(process, "BLEND_ROWS", 0)


@given(st.integers(1, 200))
def test_the_inverse_factor_equals_scipy_s(rows):
    root = np.random.default_rng(rows).normal(size=(rows, 5))
    matrix = root @ root.T + 1e-4 * np.eye(rows)
    assert np.allclose(inverse_factor(matrix) @ cholesky(matrix), np.eye(rows), atol=1e-7)


@pytest.mark.parametrize("block_rows", [400, 20])
def test_means_and_deviations_equal_scikit_learn_s(alone, monkeypatch, block_rows):
    monkeypatch.setattr(process, "BLOCK_ROWS", block_rows)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 40))
    y = X[:, 0] + np.sin(X[:, 1]) + rng.normal(0, 0.1, 60)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(process, "kernel_windows", lambda *_: [process.Window(0, 40, standardise=True)])
        ours = AutoRegressor().fit(X[:45], y[:45]).predictor_
    (linear, curved), [kernel] = ours.covariance.weights[0, 0], ours.covariance.kernels
    theirs = (
        ConstantKernel(ours.covariance.offsets[0])
        + linear * DotProduct(1e-9)
        + curved * kernel.height * Matern(kernel.height, nu=0.5)
    )
    Z = (X - X[:45].mean(axis=0)) / X[:45].std(axis=0) / np.sqrt(40)
    peer = GaussianProcessRegressor(theirs, alpha=ours.noise[0], optimizer=None, normalize_y=True).fit(Z[:45], y[:45])
    means, deviations = peer.predict(Z[45:], return_std=True)
    found = np.hstack(ours.distribution(X[45:], None))
    assert found[:, 0] == pytest.approx(means, abs=1e-5)
    assert found[:, 1] == pytest.approx(np.sqrt(deviations**2 + ours.noise[0] * y[:45].var()), rel=1e-4)


def campaigns(offsets, rows=40, seed=0):
    """One relation of spectrum and trait, and a lab bias for each campaign."""
    X, depths = smooth_spectra(rows * len(offsets), 60, seed=seed)
    numbers = np.arange(len(X)) // rows
    y = 3 * depths[:, 1] + np.array(offsets)[numbers] + np.random.default_rng(seed).normal(0, 0.03, len(X)) - 5
    return X, y, pl.DataFrame({"dataset": numbers.astype(str)})


@pytest.mark.parametrize("field", ["dataset", "season", "instrument", "scale", "cultivar"])
def test_it_learns_each_campaign_s_bias_and_is_unsure_of_a_new_one(field):
    X, y, fields = campaigns([0, 0.6, -0.5, 0.3], rows=30)
    fields, test = fields.rename({"dataset": field}), np.arange(len(y)) % 3 == 0
    model = AutoRegressor().fit(X.rows(~test), y[~test], fields=fields.filter(~test))
    assert rmse(model.predict(X.rows(test), fields.filter(test)), y[test]) < 0.1
    known, new = (model.deviations(X.rows(test), own).mean() for own in (fields.filter(test), None))
    assert known < 0.12 and new > 0.25


def test_conditioning_in_two_steps_equals_one_and_finds_a_new_bias():
    X, y, fields = campaigns([0, 0.6, -0.5, 1.0])
    fitted = AutoRegressor().fit(X.rows(slice(120)), y[:120], fields=fields[:120]).predictor_

    def told(model, rows):
        forecast = model.posterior(X.values[rows], fields[rows])
        return model.conditioned(forecast, model.joint_covariance(forecast), fields[rows], y[rows])

    once, twice = told(fitted, slice(120, 126)), told(told(fitted, slice(120, 122)), slice(122, 126))
    found, again, before = (np.hstack(m.distribution(X.values[126:], fields[126:])) for m in (once, twice, fitted))
    assert found == pytest.approx(again, abs=1e-6)
    assert rmse(found[:, 0], y[126:]) < 0.12 and rmse(before[:, 0], y[126:]) > 0.7
    assert (found[:, 1] < before[:, 1] / 2).all()


@pytest.mark.parametrize("noise", [0.1, 0])
def test_tuning_in_single_precision_changes_no_answer_even_without_noise(alone, monkeypatch, noise):
    monkeypatch.setattr(process, "BLOCK_ROWS", 60)
    X, _, fields = campaigns([0, 0, 0], rows=50)
    y, test = X.values[:, 20] - X.values[:, 40], np.arange(150) % 5 == 0
    y += np.random.default_rng(0).normal(0, noise * y.std(), 150)

    def answers():
        model = AutoRegressor().fit(X.rows(~test), y[~test], fields=fields.filter(~test))
        return np.hstack(model.distribution(X.rows(test), fields.filter(test)))

    single = answers()
    monkeypatch.setattr(evidence, "ROUNDINGS_IN_NOISE", np.inf)
    double = answers()
    assert (np.abs(single - double) < 0.002 * double[:, 1:]).all()


def test_with_few_centres_it_is_nearly_as_good_and_as_sure(alone, monkeypatch):
    X, y, fields = campaigns([0, 0.5, -0.5], rows=140)
    test = np.arange(len(y)) % 4 == 0
    monkeypatch.setattr(process, "CENTRES", 100)
    fitted = AutoRegressor().fit(X.rows(~test), y[~test], fields=fields.filter(~test)).predictor_
    means, deviations = np.hstack(fitted.distribution(X.values[test], fields.filter(test))).T
    assert len(fitted.centres) == 100 and rmse(means, y[test]) < 0.06
    assert np.mean(np.abs(means - y[test]) < 1.645 * deviations) > 0.8
    assert deviations.mean() < 0.1


@pytest.mark.parametrize(("change", "powers"), [(lambda z: np.exp(4 * z), (0, 0.25)), (lambda z: z + 0.3, (0.75, 1))])
def test_it_settles_the_scale_of_a_positive_trait(alone, change, powers):
    X, depths = smooth_spectra(150, 60)
    y = change(depths[:, 1] + np.random.default_rng(0).normal(0, 0.04, 150))
    assert AutoRegressor().fit(X, y).predictor_.scale.power in powers


def test_the_small_values_of_a_strongly_skewed_trait_stay_positive_and_near():
    X, depths = smooth_spectra(220, 60)
    logs = 1.6 * (depths[:, 1] - depths[:, 1].mean()) / depths[:, 1].std()
    y = np.exp(logs + np.random.default_rng(0).normal(0, 0.3, 220))
    predicted = AutoRegressor().fit(X.rows(slice(120)), y[:120]).predict(X.rows(slice(120, None)))
    assert predicted.min() > 0 and rmse(np.log(predicted), logs[120:]) < 0.2


@given(st.sampled_from(process.POWERS), st.integers(0, 99))
def test_a_power_scale_is_box_cox_and_goes_both_ways(power, seed):
    values = np.random.default_rng(seed).lognormal(size=30)
    scale, theirs = PowerScale.fit(values, power), boxcox(values, power)
    assert scale.apply(values) == pytest.approx((theirs - theirs.mean()) / theirs.std())
    beyond = np.r_[values, 0, -3, 100]
    assert scale.invert(scale.apply(beyond)) == pytest.approx(beyond, abs=1e-9)


@pytest.mark.parametrize("given_as", ["groups", "splits"])
def test_the_inner_error_shows_no_skill_in_replicated_noise(given_as):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 3)
    X, _ = smooth_spectra(40, 40, noise=0.02)
    X, y = Features(X.values[groups] + rng.normal(0, 1e-3, (120, 40)), X.names), rng.normal(size=40)[groups]
    if given_as == "groups":
        model = AutoRegressor().fit(X, y, groups)
    else:
        model = AutoRegressor(cv=list(GroupKFold(5).split(X.values, y, groups))).fit(X, y)
    assert 0.95 < model.cv_rmse_[0] / y.std() < 1.4


def test_the_inner_loops_of_two_models_run_side_by_side(alone, monkeypatch):
    X, depths = smooth_spectra(20, 10)
    models, meeting = [AutoRegressor().fit(X, depths[:, 1]) for _ in range(2)], Barrier(2, timeout=60)
    monkeypatch.setattr(AutoRegressor, "out_of_fold", lambda *_: np.full((1, 20, 1), meeting.wait(), float))
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(lambda model: model.cv_rmse_[0], models))) == 2


@given(st.integers(0, 99))
def test_each_pick_is_the_one_that_explains_most_of_the_others(seed):
    rng = np.random.default_rng(seed)
    root, weights = rng.normal(size=(9, 4)), rng.uniform(0.5, 2, 9)
    covariance = root @ root.T + 0.1 * np.eye(9)
    chosen, variances = most_informative([covariance], [weights], np.arange(9), np.zeros(9, bool), 3)

    def left(rows):
        explained = covariance[:, rows] @ np.linalg.solve(covariance[np.ix_(rows, rows)], covariance[rows])
        return weights * np.diag(covariance - explained)

    def gain(before, row):
        return np.delete(left(before) - left([*before, row]), [*before, row]).sum()

    for k, row in enumerate(chosen):
        before = list(chosen[:k])
        assert row == max(set(range(9)) - set(before), key=lambda other: gain(before, other))
        assert variances[k + 1, 0] == pytest.approx(np.delete(left([*before, row]), [*before, row]).mean())
