"""Which silences are gaps."""

import numpy as np
import pandas as pd
import pytest

from tests.detection.sensors import DAY, MONDAY, noise, watch

HOUR = 3600


def warned(seconds, **settings):
    """The day of each gap that raised an alert, by its start."""
    events = watch(50 + noise(len(seconds)), seconds, **settings).events
    return [(event.start_time // 10**9 - MONDAY) // DAY for event in events if event.kind == "gap" and event.severity]


def office(every, first_day=0, days=45, zone="UTC", start=MONDAY):
    seconds = start + np.arange(first_day * DAY, days * DAY, every)
    local = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone)
    opens, closes = np.random.default_rng(every).normal([[8], [18]], 0.15, (2, days))[:, (seconds - start) // DAY]
    hours = local.hour + local.minute / 60
    return seconds[(local.day_of_week < 5) & (hours >= opens) & (hours < closes)]


def without(seconds, day, first_hour, last_hour):
    hours = (seconds - MONDAY - day * DAY) / HOUR
    return seconds[(hours < first_hour) | (hours >= last_hour)]


@pytest.mark.parametrize("every", [60, 300, 900, HOUR])
@pytest.mark.parametrize("first_day", [0, 2, 4])
def test_nights_and_weekends_cost_one_warning_at_most(every, first_day):
    assert warned(office(every, first_day)) in ([], [first_day])


def test_office_hours_follow_the_wall_clock():
    assert len(warned(office(600, zone="Europe/Berlin", start=MONDAY + 63 * DAY), timezone="Europe/Berlin")) == 1


@pytest.mark.parametrize("every", [60, 900])
def test_an_outage_in_office_hours_is_news_and_so_is_a_day_off(every):
    seconds = without(without(without(office(every), 21, 11, 15), 30, 0, 24), 37, 13, 24)
    assert warned(seconds) == [0, 21, 29, 37]


def test_a_holiday_of_two_weeks_does_not_undo_the_habit():
    assert warned(without(office(600, days=60), 21, 0, 14 * 24)) == [0, 18]


def test_a_nightly_restart_becomes_a_habit_and_a_longer_one_is_news():
    seconds = MONDAY + np.arange(0, 20 * DAY, 60)
    seconds = seconds[(seconds % DAY < 2 * HOUR) | (seconds % DAY > 2.4 * HOUR)]
    assert warned(without(seconds, 15, 2, 5)) == [0, 1, 15]


@pytest.mark.parametrize("every", [60, 600])
def test_outages_at_odd_times_are_news_however_many_there_were(every):
    seconds, days = MONDAY + np.arange(0, 50 * DAY, every), range(8, 48, 2)
    for day in days:
        seconds = without(seconds, day, hour := 7 * day % 20, hour + 2.5)
    assert warned(seconds) == list(days)


def test_a_device_that_wakes_each_hour_is_missed_when_it_does_not():
    seconds = (MONDAY + HOUR * np.arange(240)[:, None] + np.arange(30)).ravel()
    days = warned(without(seconds, 8, 3, 12))
    assert days[-1] == 8 and days[:-1] in ([], [0], [0, 0])


def test_dropouts_that_come_many_times_a_day_stop_alerting():
    seconds = MONDAY + np.arange(0, 4 * DAY, 10)
    starts = np.cumsum(np.random.default_rng(0).integers(120, 400, 200))
    kept = np.delete(seconds, [at for start in starts for at in range(start, start + 20) if at < len(seconds)])
    assert set(warned(kept)) == {0}


def test_a_sensor_that_reports_on_change_is_quiet():
    seconds = MONDAY + np.cumsum(np.random.default_rng(0).lognormal(6, 1, 8000)).astype(int)
    assert len(warned(seconds)) <= 2


@pytest.mark.parametrize(("before", "after"), [(1, 60), (60, HOUR), (60, 1)])
def test_a_new_cadence_is_one_alert_at_most_and_then_has_gaps_of_its_own(before, after):
    steps = np.r_[np.full(2000, before), np.full(500, after)]
    steps[2300] *= 30
    verdict = watch(20 + noise(2500), MONDAY + np.cumsum(steps))
    assert list(verdict.alerts) in ([2000, 2300], [2300])


def test_a_brief_dropout_is_recorded_and_a_run_of_missing_values_alerts_once_it_is_long():
    values = 20 + noise(1500)
    values[300:308] = values[1000:1040] = np.nan
    verdict = watch(values)
    assert [(event.kind, event.points, event.severity) for event in verdict.events] == [
        ("gap", 8, None),
        ("gap", 40, "warning"),
    ]
    assert verdict.alerts == {1012: "warning"}
