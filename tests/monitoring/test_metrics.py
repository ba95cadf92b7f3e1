import math
import socket
import time

import polars as pl
import pytest

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.records import Reject
from streamguard.core.settings.loading import load_settings
from tests.monitoring.streams import CALM, get

# Limits make an event that is open for exactly as long as the test likes.
LIMITS = {"valid_max": 100}
BROKEN = 500.0


def test_counters_and_gauges_agree_with_the_rows_and_events(start):
    run = start(treat="impute")
    run.warm("a", "b")
    run.wait(1, "b", a=BROKEN)
    run.wait(1, "b", a=None)
    run.wait(60, "a", "b")
    run.turn(rejects=[Reject("stdin", line, "malformed", "", b"{") for line in (1, 2)])

    rows, scrape = pl.concat(run.rows), run.scrape()
    assert scrape.value("measurements_total") == len(rows)
    assert scrape.value("outliers_total") == rows["outlier"].sum() > 0
    assert scrape.value("treated_total") == rows["treated"].sum() > 0
    assert scrape.value("rows_total", status="missing") == 1
    assert scrape.value("rejected_total", reason="malformed") == 2
    assert scrape.value("series") == 2
    assert sum(sample.value for sample in scrape.find("alerts_total")) == rows["alert"].count() > 0
    assert scrape.value("events_total", kind="additive") == sum(e.closed and e.kind == "additive" for e in run.events)
    for name in "ab":
        last = rows.filter(series=name).row(-1, named=True)
        for column in ("value", "expected", "lower", "upper", "score"):
            assert scrape.value(column, series=name) == last[column]
        assert scrape.value("last_seen_timestamp_seconds", series=name) == run.now


def test_a_late_reading_does_not_replace_the_latest_and_a_missing_one_has_no_value(start):
    run = start()
    run.warm("a")
    run.wait(1, a=20.25)
    run.turn([(run.now - 50.5, "a", 19.75)])
    assert run.scrape().value("value") == 20.25
    run.wait(1, a=math.nan)
    assert not run.scrape().find("value")


def test_a_spike_between_two_scrapes_shows_and_then_clears(start):
    run = start()
    run.warm("a")
    run.wait(1, a=BROKEN)
    run.wait(100, "a")
    scrape = run.scrape()
    assert scrape.series("alert_active", kind="additive") == scrape.series("event_active") == ["a"]
    assert scrape.value("outlier_value") == BROKEN
    run.wait(25, "a")
    scrape = run.scrape()
    assert not scrape.find("alert_active") + scrape.find("event_active") + scrape.find("outlier_value")


def test_a_long_incident_shows_while_it_lasts_and_clears_as_it_ends(start):
    run = start(alert_hold="5s", **LIMITS)
    run.warm("a")
    run.wait(8, a=BROKEN)
    assert run.scrape().series("alert_active") == ["a"]
    while not run.events[-1].closed:
        run.wait(1, "a")
    assert not run.scrape().find("alert_active")


def test_silence_replaces_an_active_alert_and_the_sensor_is_retired_in_the_end(start):
    run = start(retire_after="200s", **LIMITS)
    run.warm("a", "b")
    run.wait(2, "b", a=BROKEN)
    assert run.scrape().series("alert_active") == ["a"]
    run.wait(90, "b")
    scrape = run.scrape()
    assert [sample.labels["kind"] for sample in scrape.find("alert_active", series="a")] == ["gap"]
    assert scrape.series("value") == scrape.series("score") == ["b"]
    assert scrape.value("last_seen_timestamp_seconds", series="a") == run.now - 90
    run.wait(210, "b")
    assert not [sample for sample in run.scrape().samples if sample.labels.get("series") == "a"]
    run.wait(2, "a", "b")
    assert run.scrape().series("value") == ["a", "b"]


