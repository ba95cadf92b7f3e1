"""Backlogs, repeats, and clocks that are wrong."""

import numpy as np
import polars as pl
import pytest

from tests.detection.sensors import DAY, MONDAY, daily, noise, watch

TREATMENTS = ["impute", "linear", "bfill", "ffill", "mean", "cap", "trim"]


def delivered(order, values=None, **settings):
    order = np.asarray(order)
    values = daily(order.max() + 1) if values is None else values
    return watch(values[order], MONDAY + 600 * order, **settings)


def statuses(verdict):
    return verdict.rows["status"].cast(str).replace("warmup", "ok").to_list()


def kinds(verdict):
    return {event.kind for event in verdict.events}


BACKLOG = np.arange(1000, 1200)
BACKLOGS = {
    "in order": BACKLOG,
    "newest first": BACKLOG[::-1],
    "in chunks, newest first": BACKLOG.reshape(4, -1)[::-1].ravel(),
}


@pytest.mark.parametrize("live", [2, 5, 50])
@pytest.mark.parametrize("backlog", BACKLOGS.values(), ids=BACKLOGS)
def test_a_backlog_is_late_and_when_sent_again_a_duplicate(backlog, live):
    verdict = delivered(np.r_[:1000, 1200 : 1200 + live, backlog, backlog, 1200 + live : 1500], treat="impute")
    assert statuses(verdict) == ["ok"] * (1000 + live) + ["late"] * 200 + ["duplicate"] * 200 + ["ok"] * (300 - live)
    assert verdict.alerts == {1000: "warning"} and kinds(verdict) == {"gap"}
    assert not verdict.rows["treated"].any()


@pytest.mark.parametrize("backlog", BACKLOGS.values(), ids=BACKLOGS)
def test_a_backlog_between_single_live_readings_is_one_gap(backlog):
    turns = [np.r_[1200 + turn, chunk] for turn, chunk in enumerate(backlog.reshape(4, -1))]
    verdict = delivered(np.r_[:1000, *turns, 1204:1500])
    assert verdict.alerts == {1000: "warning"} and "duplicate" not in statuses(verdict)


def test_what_a_new_device_had_stored_is_late():
    verdict = delivered(np.r_[1000:1030, :1000, 1030:1500], 20 + noise(1500))
    assert statuses(verdict) == ["ok"] * 30 + ["late"] * 1000 + ["ok"] * 470
    assert not verdict.events


@pytest.mark.parametrize(("sent", "again"), [(2000, 100), (2000, 2000), (30_000, 20_000), (200_000, 200_000)])
def test_readings_that_are_sent_again_are_duplicates(sent, again):
    verdict = delivered(np.r_[:sent, sent - again : sent + 50], 20 + noise(sent + 50))
    assert statuses(verdict) == ["ok"] * sent + ["duplicate"] * again + ["ok"] * 50
    assert max(verdict.alerts, default=0) < sent


@pytest.mark.parametrize(
    ("back", "within"), [(3600, 60), (6 * 3600 + 7, 60), (DAY, 150), (30 * DAY, 8), (MONDAY, 8)], ids=str
)
@pytest.mark.parametrize("seed", range(3))
def test_a_clock_that_is_set_back_is_followed(back, within, seed):
    seconds, values = MONDAY + 60 * np.arange(4000), 20 + noise(4000, seed)
    seconds[3000:] -= back
    values[3200] += 30
    verdict = watch(values, seconds)
    assert set(statuses(verdict)[3000 + within :]) == {"ok"}
    assert list(verdict.alerts) == [3200]
    assert all(event.start_time <= event.end_time for event in verdict.events)


@pytest.mark.parametrize("ahead", [3 * DAY, 3650 * DAY])
@pytest.mark.parametrize(("start", "readings"), [(0, 1), (1, 1), (5, 1), (500, 1), (500, 2), (500, 40)])
def test_a_clock_that_ran_ahead_is_followed_back(ahead, start, readings):
    seconds = MONDAY + 60 * np.arange(800)
    seconds[start : start + readings] += ahead
    verdict = watch(20 + noise(800), seconds)
    assert set(statuses(verdict)[start + readings + 8 :]) == {"ok"}
    assert set(verdict.alerts) <= {start}


def test_corrected_values_do_not_set_the_clock_back():
    values, order = 20 + noise(1000), np.r_[:800, 600:1000]
    verdict = watch(values[order] + 50 * np.isin(np.arange(1200), range(800, 999)), MONDAY + 60 * order)
    assert "ok" not in statuses(verdict)[800:999] and not verdict.events


@pytest.mark.parametrize("treat", TREATMENTS)
@pytest.mark.parametrize("rule", [{"error_code": [-999]}, {"valid_min": 0}])
def test_rules_hold_for_late_and_repeated_readings(treat, rule):
    values = daily(600)
    values[[400, 450]] = -999
    order = np.r_[:400, 401, 400, 402:500, 450, 400, 500:600]
    rows = delivered(order, values, treat=treat, **rule).rows
    broken = rows.filter(value=-999)
    assert broken["status"].to_list() == ["late", "ok", "duplicate", "duplicate"]
    assert broken["outlier"].all() and broken["treated"].all() and set(broken["kind"]) == {"out_of_range"}
    assert rows["clean"].min() > 0


@pytest.mark.parametrize("treat", TREATMENTS)
def test_old_readings_that_are_repeated_after_a_treated_one_keep_their_values(treat):
    values = daily(600)
    values[499] = -999
    rows = delivered(np.r_[:500, 400:499, 500:600], values, treat=treat, error_code=[-999]).rows
    repeats = rows.filter(pl.col("status") == "duplicate")
    assert len(repeats) == 99 and repeats["clean"].to_list() == values[400:499].tolist()


@pytest.mark.parametrize("treat", TREATMENTS)
def test_a_gross_spike_that_comes_late_or_again_is_not_clean_and_wakes_nobody(treat):
    values = daily(1500)
    values[1200] += 500
    verdict = delivered(np.r_[:1200, 1201, 1200, 1202:1300, 1200, 1300:1500], values, treat=treat)
    assert verdict.flags == [1201, 1300] and not verdict.alerts
    assert verdict.rows["treated"].arg_true().to_list() == [1201, 1300] and verdict.rows["clean"].max() < 100
