"""Healthy sensors of many shapes stay quiet, and the detector is still awake at the end."""

import numpy as np
import pytest

from tests.detection.sensors import DAY, MONDAY, daily, noise, watch

COUNT = 6000
STEPS = np.arange(COUNT)
SUN = np.maximum(np.sin(2 * np.pi * STEPS / 144), 0)
SHAPES = {
    "constant": lambda random, seed: np.full(COUNT, 7.0),
    "persistent": lambda random, seed: noise(COUNT, seed, 0.9),
    "trend and day": lambda random, seed: daily(COUNT, seed) + 0.05 * STEPS,
    "cycle of 37": lambda random, seed: 12 * np.sin(2 * np.pi * STEPS / 37) + noise(COUNT, seed),
    "walk": lambda random, seed: noise(COUNT, seed).cumsum(),
    "coarse": lambda random, seed: np.round(20 + 0.4 * noise(COUNT, seed, 0.5)),
    "counts": lambda random, seed: random.poisson(1 + 30 * SUN),
    "skewed": lambda random, seed: random.gamma(2, size=COUNT),
    "spread follows level": lambda random, seed: 800 * SUN * (1 + 0.04 * noise(COUNT, seed)),
    "on and off": lambda random, seed: 30 * (np.cumsum(random.random(COUNT) < 0.03) % 2) + noise(COUNT, seed),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_quiet_once_learned(shape, seed):
    values = SHAPES[shape](np.random.default_rng(seed), seed).astype(float)
    values[-1] = values.max() + 5 * np.ptp(values) + 1
    verdict = watch(values, every=600)
    assert verdict.flags[-1] == COUNT - 1 and COUNT - 1 in verdict.alerts
    assert len(verdict.flags) < 40
    most_flags, most_alerts = (20, 2) if shape == "on and off" else (4, 1)
    assert len([at for at in verdict.flags[:-1] if at > 500]) <= most_flags
    assert len([at for at in verdict.alerts if 500 < at < COUNT - 1]) <= most_alerts


def test_a_sensor_that_sends_only_on_change_has_no_gaps():
    values = np.round(20 + 2 * np.sin(2 * np.pi * np.arange(30_000) / 1440) + 0.3 * noise(30_000, 0, 0.99), 1)
    changed = np.flatnonzero(np.diff(values, prepend=0))
    verdict = watch(values[changed], MONDAY + 60 * changed)
    assert len([at for at in verdict.alerts if at > 500]) == 0


def test_a_counter_that_resets_each_day_raises_no_alert():
    gains = np.random.default_rng(0).poisson(40, (20, DAY // 600))
    assert watch(gains.cumsum(axis=1).ravel(), every=600, counter=True).alerts == {}


@pytest.mark.parametrize(
    ("signal", "every"),
    [(np.sin(2 * np.pi * STEPS / 37), 60), (STEPS % 24 < 8, 3600), (STEPS % 168 < 120, 3600)],
    ids=["cycle", "day", "week"],
)
def test_a_season_is_found_and_forecast_almost_to_the_noise(signal, every):
    rows = watch(20 * signal + noise(COUNT), every=every).rows[3000:]
    assert (rows["value"] - rows["expected"]).std() < 1.3


@pytest.mark.parametrize("seed", range(3))
def test_a_tenth_of_bad_readings_do_not_widen_the_band(seed):
    bad = np.random.default_rng(seed + 100).random(COUNT) < 0.1
    values = daily(COUNT, seed) + bad * np.random.default_rng(seed).uniform(8, 30, COUNT)
    flagged = watch(values, every=600).rows["outlier"].to_numpy()[1000:]
    assert flagged[bad[1000:]].mean() > 0.95
    assert flagged[~bad[1000:]].mean() < 0.02