def test_the_cap_on_gauges_is_counted_and_hides_no_alert(start):
    run = start(metrics_max_series=2)
    run.warm("a", "b", "c", "d", "e")
    run.wait(1, e=BROKEN)
    scrape = run.scrape()
    assert scrape.series("value") == ["a", "b"]
    assert (scrape.value("exported_series"), scrape.value("overflow_series")) == (2, 3)
    assert scrape.series("alert_active") == ["e"]


def test_one_off_names_give_way_to_steady_series(start):
    run = start(metrics_max_series=2)
    for second in range(70):
        run.turn([(run.now, f"once{second}-{i}", 1.0) for i in range(3)])
        run.wait(1, "a", "b")
    assert run.scrape().series("value") == ["a", "b"]


def test_a_rule_chooses_the_series_that_get_gauges(start):
    run = start(series=[{"match": "debug*", "gauges": False}])
    run.warm("debug1", "a")
    run.wait(1, debug1=BROKEN)
    scrape = run.scrape()
    assert (scrape.series("value"), scrape.series("alert_active")) == (["a"], ["debug1"])
    assert scrape.value("overflow_series") == 0


def test_a_series_that_was_handed_over_leaves_nothing_behind(start):
    run = start(metrics_max_series=1, **LIMITS)
    run.warm("a", "b")
    run.wait(1, a=BROKEN, b=BROKEN)
    run.engine.forget(["a", "b"])
    run.wait(1, "c")
    scrape = run.scrape()
    assert {sample.labels["series"] for sample in scrape.samples if "series" in sample.labels} == {"c"}
    assert scrape.value("overflow_series") == 0


def test_a_series_that_is_restored_over_itself_is_exported_once(start):
    run = start()
    run.warm("a")
    run.engine.restore(run.engine.export())
    run.wait(1, "a")
    assert run.scrape().series("value") == ["a"]


def test_evictions_are_counted_and_take_their_gauges_along(start):
    run = start(max_series=10)
    for second in range(20):
        run.wait(1, "steady", *(f"once{second}-{i}" for i in range(3)))
    scrape = run.scrape()
    assert scrape.value("evicted_series_total") == 61 - len(run.engine.series) > 0
    assert set(scrape.series("value")) <= set(run.engine.series.slots)
    assert "steady" in scrape.series("value")


def test_a_backlog_pages_nobody_but_what_is_still_open_at_its_end_does(start):
    run = start(**LIMITS)
    past = run.now - 86_400
    run.turn([*run.calm("abc", past, CALM), (past + CALM, "a", BROKEN), (past + CALM, "b", BROKEN)], caught_up=False)
    assert not run.scrape().find("alert_active")
    run.turn([(past + CALM, "c", BROKEN), *run.calm("ac", past + CALM + 1, 60)], caught_up=True)
    scrape = run.scrape()
    assert scrape.series("alert_active") == ["b"]
    assert sum(sample.value for sample in scrape.find("alerts_total")) == 3


def test_a_run_that_never_quite_catches_up_still_shows_what_is_recent(start):
    run = start()
    run.turn(run.calm("a", run.now - CALM + 1, CALM), caught_up=False)
    run.wait(1, a=BROKEN, caught_up=False)
    run.wait(30, "a", caught_up=False)
    scrape = run.scrape()
    assert scrape.series("alert_active") == ["a"]
    assert scrape.value("backlog_seconds") == 31


def test_a_spike_in_a_burst_shows_even_if_the_sensors_clock_is_wrong(start):
    run = start()
    past = run.now - 86_400
    run.turn(run.calm("a", past, CALM))
    run.turn([(past + CALM, "a", BROKEN), *run.calm("a", past + CALM + 1, 60)], caught_up=False)
    run.wait(1)
    assert run.scrape().series("alert_active") == ["a"]


def test_an_open_incident_is_active_again_after_a_restart_without_counting_twice(start):
    first = start(**LIMITS)
    first.warm("a")
    first.wait(2, a=BROKEN)
    second = start(learned=first.engine.export(), now=first.now, **LIMITS)
    second.wait(1)
    assert second.scrape().series("alert_active") == ["a"]
    second.wait(60, "a")
    assert sum(sample.value for sample in second.scrape().find("alerts_total")) == 0


