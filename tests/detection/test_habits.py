"""What is usual for its time is forgiven, and what is not is news."""

from datetime import date

import numpy as np
import pytest

from streamguard.core.errors import SettingsError
from streamguard.core.settings.loading import load_settings
from tests.detection.sensors import DAY, MONDAY, daily, noise, watch

WEDNESDAY = 30  # of the fifth week
cadences = pytest.mark.parametrize("every", [60, 300, 900])


def calendar(every, days=33):
    seconds = np.arange(0, days * DAY, every)
    return seconds // DAY, seconds % DAY / 3600


def office(every, idle=(), late=0.0, days=33):
    """From about eight to about five on working days."""
    day, hour = calendar(every, days)
    starts = 8 + np.random.default_rng(every).normal(0, 0.1, days) + late * (np.arange(days) == WEDNESDAY)
    busy = (hour >= starts[day]) & (hour < starts[day] + 9) & (day % 7 < 5) & ~np.isin(day, idle)
    return 20 + 50 * busy + 1.5 * noise(len(day))


def alerted(values, every, after=7, **settings):
    """The day and the hour of each alert, from the second week on."""
    hours = [at * every / 3600 for at in watch(values, every=every, **settings).alerts]
    return [(int(hour // 24), hour % 24) for hour in hours if hour >= 24 * after]


@cadences
def test_a_start_that_is_twenty_minutes_late_is_forgiven(every):
    assert alerted(office(every, late=0.33), every) == []


@cadences
def test_a_machine_that_fails_to_start_is_missed_within_two_hours(every):
    alerts = alerted(office(every, idle=[WEDNESDAY]), every)
    assert {day for day, _ in alerts} == {WEDNESDAY} and 7.5 < alerts[0][1] < 10 and len(alerts) <= 2


@cadences
def test_a_nightly_job_is_a_habit_and_is_missed(every):
    day, hour = calendar(every)
    values = 5 + 40 * ((hour >= 3) & (hour < 3.5) & (day != WEDNESDAY)) + 0.5 * noise(len(day))
    alerts = alerted(values, every, after=3)
    assert {day for day, _ in alerts} == {WEDNESDAY} and 3 <= alerts[0][1] < 5.5


def test_a_first_morning_is_not_critical_and_a_first_weekend_is_no_news():
    verdict = watch(office(300, days=10), every=300)
    assert list(verdict.alerts.values()) == ["warning"] and next(iter(verdict.alerts)) < 288
    assert watch(office(300, days=10), every=300, learn_for="1d").alerts == {}


def test_a_blatant_fault_on_the_first_day_alerts():
    values = 20 + noise(200)
    values[150] = 60
    assert watch(values).alerts == {150: "warning"}


def test_a_holiday_is_a_day_of_rest_and_teaches_working_days_nothing():
    labour_day = (date(2024, 5, 1) - date(2024, 1, 1)).days
    easter = [labour_day - 33, labour_day - 30]
    values = office(900, idle=[0, *easter, labour_day, labour_day + 6], days=labour_day + 8)
    days = [day for day, _ in alerted(values, 900, holidays="DE")]
    assert set(days) == {labour_day + 6}
    assert easter[0] in [day for day, _ in alerted(values, 900)]
    with pytest.raises(SettingsError, match="ISO code"):
        watch([1.0], holidays="Narnia")


def test_an_outage_is_news_however_often_it_has_happened():
    values, starts = daily(9000), 700 + np.random.default_rng(0).integers(500, 800, 10).cumsum()
    for start in starts:
        values[start : start + 12] = -30 + noise(12)
    assert set(starts) <= watch(values, every=600).alerts.keys()


def test_a_shock_that_comes_many_times_a_day_is_a_habit():
    phase = np.cumsum(np.exp(0.3 * noise(30_000, 0, 0.999))) / 400 % 1
    assert alerted(100 - 60 * phase + 0.2 * noise(30_000, 1), 60) == []


@pytest.mark.parametrize("every", [300, 3600])
def test_a_level_never_seen_is_news_however_slowly_it_is_reached(every):
    count = 5000
    values = daily(count, every=every) + 100 * np.clip((np.arange(count) - 4000) / 600, 0, 1)
    assert 4000 < min(at for at in watch(values, every=every).alerts if at > 500) < 4300


def test_a_dead_probe_stays_flagged_with_one_alert_until_it_is_back():
    values = daily(3000)
    values[1000:2000] = abs(0.01 * noise(1000))
    verdict = watch(values, every=600)
    assert set(range(1000, 2000)) <= set(verdict.flags) and list(verdict.alerts)[-1] == 1000
    (event,) = [event for event in verdict.events if event.severity and event.start_position == 1000]
    assert (event.ended, event.end_position) == ("back", pytest.approx(2000, abs=2))


def test_a_forecast_stops_at_zero():
    hour = np.arange(60 * 24) % 24
    random = np.random.default_rng(0)
    counts = random.poisson(200 * np.exp(-((hour - 12) ** 2) / 14) * np.repeat(random.uniform(0.6, 1.4, 60), 24))
    assert watch(counts, every=3600).rows["expected"].min() == 0


@pytest.mark.parametrize("season", [None, "12M", "1y"])
def test_a_monthly_series_has_its_year(season):
    months = np.arange("2005-01", "2020-01", dtype="datetime64[M]")
    values = 100 + np.arange(180) + np.tile([0, 5, 30, 10, 0, 40, 60, 55, 10, 0, -20, 25], 15) + noise(180)
    values[170] -= 25  # which takes a March to the level of its neighbours
    verdict = watch(values, months.astype("datetime64[s]").astype(int), **({"season": season} if season else {}))
    assert [at for at in verdict.flags if at > 60][:1] == [170]


def test_a_weekly_series_has_its_year():
    values = 50 + 30 * (np.arange(420) % 52.1775 < 4) + noise(420)
    rows = watch(values, MONDAY + 7 * DAY * np.arange(420)).rows[260:]
    assert (rows["value"] - rows["expected"]).abs().mean() < np.abs(np.diff(values[260:])).mean()


def test_twelve_months_are_a_year_and_twelve_minutes_are_not():
    seasons = [load_settings({"season": text}).season.seconds for text in ("12M", "1y", "12m")]
    assert seasons == [pytest.approx(365.2425 * DAY)] * 2 + [720]


def test_a_late_reading_is_set_against_its_own_time():
    values, seconds = office(900, days=20), MONDAY + 900 * np.arange(20 * 96)
    night, noon = 17 * 96 + 8, 17 * 96 + 48
    values[night] = 70
    order = np.r_[np.delete(np.arange(len(values)), [night, noon]), night, noon]
    rows = watch(values[order], seconds[order]).rows.tail(2)
    assert rows.select("status", "outlier", "alert").rows() == [("late", True, None), ("late", False, None)]


def test_a_sensor_that_sends_only_in_office_hours_may_be_silent_on_holidays():
    quarter = np.arange(130 * 96)
    day, is_open = quarter // 96, (quarter % 96 >= 32) & (quarter % 96 < 72)
    closed = [0, 88, 91, 121, 127]  # New Year, Good Friday, Easter Monday, 1 May, and a plain Tuesday
    sent = quarter[is_open & (day % 7 < 5) & ~np.isin(day, closed)]

    def returns(**settings):
        return [
            day[sent[at]] for at in watch(20 + noise(len(sent)), MONDAY + 900 * sent, **settings).alerts if at > 400
        ]

    assert returns(holidays="DE") == [128]
    assert returns() == [92, 122, 128]
