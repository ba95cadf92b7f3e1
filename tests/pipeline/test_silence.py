import math

import polars as pl
import pytest

from streamguard.core.vocabulary import WHOLE_INPUT
from streamguard.pipeline import silence
from streamguard.pipeline.engine import Engine
from tests.detection.sensors import DAY, MONDAY
from tests.monitoring.streams import CALM

SILENCE = 90  # seconds: far longer than any sensor here, at a reading a second, may keep quiet


def gaps(run):
    return [(event.series, event.state, event.severity) for event in run.events if event.kind == "gap"]


def alerts(run):
    return [name for name, state, severity in gaps(run) if state == "open" and severity]


def test_silence_opens_the_event_that_the_detector_later_closes_and_changes_no_row(start):
    run = start()
    run.warm("a", "b")
    run.wait(SILENCE, "b")
    assert gaps(run) == [("a", "open", "warning")]
    run.wait(5, "a", "b")

    rows = pl.concat(run.rows)
    replayed = Engine(run.engine.settings).process(rows.select("timestamp", "series", "value"))
    assert rows.equals(replayed.rows)
    live, later = ([event for event in events if event.kind == "gap"] for events in (run.events, replayed.events))
    assert live[0].id == later[-1].id
    assert [event.as_dict() for event in live[1:]] == [event.as_dict() for event in later]


def test_a_lone_sensor_is_named(start):
    run = start()
    run.warm("a")
    run.wait(SILENCE)
    assert alerts(run) == ["a"]


def test_a_stop_of_the_whole_input_is_one_alert_and_a_staggered_return_is_none(start):
    names = [f"s{i}" for i in range(8)]
    run = start()
    run.warm(*names)
    run.turn(run.calm(["slow"], run.now - 5 * CALM, CALM + 1, step=5))
    run.wait(4 * SILENCE)
    assert alerts(run) == [WHOLE_INPUT]
    scrape = run.scrape()
    assert scrape.series("alert_active") == [WHOLE_INPUT]
    assert not scrape.find("value")

    for count in range(1, len(names) + 1):
        run.wait(1, "slow", *names[:count])
    run.wait(5, "slow", *names)
    assert (WHOLE_INPUT, "closed", "warning") in gaps(run)
    assert {name for name, _, severity in gaps(run) if severity} == {WHOLE_INPUT}
    assert not run.scrape().find("alert_active", kind="gap")


def test_a_sensor_that_does_not_return_with_the_rest_gets_its_own_alert(start):
    run = start()
    run.warm("a", "b", "dead")
    run.wait(SILENCE)
    run.wait(2 * SILENCE, "a", "b")
    assert run.scrape().series("alert_active", kind="gap") == ["dead"]
    assert len({event.id for event in run.events if event.series == "dead" and event.kind == "gap"}) == 1


def test_a_fast_sensor_beside_a_slow_one_is_not_the_whole_input(start):
    run = start()
    run.turn(run.calm(["hourly"], run.now - 3600 * CALM, CALM + 1, step=3600))
    run.warm("fast")
    run.wait(SILENCE)
    assert alerts(run) == ["fast"]


def test_time_spent_behind_is_no_silence(start):
    run = start()
    run.warm("a")
    run.wait(SILENCE, caught_up=False)
    run.wait(3)
    assert gaps(run) == []


def test_readings_that_were_only_held_up_close_the_event_and_teach_patience(start):
    run = start()
    run.warm("a")
    for _ in range(3):
        run.wait(SILENCE)
        run.turn(run.calm(["a"], run.now - SILENCE + 1, SILENCE))
    run.wait(2)
    assert gaps(run) == [("a", "open", "warning"), ("a", "closed", "warning")]


def test_a_fast_sensor_that_is_delivered_every_ten_seconds_is_not_silent(start):
    run = start()
    for _ in range(4):
        run.turn(run.calm(["a"], run.now - 10, 1000, step=0.01))
        run.wait(10)
    assert gaps(run) == []


@pytest.mark.parametrize(("away", "expected"), [(60, ["a"]), (30 * 86_400, [])])
def test_after_a_restart_a_silent_sensor_alerts_unless_it_is_long_retired(start, away, expected):
    first = start()
    first.warm("a")
    second = start(learned=first.engine.export(), now=first.now + away)
    second.wait(SILENCE)
    assert alerts(second) == expected