def test_a_restart_does_not_bring_a_retired_series_back_but_its_next_reading_does(start):
    first = start(**LIMITS)
    first.warm("a")
    first.wait(2, a=BROKEN)
    second = start(learned=first.engine.export(), now=first.now + 30 * 86_400, **LIMITS)
    second.wait(2)
    assert not second.scrape().find("alert_active")
    second.turn([(first.now + 1, "a", BROKEN)])
    second.wait(2)
    assert second.scrape().series("alert_active") == ["a"]


def test_vitals_are_exported(start):
    run = start()
    run.vitals.lag = {("sensors", 3): 70}
    run.vitals.rebalances, run.vitals.offset_resets = 2, 1
    run.vitals.commits.succeeded(0.25)
    run.vitals.snapshots.failed()
    run.vitals.report_figures = {"outlier_share": 0.5, "error_change": math.nan}
    scrape = run.scrape()
    assert scrape.value("consumer_lag", topic="sensors", partition="3") == 70
    assert (scrape.value("rebalances_total"), scrape.value("offset_resets_total")) == (2, 1)
    assert (scrape.value("commits_total", outcome="success"), scrape.value("commit_seconds_total")) == (1, 0.25)
    assert scrape.value("last_commit_timestamp_seconds") == run.now
    assert (scrape.value("snapshots_total", outcome="failure"), scrape.value("snapshot_failing")) == (1, 1)
    assert scrape.value("report_figure") == 0.5


def test_readiness_waits_for_the_loop_and_for_state(start):
    run = start()
    assert get(f"{run.observer.url}/readyz") == (503, "starting\n")
    run.turn()
    assert get(f"{run.observer.url}/readyz") == (200, "ok\n")
    run.vitals.restoring = True
    assert get(f"{run.observer.url}/readyz") == (503, "restoring state\n")
    assert get(f"{run.observer.url}/elsewhere")[0] == 404


@pytest.mark.parametrize(
    ("vitals", "names", "status"),
    [
        ({}, "", 200),
        ({"lag": {("t", 0): 5}}, "a", 200),
        ({"lag": {("t", 0): 5}}, "", 503),
        ({"connected": False}, "", 503),
        ({"restoring": True}, "", 503),
    ],
)
def test_health_is_progress_and_not_just_a_loop_that_turns(start, vitals, names, status):
    run = start()
    vars(run.vitals).update(vitals, last_progress=time.monotonic() - 1000)
    assert get(f"{run.observer.url}/healthz")[0] == 503
    run.wait(1, *names, caught_up=False)
    assert get(f"{run.observer.url}/healthz")[0] == status
    assert run.scrape().value("healthy") == (status == 200)


def test_a_client_that_stalls_holds_up_neither_the_stream_nor_other_scrapes(start):
    run = start()
    with socket.create_connection(("127.0.0.1", int(run.observer.url.rpartition(":")[2]))) as stalled:
        stalled.sendall(b"GET /metr")
        run.wait(3, "a")
        assert run.scrape().value("measurements_total") == 3


def test_a_port_in_use_is_named(start):
    address = start().observer.url.removeprefix("http://")
    with pytest.raises(StreamguardError, match=f"{address}: Address already in use"):
        start(metrics=address)


@pytest.mark.parametrize(
    ("text", "expected"),
    [(9464, "127.0.0.1:9464"), (":80", "127.0.0.1:80"), ("0.0.0.0:1", "0.0.0.0:1"), ("[::1]:9464", "[::1]:9464")],
)
def test_addresses(text, expected):
    assert str(load_settings({"metrics": text}, environ={}).metrics) == expected


@pytest.mark.parametrize("text", ["localhost", "70000", "-1", "http://localhost:9464"])
def test_bad_addresses(text):
    with pytest.raises(SettingsError, match="expected a port"):
        load_settings({"metrics": text}, environ={})
