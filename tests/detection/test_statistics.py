"""Each incremental statistic against a slow, obvious version of it."""

import numba
import numpy as np
import pandas as pd
import pytest

from streamguard.detection import baseline, peaks, regression, season, shapes, sketch, views
from streamguard.detection.clock import POINT
from streamguard.detection.model import MODEL
from streamguard.detection.state import STATE
from streamguard.vocabulary import KINDS

seeds = pytest.mark.parametrize("seed", range(3))


def test_a_series_fits_in_25_kb():
    assert STATE.itemsize <= 25_000


@numba.njit
def sketched(records, values, shares):
    below = np.zeros(sketch.EDGES)
    for i, value in enumerate(values):
        sketch.add(records[0], value)
        if i % 64 == 63:
            sketch.sum_up(records[0], below)
    return [sketch.quantile(below, share) for share in shares], sketch.mad(below)


@seeds
@pytest.mark.parametrize("shape", ["normal", "standard_cauchy", "exponential", "changing"])
def test_the_sketch_is_within_half_a_percentile_of_the_exact_fading_quantiles(shape, seed):
    random, count = np.random.default_rng(seed), 64 * 150
    values = getattr(random, shape.replace("changing", "normal"))(size=count)
    if shape == "changing":
        values[:4000] = 3 * values[:4000] - 5
    weights = np.exp((np.arange(count) - count) / sketch.MEMORY)
    shares = np.array([0.02, 0.12, 0.25, 0.5, 0.75, 0.88, 0.98])
    quantiles, mad = sketched(np.zeros(1, sketch.SKETCH), values, shares)

    def exact(numbers, share):
        return np.quantile(numbers, share, weights=weights, method="inverted_cdf")

    np.testing.assert_allclose([np.average(values < q, weights=weights) for q in quantiles], shares, atol=0.005)
    assert quantiles[4] - quantiles[2] == pytest.approx(exact(values, 0.75) - exact(values, 0.25), rel=0.03)
    assert mad == pytest.approx(exact(abs(values - exact(values, 0.5)), 0.5), rel=0.03)


@numba.njit
def regressed(records, features, targets, weights):
    for i in range(len(targets)):
        regression.observe(records[0], features[i], targets[i], weights[i])


@seeds
def test_the_regression_is_a_weighted_ridge_that_forgets(seed):
    random, count = np.random.default_rng(seed), 4000
    features, weights = random.normal(size=(count, regression.FEATURES)), random.uniform(0.5, 2, count)
    truth = random.normal(size=regression.FEATURES) * np.linspace(0, 1, count)[:, None]
    targets = (features * truth).sum(axis=1) + random.normal(size=count)
    records = np.zeros(1, regression.REGRESSION)
    regressed(records, features, targets, weights)
    solved = count - records[0]["unsolved"]
    faded = (weights * np.exp((np.arange(count) - solved) / 1500) * (np.arange(count) < solved))[:, None] * features
    exact = np.linalg.solve(faded.T @ features + 3 * np.eye(regression.FEATURES), faded.T @ targets)
    np.testing.assert_allclose(records[0]["weights"], exact, atol=0.01)


@numba.njit
def profiled(records, period, changes):
    profile, store, seen = records[0]["seasons"][0], records[0]["store"], records[0]["seen"]
    season.begin(profile, period, float(period), 0.0)
    profile["keeps_last"], seen["size"] = True, np.nan
    means, lasts = np.zeros(len(changes)), np.zeros(len(changes))
    for i, change in enumerate(changes):
        season.look_up(profile, store, float(i), i + 1.0)
        means[i], lasts[i] = profile["change"], profile["last_change"]
        season.learn(profile, store, change, seen)
    return means, lasts


@seeds
def test_a_profile_is_the_mean_of_earlier_passes_beside_the_seasonal_naive_forecast(seed):
    changes = pd.Series(np.random.default_rng(seed).normal(size=24 * 12))
    means, lasts = profiled(np.zeros(1, baseline.BASELINE), 24, changes.to_numpy())
    exact = changes.groupby(changes.index % 24).transform(lambda passes: passes.expanding().mean().shift())
    np.testing.assert_allclose(means, exact.fillna(0), atol=1e-5)
    np.testing.assert_allclose(lasts, changes.shift(24).fillna(0), atol=1e-5)


@numba.njit
def viewed(sights, models, values):
    seen = np.zeros((len(values), peaks.VIEWS))
    for i, value in enumerate(values):
        views.observe(sights[0], models[0], value)
        peaks.note(sights[0])
        seen[i] = sights[0]["views"]
    return seen


def running_mean(values, rate):
    """A plain mean at first, and an exponential one from when that gives the newest value more weight."""
    means = [0.0]
    for count, value in enumerate(values, 1):
        means.append(means[-1] + max(rate, 1 / count) * (value - means[-1]))
    return np.array(means[1:])


@seeds
def test_views_and_their_peaks(seed):
    values = np.random.default_rng(seed).normal(size=100 * peaks.BLOCK)
    sights, models = np.zeros(1, views.SIGHT), np.zeros(1, MODEL)
    models["outlook"]["deviation"] = 1  # and a forecast of 0, so that each value is its own miss
    seen, norm = viewed(sights, models, values), running_mean(values, 0.001)
    np.testing.assert_allclose(seen[:, views.LEVEL], values - norm, atol=1e-9)
    np.testing.assert_allclose(seen[:, views.LONG_LEVEL], running_mean(values, 0.02) - norm, atol=1e-9)
    np.testing.assert_allclose(seen[200:, views.LONG_MISS], pd.Series(values).ewm(alpha=0.12).mean()[200:], atol=1e-6)

    blocks = seen.reshape(100, peaks.BLOCK, peaks.VIEWS)
    tops = pd.DataFrame(abs(blocks).max(axis=1))
    usual = np.exp(np.log(tops[tops > 0]).mean())
    np.testing.assert_allclose(1 / sights[0]["per_usual"], usual, rtol=1e-4)
    faded = blocks.max(axis=1).clip(0) * 0.999 ** np.arange(100)[::-1, None]
    np.testing.assert_allclose(sights[0]["highest"][0], -np.sort(-faded, axis=0)[:4], rtol=1e-4)


@numba.njit
def fitted(records, held):
    shapes.fit(records[0], held, len(held), 1.0, 0.0)


@seeds
@pytest.mark.parametrize("kind", ["additive", "innovational", "level_shift"])
def test_a_shape_gets_its_least_squares_size(kind, seed):
    steps = np.arange(20)
    held, records = np.zeros(20, POINT), np.zeros(1, shapes.SHAPE)
    form = {"additive": steps < 3, "innovational": 0.8**steps, "level_shift": steps >= 0}[kind]
    held["miss"] = 15 * form + np.random.default_rng(seed).normal(size=20)
    fitted(records, held)
    shape = records[0]
    chosen = shape["rate"] ** steps * (steps < shape["length"])
    assert KINDS[shape["kind"]] == kind
    assert shape["size"] == pytest.approx(np.linalg.lstsq(chosen[:, None], held["miss"])[0][0])