def test_a_series_that_was_handed_over_is_not_missed(start):
    run = start()
    run.warm("a", "b")
    run.wait(2, "a", "b")
    run.engine.forget(["a"])
    run.wait(SILENCE, "b")
    assert gaps(run) == []


def test_a_worker_that_has_handed_everything_over_has_no_input_to_miss(start):
    run = start()
    run.warm("a", "b")
    run.wait(SILENCE)
    run.engine.forget(["a", "b"])
    run.wait(2)
    assert gaps(run)[-1] == (WHOLE_INPUT, "closed", "warning")


@pytest.mark.parametrize("phases", [("nan", "quiet"), ("quiet", "nan"), ("nan", "quiet", "nan")])
def test_a_sensor_that_sends_only_nan_or_nothing_has_one_gap_until_it_recovers(start, phases):
    run = start()
    run.warm("a", "b")
    for phase in phases:
        run.wait(SILENCE, "b", **({"a": math.nan} if phase == "nan" else {}))
        assert run.scrape().series("alert_active", kind="gap") == ["a"]
    run.wait(130, "a", "b")
    assert len({event.id for event in run.events if event.kind == "gap"}) == 1
    assert gaps(run)[-1][:2] == ("a", "closed")
    assert not run.scrape().find("alert_active", kind="gap")


def test_a_gateway_that_repeats_a_dead_sensors_last_message_does_not_hide_it(start):
    run = start()
    run.warm("a", "b")
    run.wait(1, "b", a=20.5)
    last = (run.now, "a", 20.5)
    for _ in range(SILENCE):
        run.wait(1, "b")
        run.turn([last])
    assert gaps(run) == [("a", "open", "warning")]


def timeless(run, count, every, each=1):
    for _ in range(count):
        run.wait(every)
        run.turn([(None, "a", value) for _, _, value in run.calm(["a"], 0, each)])


@pytest.mark.parametrize(("every", "each"), [(1, 1), (20, 1), (1, 5)])
def test_a_sensor_without_times_is_missed_by_arrival(start, every, each):
    run = start()
    timeless(run, 20, every, each)
    assert gaps(run) == []
    stopped = run.now
    run.wait(20 * every)
    assert gaps(run) == [("a", "open", "warning")]
    timeless(run, 3, every, each)
    opened, closed = run.events
    assert (closed.id, closed.state, closed.points) == (opened.id, "closed", pytest.approx(21 * each, abs=each))
    assert closed.start_time / 1e9 == pytest.approx(stopped + every, abs=1)


def test_a_slow_sensor_without_times_is_not_missed_after_a_restart(start):
    first = start()
    timeless(first, 20, 1)
    second = start(learned=first.engine.export(), now=first.now)
    timeless(second, 1, 0)  # as a broker hands over the last message at once
    timeless(second, 4, 60)
    assert gaps(second) == []


@pytest.mark.parametrize("setting", [{"ignore_series": ["a"]}, {"only_series": ["b"]}])
def test_a_series_that_is_no_longer_watched_leaves_quietly(start, setting):
    first = start()
    first.warm("a", "b")
    first.wait(3, "b", a=500)
    second = start(learned=first.engine.export(), now=first.now, **setting)
    second.wait(SILENCE, "b")
    assert gaps(second) == [] and not second.scrape().find("alert_active", series="a")


def test_a_night_is_no_silence_and_does_not_dull_the_morning(start, monkeypatch):
    monkeypatch.setattr(silence, "_LONGEST_STEP", 600)
    run = start(now=MONDAY + 9 * DAY + 18 * 3600)
    for day in (0, 1, 2, 3, 4, 7, 8, 9):
        run.turn(run.calm(["a"], MONDAY + day * DAY + 8 * 3600, 121, step=300))
    run.events.clear()
    for minutes in range(5, 18 * 60, 5):  # it sends from 8 to 10, and noon comes
        run.now += 300
        run.turn(run.calm(["a"], run.now, 14 * 60 <= minutes <= 16 * 60))
        assert gaps(run) == [] or minutes > 16 * 60
    assert gaps(run) == [("a", "open", "warning")]
