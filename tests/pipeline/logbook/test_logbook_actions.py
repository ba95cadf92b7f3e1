"""What each action does to alerts, rows and silence."""

import numpy as np
import polars as pl
import pytest

import streamguard
from streamguard.core.events import iso
from streamguard.pipeline.logbook import entries_of
from streamguard.pipeline.state import LocalControlStore
from tests.monitoring.streams import Run

START, DAY = 1_740_960_000, 1440


@pytest.fixture
def run(monkeypatch):
    """Sensors `a` and `b`, which are live. `run.note` makes an entry whose times count in seconds from now."""
    run = Run(monkeypatch, min_silence=5)
    monkeypatch.setattr("time.time_ns", lambda: round(run.now * 1e9))
    run.control = LocalControlStore(run.engine)

    def note(action, series="a", **more):
        record = {key: iso(round((run.now + at) * 1e9)) if key in ("start", "end") else at for key, at in more.items()}
        [entry] = entries_of([{"action": action, "series": series} | record], run.engine.settings, live=True)
        run.control.enter(entry := run.engine.logbook.identified(entry))
        return entry.id

    run.note = note
    run.warm("a", "b")
    run.wait(5, "a", "b")
    yield run
    run.observer.close()


def active(run):
    return [
        event.series
        for event in {event.id: event for event in run.events}.values()
        if event.severity and not event.closed
    ]


def alerts(run):
    return pl.concat(run.rows)["alert"].count() + sum(bool(event.severity) for event in run.events)


def test_a_sensor_that_is_off_for_maintenance_raises_nothing_then_or_on_its_return(run):
    run.note("maintenance", start=2, end=200)
    run.wait(1, "a", "b"), run.wait(3, "b", a=500), run.wait(197, "b"), run.wait(30, "a", "b")
    assert pl.concat(run.rows).filter(series="a", value=500)["status"].to_list() == ["maintenance"] * 3
    assert not alerts(run)


def test_maintenance_ends_an_open_alert_at_once_and_says_so_once(run):
    run.wait(5, "b", a=500)
    run.note("maintenance", start=0, end=100)
    run.turn()
    assert not active(run)
    run.wait(5, "b", a=500)
    assert [event.ended for event in run.events if event.closed and event.severity] == ["maintenance"]


def test_a_sensor_that_stays_off_after_maintenance_is_missed(run):
    run.note("maintenance", start=0, end=100)
    run.wait(100, "b")
    assert not alerts(run)
    run.wait(60, "b")
    assert active(run) == ["a"]


@pytest.mark.parametrize("action", ["retired", "normal", "replaced"])
def test_a_silence_that_is_answered_ends_at_once_and_stays_ended(run, action):
    run.wait(60, "b")
    assert active(run) == ["a"]
    run.note(action)
    run.wait(2, "b")
    assert not active(run)
    run.wait(100, "b")
    assert not active(run)


def test_a_silence_ends_even_if_the_new_sensor_is_heard_at_once(run):
    run.wait(60, "b")
    run.note("replaced")
    run.wait(1, "a", "b")
    assert not active(run)


def test_a_retired_sensor_returns_without_an_alert_and_is_then_watched_again(run):
    run.note("retired", start=1)
    run.wait(100, "b"), run.wait(30, "a", "b")
    assert not alerts(run)
    run.wait(100, "b")
    assert active(run) == ["a"]


def test_an_entry_that_is_withdrawn_before_the_next_reading_brings_its_alert_back(run):
    run.wait(5, "b", a=500)
    entry = run.note("replaced")
    run.turn()
    assert not active(run)
    run.note("withdrawn", entry=entry)
    run.wait(1, "b", a=500)
    assert (active(run), run.rows[-1]["status"].to_list()) == (["a"], ["ok", "ok"])


def test_readings_without_times_are_under_maintenance_by_their_arrival(run, monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: run.now)
    untimed = pl.DataFrame({"timestamp": [None], "series": "c", "value": 1.0}).cast(dict(run.rows[0][:, :3].schema))
    run.engine.process(untimed)
    run.note("maintenance", "c", start=2.5, end=4.5)
    statuses = []
    for _ in range(6):
        run.now += 1
        run.control.follow_clock()
        statuses.append(run.engine.process(untimed).rows["status"][0] == "maintenance")
    assert statuses == [False, False, True, True, False, False]


