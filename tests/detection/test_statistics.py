"""Each incremental statistic against a slow, obvious version of it."""

import json

import numba
import numpy as np
import pandas as pd
import pytest

from streamguard.core.vocabulary import KINDS
from streamguard.detection import views
from streamguard.detection.alerting import peaks, rule
from streamguard.detection.alerting.features import FEATURES
from streamguard.detection.forecast import baseline, regression, season, shapes, sketch
from streamguard.detection.handover import SAMPLE
from streamguard.detection.state import LEARNED, STATE, WORK
from streamguard.detection.timing.clock import POINT
from streamguard.detection.usual import model as usual

seeds = pytest.mark.parametrize("seed", range(3))


def test_a_series_fits_in_40_kb():
    assert STATE.itemsize + LEARNED.itemsize <= 40_000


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
def viewed(states, samples, work):
    seen = np.zeros((len(samples), views.VIEWS))
    for i, sample in enumerate(samples):
        usual.observe(states[0]["usual"], states[0]["usual_bins"], sample, work[0]["comparison"])
        peaks.note(states[0]["alerts"]["peaks"], work[0]["comparison"], sample, True)
        seen[i] = work[0]["comparison"]["views"]
    return seen


def running_mean(values, rate):
    """A plain mean at first, and an exponential one from when that gives the newest value more weight."""
    means = [0.0]
    for count, value in enumerate(values, 1):
        means.append(means[-1] + max(rate, 1 / count) * (value - means[-1]))
    return np.array(means[1:])


@seeds
def test_views_their_envelope_and_their_peaks(seed):
    days, values = 4, np.random.default_rng(seed).uniform(100, 101, 4 * 288)  # Monday to Thursday
    values[:3] = 100.5, 100, 101  # so that none is far beyond the range so far, and cut
    states, samples = np.zeros(1, LEARNED), np.zeros(len(values), SAMPLE)
    samples["value"], samples["miss"] = values, values - 100
    samples["local"], samples["cadence"], samples["deviation"] = 1_704_067_200 + 300 * np.arange(len(values)), 300, 1
    seen, norm = viewed(states, samples, np.zeros(1, WORK)), running_mean(values, 1 / 2016)
    np.testing.assert_allclose(seen[:, views.LEVEL], values - norm, atol=1e-6)
    np.testing.assert_allclose(seen[:, views.LONG_LEVEL], running_mean(values, 1 / 18) - norm, atol=1e-6)
    np.testing.assert_allclose(
        seen[200:, views.LONG_MISS], pd.Series(values - 100).ewm(alpha=0.12).mean()[200:], atol=1e-5
    )

    # On the second day, the envelope is the first day's range over the hour and a half around each half hour.
    first, second = values.reshape(days, 48, 6)[:2]
    high, low = (pd.Series(f(first, axis=1)).rolling(3, center=True).apply(f) for f in (np.max, np.min))
    outside = second - second.clip(low.to_numpy()[:, None], high.to_numpy()[:, None])
    np.testing.assert_allclose(seen[288:576, views.OUTSIDE].reshape(48, 6)[1:-1], outside[1:-1], atol=1e-6)
    assert np.count_nonzero(outside[1:-1]) > 10 and not seen[:288, views.OUTSIDE].any()

    kept, largest = states[0]["alerts"]["peaks"], seen[:-24, views.CHANGE].max()
    assert 0.95 * largest < kept["highest"][0, 0, views.CHANGE] <= seen[:, views.CHANGE].max()
    tops = abs(seen[:, views.CHANGE]).reshape(-1, 24).max(axis=1)
    assert kept["usual"][views.CHANGE] == pytest.approx(np.exp(np.log(tops).mean()), rel=0.05)


@numba.njit
def asked(rules, features):
    return [rule.ask(network, features) for network in rules]


@seeds
def test_the_rule_is_the_networks_of_its_file(seed):
    features = np.random.default_rng(seed).uniform(size=FEATURES).astype("f4")
    networks = json.loads(rule.PATH.read_text())["networks"]
    wanted = [
        networks[head]["offset"]
        + sum(
            u["vote"] * (max if u["convex"] else min)(features @ u["weights"] + u["bias"], 0)
            for u in networks[head]["units"]
        )
        for head in rule.HEADS
    ]
    np.testing.assert_allclose(asked(rule.shipped(), features), wanted, atol=1e-3)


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
