"""Each kind of event is found with its start and its size, and raises one alert."""

import numpy as np
import pytest

from tests.detection.sensors import DAY, MONDAY, daily, noise, watch

AT = 2000
seeds = pytest.mark.parametrize("seed", range(3))


def only_event(values, seconds=None):
    verdict = watch(values, seconds, every=600)
    (event,) = verdict.events
    assert list(verdict.alerts.values()) in (["warning"], ["critical"], ["warning", "critical"])
    assert event.closed and event.severity == list(verdict.alerts.values())[-1]
    return event


@seeds
@pytest.mark.parametrize("points", [1, 3])
def test_additive(seed, points):
    values = daily(3000, seed)
    values[AT : AT + points] -= 12
    event = only_event(values)
    assert (event.kind, event.start_position, event.points) == ("additive", AT, points)
    assert event.magnitude == pytest.approx(-12, abs=4)
    assert "was expected" in event.reason


@seeds
def test_innovational(seed):
    values = daily(3000, seed)
    values[AT:] += 20 * 0.8 ** np.arange(1000)
    event = only_event(values)
    assert (event.kind, event.start_position) == ("innovational", AT)
    assert event.magnitude == pytest.approx(20, abs=3)
    assert event.as_dict()["fade_rate"] == pytest.approx(0.8, abs=0.06)


@seeds
def test_level_shift(seed):
    values = daily(3000, seed)
    values[AT:] += 12
    event = only_event(values)
    assert (event.kind, event.start_position) == ("level_shift", AT)
    assert event.magnitude == pytest.approx(12, abs=2)


@seeds
@pytest.mark.parametrize("factor", [5, 0.2])
def test_variance_change(seed, factor):
    verdict = watch(noise(3000, seed) * np.where(np.arange(3000) < AT, 1, factor))
    assert verdict.story[0] == ("variance_change", pytest.approx(AT, abs=20))
    widths = verdict.rows["upper"] - verdict.rows["lower"]
    assert widths[-500:].mean() / widths[AT - 500 : AT].mean() == pytest.approx(factor, rel=0.3)


@seeds
def test_a_drift_is_a_pattern(seed):
    verdict = watch(noise(3000, seed) + 0.02 * np.maximum(np.arange(3000) - AT, 0))
    assert verdict.story[0] == ("pattern", pytest.approx(AT + 200, abs=200))
    assert list(verdict.alerts.values()) in (["warning"], ["critical"], ["warning", "critical"])
    assert len(verdict.events) == 1


@seeds
def test_a_forecast_that_lags_is_no_change_of_spread(seed):
    values = daily(3000, seed)
    values[AT : AT + 120] -= 40 * np.hanning(120)
    assert {kind for kind, _ in watch(values, every=600).story} == {"pattern"}
    assert watch(np.arange(2000)).events == []


def test_a_smooth_sag_against_a_strong_season_alerts_though_each_step_is_small():
    hours = np.arange(48 * 7 * 12) / 2
    values = (100 - 80 * np.cos(2 * np.pi * hours / 24)) * (1 + 0.02 * noise(len(hours), 0, 0.9))
    assert watch(values, every=1800).alerts.keys() <= set(range(200))
    values[3600:3648] *= 1 - 0.4 * np.hanning(48)
    assert any(3600 < at < 3648 for at in watch(values, every=1800).alerts)


@seeds
def test_stuck(seed):
    values = daily(3000, seed)
    values[AT : AT + 50] = values[AT - 1]
    event = only_event(values)
    assert (event.kind, event.start_position, event.points) == ("stuck", AT, 50)


def test_a_glitch_does_not_end_a_freeze():
    values = daily(3000)
    values[AT : AT + 100] = values[AT - 1]
    values[AT + 50] += 1
    assert (watch(values).rows["kind"][AT + 60 : AT + 100] == "stuck").all(ignore_nulls=False)


@seeds
def test_gap(seed):
    kept = np.r_[:AT, AT + 30 : 3000]
    event = only_event(daily(3000, seed)[kept], MONDAY + 600 * kept)
    assert (event.kind, event.points, event.start_time) == ("gap", 30, (MONDAY + 600 * AT) * 10**9)


def test_what_a_series_has_done_before_is_not_critical():
    values = noise(6000)
    values[500::500] += 200
    alerts = watch(values, every=600).alerts
    assert alerts[500] == "critical"
    assert [alerts[at] for at in range(3000, 6000, 500)] == ["warning"] * 6


def test_one_wild_timestamp_does_not_move_the_clock_and_a_lasting_jump_does():
    seconds = MONDAY + 60 * np.arange(600)
    seconds[200] += 3650 * DAY
    seconds[400:] -= 30 * DAY
    verdict = watch(20 + noise(600), seconds)
    assert (verdict.rows["status"] == "late").arg_true().to_list() == list(range(400, 407))
    assert verdict.flags == [] and verdict.alerts == {}
