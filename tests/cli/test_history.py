import json
from pathlib import Path
from threading import Event

import polars as pl
import pytest

from streamguard.core.settings.loading import load_settings
from streamguard.core.vitals import Vitals
from streamguard.formats.frames import read_frame
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.state import History


@pytest.fixture
def halves(readings, tmp_path):
    """The spike at point 500 of series a is in the history."""
    readings[:1100].write_csv(tmp_path / "past.csv")
    readings[1100:].write_ndjson(tmp_path / "live.jsonl")
    return readings


def events():
    return [json.loads(line) for line in Path("events.jsonl").read_text().splitlines()]


def test_live_rows_are_those_of_an_uncut_run(cli, halves):
    done = cli("run", "--history", "past.csv", "--valid-max", 100, "--events", "events.jsonl", stdin="live.jsonl")
    assert done.rows == cli("replay", "in.csv", "--valid-max", 100).rows[1100:]
    assert "Learned 1,100 readings of 2 series" in done.err
    assert [event for event in events() if event["end"] < done.rows[0]["timestamp"]] == []


def test_it_is_learned_once_and_from_several_files(cli, halves):
    halves[:600].write_parquet("one.parquet")
    halves[600:1100].write_csv("two.csv")
    halves[1100:1150].write_ndjson("first.jsonl")
    halves[1150:].write_ndjson("second.jsonl")
    words = "run", "--history", "two.csv", "--history", "one.parquet", "--state", "kept", "--format", "json"
    rows = cli(*words, stdin="first.jsonl").rows + cli(*words, stdin="second.jsonl").rows
    assert rows == cli("replay", "in.csv").rows[1100:]


def test_no_row_of_the_history_waits_for_the_live_run(cli, halves):
    halves[:1002].write_csv("past.csv")  # it ends on the spike, which a linear treatment holds back
    halves[1002:].write_ndjson("live.jsonl")
    done = cli("run", "--history", "past.csv", "--treat", "linear", "--valid-max", 100, stdin="live.jsonl")
    assert sorted(row["value"] for row in done.rows) == sorted(halves["value"][1002:])


@pytest.mark.parametrize("goes_on", [False, True])
def test_an_incident_at_the_end_is_news_only_if_it_goes_on(cli, halves, goes_on):
    broken = pl.int_range(pl.len()).is_between(1090, 1110 if goes_on else 1099) & (pl.col("series") == "b")
    table = halves.with_columns(value=pl.when(broken).then(-999).otherwise("value"))
    table[:1100].write_csv("past.csv")
    table[1100:].write_ndjson("live.jsonl")
    words = "run", "--history", "past.csv", "--state", "kept", "--error-code=-999", "--events", "events.jsonl"
    assert cli(*words).status == 0
    assert events() == []
    cli(*words, stdin="live.jsonl")
    assert any(event["kind"] == "out_of_range" for event in events()) == goes_on


@pytest.mark.parametrize("goes_on", [False, True])
def test_what_watches_a_run_hears_of_that_incident_only_if_it_goes_on(halves, tmp_path, goes_on):
    """The page, the metrics and the notifier ask the engine for open events, and then await their closing records."""
    broken = pl.int_range(pl.len()).is_between(1090, 1110 if goes_on else 1099) & (pl.col("series") == "b")
    table = halves.with_columns(value=pl.when(broken).then(-999).otherwise("value"))
    table[:1100].write_csv(tmp_path / "past.csv")
    engine = Engine(load_settings({"history": tmp_path / "past.csv", "error_code": -999}))
    history = History(engine, Event(), Vitals(), {})
    history.learn()
    assert engine.open_events("ab") == []
    records = []
    for rows in table[1100:1106].iter_slices(2):
        batch = read_frame(rows, engine.settings)
        records += history.news(batch, engine.process(batch.readings)).events
    told = [("out_of_range", False)] if goes_on else []
    assert [(event.kind, event.closed) for event in records] == told
    assert [(event.kind, event.closed) for event in engine.open_events("ab")] == told


def test_the_time_since_the_export_is_no_gap_but_a_later_one_is(cli, halves):
    days = pl.int_range(pl.len()) // 50 + 1
    halves[1100:].with_columns(pl.col("timestamp") + 86_400 * days).write_ndjson("live.jsonl")
    rows = cli("run", "--history", "past.csv", stdin="live.jsonl").rows
    assert [place for place, row in enumerate(rows) if row["kind"] == "gap"] == [50, 51]


def test_other_names_are_pointed_out(cli, halves):
    halves[1100:].with_columns(series="plant/" + pl.col("series")).write_ndjson("live.jsonl")
    assert (
        "names such as 'a', and the source has 'plant/a'" in cli("run", "--history", "past.csv", stdin="live.jsonl").err
    )


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [("absent.csv", 1, "absent.csv"), ("empty.csv", 1, "no readings"), ("past.csv -o past.csv", 2, "both an input")],
)
def test_a_wrong_history_stops_the_run(cli, halves, words, status, cause):
    Path("empty.csv").touch()
    done = cli("run", "--history", *words.split(), stdin="live.jsonl")
    assert (done.status, done.out) == (status, "")
    assert cause in done.err


def test_a_history_that_is_cut_short_is_not_kept(halves, tmp_path):
    engine, stop = Engine(load_settings({"history": tmp_path / "past.csv"})), Event()
    engine.series.on_add.append(lambda *_: stop.set())
    assert History(engine, stop, Vitals(), {}).learn() == []
    assert not engine.series.slots
