"""What is new in a file, and what becomes of earlier output."""

import json
import signal
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from streamguard.core.settings import Settings
from streamguard.formats.history import coverage
from streamguard.formats.history.coverage import Coverage
from streamguard.formats.topics import TopicDecoder
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.state import StateFolder
from tests.cli.test_as_a_process import DEADLINE, until

START = 1_700_000_040
READERS = {"csv": pl.read_csv, "jsonl": partial(pl.read_ndjson, infer_schema_length=None), "parquet": pl.read_parquet}


@pytest.fixture
def export(cli):
    """Replays (minute, series, value) under one state, and returns the values of the rows."""

    def replay(readings):
        lines = [f"{START + 60 * minute},{name},{'' if value is None else value}\n" for minute, name, value in readings]
        Path("in.csv").write_text("timestamp,series,value\n" + "".join(lines))
        result = cli("replay", "in.csv", "--state", "state")
        assert result.status == 0
        return [row["value"] for row in result.rows]

    return replay


def by_series(minutes):
    return [(minute, name, 10_000 * place + minute) for place, name in enumerate("abc") for minute in minutes]


def values(readings):
    return [value for *_, value in readings]


def test_a_longer_export_that_is_sorted_by_series_gives_each_new_reading_once(export):
    export(by_series(range(1200)))
    assert export(by_series(range(1300))) == values(by_series(range(1200, 1300)))
    assert export(by_series(range(700, 1400))) == values(by_series(range(1300, 1400)))
    assert export(by_series(range(1400))[::-1]) == []


def test_so_it_does_after_a_release_that_counted_records(export):
    export(by_series(range(1200)))
    with StateFolder("state") as folder:
        folder.restore(engine := Engine(Settings()))
        folder.save(engine, {"marks": [mark[:4] for mark in folder.notes()["marks"]]})
    assert export(by_series(range(1300))) == values(by_series(range(1200, 1300)))
    assert export(by_series(range(500, 1300))) == []


def test_readings_that_an_earlier_export_lacked_are_new(export):
    export([(minute, "a", None if minute == 30 else minute) for minute in range(10, 50) if minute != 20])
    assert export([(minute, "a", minute) for minute in range(8, 51)]) == [8, 9, 20, 30, 50]


def test_a_figure_that_was_revised_is_not_learned_again(export):
    export([(0, "a", 1), (1, "a", 2)])
    assert export([(0, "a", 1), (1, "a", 2.5), (2, "a", 3)]) == [3]


