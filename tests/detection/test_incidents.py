"""An alert lasts as long as its incident, and says why it was raised."""

import re

import numpy as np
import pytest

from tests.detection.sensors import DAY, MONDAY, daily, noise, watch
from tests.detection.test_habits import WEDNESDAY, office

AT = 3000


def freezer(back=None, count=5000):
    values = -18 + 0.3 * noise(count)
    values[AT:back] += 9
    return values


def with_alerts(verdict):
    return [event for event in verdict.events if event.severity and event.start_position > 500]


def test_it_stands_until_the_series_is_back_and_the_way_back_is_no_alert():
    verdict = watch(freezer(AT + 300))
    (event,) = with_alerts(verdict)
    assert list(verdict.alerts) == [AT]
    assert (event.start_position, event.end_position, event.ended) == (AT, AT + 299, "back")
    assert (event.value, event.usual) == (pytest.approx(-9, abs=1), pytest.approx(-18, abs=0.3))
    assert event.excess == pytest.approx(9 * 300, rel=0.02)


@pytest.mark.parametrize(("settings", "points"), [({}, 1440), ({"alert_for": "2h"}, 120)])
def test_it_runs_out_if_the_series_stays_away(settings, points):
    verdict = watch(freezer(), **settings)
    (event,) = with_alerts(verdict)
    assert (event.ended, event.points) == ("expired", pytest.approx(points, abs=1))
    assert "not back" in event.reason


def test_a_new_fault_during_an_incident_has_its_own_event_and_alert():
    values = freezer(AT + 600)
    values[AT + 300] = 40
    verdict = watch(values)
    assert list(verdict.alerts) == [AT, AT + 300]
    assert [(event.kind, event.points) for event in with_alerts(verdict)] == [("level_shift", 600), ("additive", 1)]


def test_a_night_left_on_is_a_pattern():
    values = office(900)
    values[WEDNESDAY * 96 + 60 : WEDNESDAY * 96 + 130] = 70 + 1.5 * noise(70)
    assert [event.kind for event in with_alerts(watch(values, every=900))] == ["pattern"]


def test_a_reason_gives_the_figures_of_a_job_that_did_not_come():
    hour = np.arange(33 * 288) % 288 / 12
    starts = np.random.default_rng(0).uniform(2.9, 3.1, 33).repeat(288)
    values = 5 + 40 * ((hour >= starts) & (hour < starts + 0.4)) + 0.5 * noise(len(hour))
    values[WEDNESDAY * 288 : WEDNESDAY * 288 + 100] = 5 + 0.5 * noise(100)
    (event,) = with_alerts(watch(values, every=300))
    seen, usual = map(float, re.search(r"no higher than ([\d.]+) .* reaches ([\d.]+)", event.reason).groups())
    assert (seen, usual) == (pytest.approx(6, abs=1), pytest.approx(45, abs=2))


def test_a_limit_is_critical_from_its_first_reading_for_as_long_as_it_lasts():
    values = np.r_[
        6.0, 4 + 0.1 * noise(2000), np.linspace(4, 6, 400), 5 + 0.1 * noise(100).clip(-2, 1), [4.1, 4.0] * 20
    ]
    values[2401::3][:33] = 5.05  # it hovers about the limit
    verdict = watch(values, alert_above=5, learn_for="30d", treat="impute")
    beyond = np.flatnonzero(values > 5)
    assert verdict.alerts == {0: "critical", beyond[1]: "critical"}
    assert set(verdict.rows["kind"].gather(beyond)) == {"limit"} and not verdict.rows["treated"].gather(beyond).any()
    event = [event for event in verdict.events if event.kind == "limit"][-1]
    assert (event.magnitude, event.end_position, event.ended) == (1, beyond[-1], "back")
    assert event.reason.startswith("6 is 1 above the limit of 5")


def test_a_broken_rule_is_measured_from_its_bound():
    (event,) = watch([*(100 + noise(99)), 116], valid_max=110).events
    assert (event.magnitude, event.reason) == (6, "116 is 6 above the valid maximum of 110")


def test_a_well_known_error_code_is_never_learned():
    values = daily(1000)
    values[500:600] = -9999
    rows = watch(values, every=600).rows
    assert set(rows["kind"][500:600]) == {"out_of_range"} and rows["expected"][30:].min() > 20
    assert watch(np.round(999 + noise(500))).flags == []


@pytest.mark.parametrize("seed", range(6))
def test_every_event_keeps_the_manuals_limits(seed):
    random = np.random.default_rng(seed)
    values = daily(6000, seed) + (random.random(6000) < 0.004).cumsum() % 3 * 9
    values += (random.random(6000) < 0.02) * random.standard_t(1, 6000) * 10
    verdict = watch(values, every=600)
    assert len(verdict.events) > 20 and verdict.rows["score"].max() <= 1000
    for event in verdict.events:
        assert event.kind != "additive" or (event.points <= 8 and event.magnitude == event.value - event.expected)
        assert event.kind != "variance_change" or not 0.5 < event.rate < 2
    for at, severity in verdict.alerts.items():
        assert any(
            e.severity in (severity, "critical") and e.start_position <= at <= e.end_position for e in verdict.events
        )


@pytest.mark.parametrize(("every", "times"), [(300, 5), (300, 20), (900, 20)])
def test_noise_that_stays_does_not_alert_on_later_days_and_hides_no_step(every, times):
    day = 86_400 // every
    values = 50 + noise(26 * day) * np.where(np.arange(26 * day) < 15 * day, 1, times)
    values[24 * day :] += 6 * times
    verdict = watch(values, every=every)
    assert (with_alerts(verdict)[0].start_position, with_alerts(verdict)[0].ended) == (15 * day, "expired")
    assert [at for at in verdict.alerts if at > 15 * day + day // 4] == [24 * day]


def test_a_long_drain_does_not_alert_each_day():
    values = 500 + noise(25 * 96) - np.maximum(np.arange(25 * 96) - 15 * 96, 0) / 6
    assert 1 <= len(with_alerts(watch(values, every=900))) <= 4


def test_the_readings_of_an_incident_outrank_ordinary_ones_though_the_forecast_follows_them():
    scores = watch(freezer(AT + 300)).rows["score"]
    assert scores[AT : AT + 300].min() > scores[1500:AT].quantile(0.99)


@pytest.mark.parametrize("weekday", range(7))
def test_a_thaw_is_critical_at_once_even_on_a_kind_of_day_not_yet_seen(weekday):
    values = -18 + 0.1 * noise(4330) + 9 * (np.arange(4330) >= 4320)
    seconds = MONDAY + weekday * DAY + 60 * (600 + np.arange(4330))
    assert watch(values, seconds).alerts == {4320: "critical"}