def freezer(*changes):
    """Six days by the minute. Each change is a first reading, a count and a rise."""
    values = np.random.default_rng(0).normal(-18, 0.1, 6 * DAY)
    for first, count, rise in changes:
        values[first : first + count] += rise
    return pl.DataFrame({"timestamp": START + 60 * np.arange(len(values)), "series": "a", "value": values})


def span(action, first, count):
    return [{"action": action, "series": "a", "start": START + 60 * first, "end": START + 60 * (first + count - 1)}]


def alerted(rows):
    """The days with an alert."""
    return sorted(set((rows["alert"].is_not_null().arg_true() // DAY).to_list()))


@pytest.mark.parametrize("action", ["maintenance", "faulty"])
def test_nothing_is_learned_from_maintenance_or_a_faulty_sensor(action):
    first, logbook = 3 * DAY, span(action, 3 * DAY, 600)
    rows, other = (
        streamguard.detect(freezer((first, 600, rise)), logbook=logbook, treat="impute") for rise in (9, -40)
    )
    assert rows[first + 600 :].equals(other[first + 600 :])
    assert not rows[first + 600 :]["alert"].count()
    during = rows[first : first + 600]
    if action == "faulty":
        assert (during["outlier"] & during["treated"]).all()
        assert during["clean"].drop_nulls().max() < -17
    else:
        assert set(during.select("status", "outlier", "alert", "treated").rows()) == {
            ("maintenance", False, None, False)
        }


@pytest.mark.parametrize("count", [1, 30])
def test_what_was_fine_is_left_alone_and_its_like_is_quiet_but_not_what_is_clearly_larger(count):
    table = freezer((3 * DAY + 100, count, 3), (4 * DAY + 700, count, 3), (5 * DAY + 400, count, 12))
    assert alerted(streamguard.detect(table)) == [3, 4, 5]
    rows = streamguard.detect(table, logbook=span("normal", 3 * DAY + 100, count), treat="impute")
    assert alerted(rows) == [5]
    assert not rows[3 * DAY + 100 :][:count]["treated"].any()
    monitor = streamguard.Monitor()
    monitor.update_many(table[: 4 * DAY])
    [alert] = [event for event in {event.id: event for event in monitor.events()}.values() if event.severity]
    monitor.note("normal", "a", alert.start, alert.end)
    assert alerted(monitor.update_many(table[4 * DAY :])) == [1]


@pytest.mark.parametrize("is_told_at_once", [False, True])
def test_a_freeze_that_was_fine_silences_its_like_but_not_one_that_is_far_longer(is_told_at_once):
    table, first = freezer(), 3 * DAY + 100
    values = table["value"].to_numpy(writable=True)
    for start, count in ((first, 40), (4 * DAY + 700, 60), (5 * DAY + 400, 200)):
        values[start : start + count] = values[start]
    values[first + 200] = -9999  # another fault, before the first is answered
    table = table.with_columns(value=values)
    assert alerted(streamguard.detect(table)) == [3, 4, 5]
    assert alerted(streamguard.detect(table, logbook=span("normal", first, 40))) == [3, 5]
    monitor, told = streamguard.Monitor(), first + (10 if is_told_at_once else 500)
    monitor.update_many(table[:told])
    monitor.note("normal", "a", START + 60 * first, START + 60 * (first + 9))
    [again] = (
        monitor.update_many(table[told:])
        .select(pl.arg_where(pl.col("alert").is_not_null() & (pl.col("kind") == "stuck")))
        .to_series()
        + told
    )
    assert again - (5 * DAY + 400) == pytest.approx(2 * 40, abs=2)


def test_values_that_only_looked_like_error_codes_wake_nobody_again_and_hide_no_other():
    places, codes = (
        [2 * DAY, 3 * DAY, 4 * DAY, 4 * DAY + 500, 5 * DAY, 5 * DAY + 1],
        [999, -9999, 999, -9999, -9999, 6999],
    )
    table = freezer().with_columns(value=freezer()["value"].scatter(places, codes))
    monitor = streamguard.Monitor()
    assert alerted(monitor.update_many(table[: 4 * DAY])) == [2, 3]
    monitor.note("normal", "a", START + 60 * 2 * DAY, START + 60 * 3 * DAY)
    assert monitor.update_many(table[4 * DAY :]).drop_nulls("alert")["value"].to_list() == [6999]