def test_readings_that_share_a_time_are_counted(export):
    readings = [(place // 4, "a", place) for place in range(20)]
    export(readings[:6])
    assert export(readings[:10]) == [6, 7, 8, 9]
    assert export(readings[10:]) == list(range(10, 20))
    assert export(readings) == []


def test_a_log_goes_on_after_its_clock_was_set_back(export):
    log = [(minute, "a", place) for place, minute in enumerate([*range(50), *range(20, 60)])]
    export(log[:50])
    assert export(log[:70]) == list(range(50, 70))
    assert export(log) == list(range(70, 90))


def test_coverage_that_is_out_of_room_keeps_the_latest_times_and_the_longest_holes(monkeypatch):
    monkeypatch.setattr(coverage, "_MOST_SPANS", 40)
    covered = Coverage()

    def take(times):
        return covered.take(pl.Series(["a"] * len(times)), 1000 * times, np.ones(len(times)))

    lacking = [*range(300, 320), 995]
    for part in np.array_split(np.delete(np.arange(1000), lacking), 20):
        assert take(part).all()
    covered = Coverage(json.loads(json.dumps(covered.saved())))
    assert np.flatnonzero(take(np.arange(1001))).tolist() == [*lacking, 1000]


def test_hourly_files_of_local_times_keep_their_pass_however_often_they_are_given(cli):
    names, seen = [], []
    for number, hour in enumerate([1, 2, 2, 3]):
        lines = [f"2024-10-27 0{hour}:{minute}0,{6 * number + minute}\n" for minute in range(6)]
        names.append(Path(f"{number}.csv"))
        for count in (2, 6):
            names[-1].write_text("time,heat\n" + "".join(lines[:count]))
            seen += cli("replay", *names, "--state", "state", "--timezone", "Europe/Berlin").rows
    assert seen == cli("replay", *names, "--timezone", "Europe/Berlin").rows
    assert pl.Series([row["timestamp"] for row in seen]).str.to_datetime(time_zone="UTC").diff()[1:].n_unique() == 1


@pytest.mark.parametrize("form", READERS)
@pytest.mark.parametrize("emit", ["all", "table"])
def test_the_outputs_of_a_state_grow(cli, readings, form, emit):
    Path(f"rows.{form}").write_text("from before the state")
    for count in (1100, 1100, 1200, 0):
        Path("in.csv").write_text(readings.head(count).write_csv() if count else "")
        options = "--emit", emit, "--events", f"events.{form}"
        assert cli("replay", "in.csv", "--state", "state", "-o", f"rows.{form}", *options).status == 0
    assert READERS[form](f"rows.{form}")["value"].cast(float).equals(readings["value"])
    assert READERS[form](f"events.{form}").filter(series="a", state="closed", kind="additive").height == 1


def test_what_a_stopped_replay_wrote_is_kept_beside_what_the_next_writes(cli, spawn, readings):
    Path("rows.csv").write_text("from before the state")
    readings.head(600).write_csv("first.csv")
    readings.tail(600).write_csv("second.csv")
    words = "replay", "first.csv", "second.csv", "--state", "state", "-o", "rows.csv"
    process = spawn(*words, "--speed", "60")
    until(lambda: any(path.stat().st_size > 200 for path in Path().glob(".rows*")))
    process.send_signal(signal.SIGHUP)
    assert process.wait(DEADLINE) == 0
    assert cli(*words).status == 0
    assert [len(pl.read_csv(name)) for name in ("rows.partial.csv", "rows.csv")] == [600, 600]


def test_the_next_run_removes_the_draft_of_a_killed_replay_and_not_of_a_live_one(cli, spawn, readings):
    process = spawn("replay", "in.csv", "-o", "rows.csv", "--speed", "1")
    until(lambda: any(path.stat().st_size for path in Path().glob(".rows*")))
    cli("replay", "in.csv", "-o", "rows.csv")
    assert len(list(Path().glob(".*"))) == 1
    process.kill()
    process.wait()
    Path(".rows.csv.0123abcd.tmp").touch()
    cli("replay", "in.csv", "-o", "rows.csv")
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_events_and_rejects_take_the_format_of_their_path(cli, readings, form):
    timeless = readings.filter(series="a").with_columns(timestamp=None, series=pl.lit("c"))
    Path("in.jsonl").write_text(readings.write_ndjson() + timeless.write_ndjson() + "{broken\n")
    for each in (form, "jsonl"):
        cli("replay", "in.jsonl", "-o", "rows.csv", "--events", f"events.{each}", "--rejects", f"rejects.{each}")
    for name in ("events", "rejects"):
        table, lines = (
            READERS[form](f"{name}.{form}"),
            list(map(json.loads, Path(f"{name}.jsonl").read_text().splitlines())),
        )
        assert table.columns == list(lines[0]) and table["reason"].to_list() == [line["reason"] for line in lines]
    Path("in.csv").write_text(readings.head(5).write_csv())
    cli("replay", "in.csv", "-o", "rows.csv", "--events", f"none.{form}")
    assert READERS[form](f"none.{form}").columns == READERS[form](f"events.{form}").columns


def test_messages_go_on_in_the_second_pass_of_the_hour_after_a_restart():
    engine, times = Engine(settings := Settings(timezone="Europe/Berlin")), []
    for minutes in ([30, 40, 50], [0, 10], [20]):
        payloads = [f'{{"time": "2024-10-27 02:{minute:02}", "heat": {minute}}}'.encode() for minute in minutes]
        batch = TopicDecoder(settings, engine.known_series.copy()).decode(["oven"] * len(minutes), payloads)
        times += engine.process(batch.readings).rows["timestamp"].dt.to_string("%R").to_list()
    assert times == ["00:30", "00:40", "00:50", "01:00", "01:10", "01:20"]
