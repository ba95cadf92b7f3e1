import json
import os
import threading
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from streamguard.core.records import ROWS

SPIKE = "2023-11-15T06:34:00Z"


def records(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_replay_writes_a_row_for_each_reading_and_the_events(cli, readings):
    done = cli("replay", "in.csv", "--events", "events.jsonl")
    assert done.status == 0
    assert list(done.rows[0]) == ROWS.names()
    assert [(row["series"], row["value"]) for row in done.rows] == readings.select("series", "value").rows()
    assert (done.rows[1000]["timestamp"], done.rows[1000]["outlier"]) == (SPIKE, True)
    last = [event for event in records("events.jsonl") if event["start"] == SPIKE][-1]
    assert (last["series"], last["kind"], last["state"]) == ("a", "additive", "closed")
    outliers = sum(row["outlier"] for row in done.rows)
    assert "1,200 readings of 2 series" in done.err
    assert f": {outliers} outlier" in done.err
    assert f" {len({event['id'] for event in records('events.jsonl')})} event" in done.err


@pytest.mark.parametrize("seed", range(4))
def test_run_agrees_with_replay_however_the_bytes_arrive(cli, seed):
    random = np.random.default_rng(seed)
    size = 6000
    values = random.standard_t(3, size).round(2) + 30 * (random.random(size) < 0.005) + 20 * (np.arange(size) > 4000)
    values[random.random(size) < 0.01] = np.nan
    times = 1_700_000_000_000 + np.cumsum(random.choice([0, 250, 1000, 1000, 60_000], size))
    table = pl.DataFrame({"timestamp": times, "series": random.choice(["a", "é,b", "c"], size), "value": values})
    data = (table.fill_nan(None).write_csv() if seed % 2 else table.write_ndjson()).encode()
    Path("in").write_bytes(data)
    os.mkfifo("pipe")

    def trickle():
        with Path("pipe").open("wb", buffering=0) as pipe:
            for piece in np.split(np.frombuffer(data, np.uint8), np.sort(random.integers(len(data), size=30))):
                pipe.write(piece)
                time.sleep(0.004)

    threading.Thread(target=trickle, daemon=True).start()
    live = cli("run", "--treat", "impute", "--events", "live.jsonl", stdin="pipe")
    replayed = cli("replay", "in", "--treat", "impute", "--events", "replayed.jsonl")
    assert len(live.rows) > 0.99 * size
    assert live.out == replayed.out
    assert records("live.jsonl") == records("replayed.jsonl") != []


def test_flagged_rows_are_a_selection_of_all_rows(cli, readings):
    everything = cli("replay", "in.csv").rows
    flagged = cli("replay", "in.csv", "--emit", "flagged").rows
    assert flagged == [row for row in everything if row["outlier"] or row["alert"]]
    assert everything[1000] in flagged


def test_a_clean_stream_has_the_plain_form(cli, readings):
    rows = cli("run", "--treat", "impute", "--emit", "clean", stdin="in.jsonl").rows
    assert len(rows) == 1200
    assert rows[1000] == {"timestamp": SPIKE, "series": "a", "value": pytest.approx(20, abs=3)}
    assert rows[1001]["value"] == readings["value"][1001]


def test_a_clean_stream_leaves_trimmed_readings_out(cli, readings):
    rows = cli("replay", "in.csv", "--treat", "trim", "--emit", "clean").rows
    assert [row["series"] for row in rows if row["timestamp"] == SPIKE] == ["b"]


def test_the_table_comes_back_with_flags(cli, readings):
    readings.pivot("series", index="timestamp", values="value").write_csv("wide.csv")
    assert cli("replay", "wide.csv", "--emit", "table", "-o", "out.csv").status == 0
    assert pl.read_csv("out.csv").select("timestamp", "a", "b").equals(pl.read_csv("wide.csv"))
    assert pl.read_csv("out.csv").width > 3


def test_hindsight_gives_each_row_once(cli, readings):
    done = cli("replay", "in.csv", "--treat", "impute", "--hindsight")
    assert (len(done.rows), done.rows[1000]["treated"]) == (1200, True)
    assert done.err.count("in.csv") <= 1


def test_readings_without_a_time_show_their_arrival_in_run_only(cli):
    Path("bare").write_text("1.5\n2.5\n")
    assert [row["timestamp"] for row in cli("replay", "bare").rows] == [None, None]
    before = time.time() - 1
    arrivals = [datetime.fromisoformat(row["timestamp"]).timestamp() for row in cli("run", stdin="bare").rows]
    assert before <= arrivals[0] <= arrivals[1] <= time.time()


def test_events_of_series_with_and_without_times_share_a_file(cli, readings):
    lines = [json.dumps(row) for row in readings.to_dicts()]
    lines += [json.dumps({"series": "c", "value": value}) for value in readings["value"][::2]]
    Path("mixed.jsonl").write_text("\n".join(lines))
    cli("replay", "mixed.jsonl", "--events", "events.jsonl")
    assert {("a", SPIKE), ("c", 500)} <= {(event["series"], event["start"]) for event in records("events.jsonl")}


def test_bad_lines_are_kept_and_good_ones_judged(cli, readings):
    lines = Path("in.jsonl").read_bytes().splitlines()
    Path("bad.jsonl").write_bytes(b"\n".join([*lines[:5], b'{"timestamp": 17, "ser\xff', *lines[5:]]))
    done = cli("run", "--rejects", "rejects.jsonl", stdin="bad.jsonl")
    assert done.out == cli("run", stdin="in.jsonl").out
    (reject,) = records("rejects.jsonl")
    assert (reject["source"], reject["position"], reject["raw"]) == ("stdin", 6, '{"timestamp": 17, "ser\\xff')
    assert f"1 reject (1 {reject['reason']})" in done.err


def test_without_a_sink_the_first_few_rejects_are_told(cli, readings):
    Path("bad.jsonl").write_text(Path("in.jsonl").read_text() + "{oops\n" * 50)
    done = cli("replay", "bad.jsonl")
    assert done.status == 0
    assert done.err.count("Rejected bad.jsonl:") == 5
    assert "bad.jsonl:1201 " in done.err
    assert "50 rejects" in done.err


def test_input_of_which_nothing_can_be_read_fails_and_leaves_the_output(cli):
    Path("junk.jsonl").write_text("{oops\n" * 3)
    Path("out.csv").write_text("earlier")
    assert cli("replay", "junk.jsonl", "-o", "out.csv", "--rejects", "rejects.jsonl").status == 1
    assert Path("out.csv").read_text() == "earlier"
    assert len(records("rejects.jsonl")) == 3
    assert cli("run", stdin="junk.jsonl").status == 1


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_run_appends_and_replay_replaces(cli, readings, name):
    def values():
        if name == "out.jsonl":
            return [row["value"] for row in records(name)]
        return (pl.read_csv if name == "out.csv" else pl.read_parquet)(name, columns=["value"])["value"].to_list()

    for _ in range(2):
        assert cli("run", "-o", name, stdin="in.csv").status == 0
    assert values() == 2 * readings["value"].to_list()
    assert cli("replay", "in.csv", "-o", name).status == 0
    assert values() == readings["value"].to_list()
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "in.jsonl", name]


def test_named_outputs_exist_though_empty(cli):
    assert cli("run", "-o", "out.csv", "--events", "events.jsonl", "--rejects", "rejects.jsonl").status == 0
    assert Path("out.csv").read_text() == ",".join(ROWS.names()) + "\n"
    assert Path("events.jsonl").read_text() == Path("rejects.jsonl").read_text() == ""


def test_events_may_take_standard_output_in_place_of_rows(cli, readings):
    assert {"reason" in record for record in cli("replay", "in.csv", "--events", "-").rows} == {True}


@pytest.mark.parametrize("command", ["run", "replay"])
def test_state_carries_a_stream_across_a_cut(cli, readings, command):
    def call(name, *options):
        return cli("run", *options, stdin=name) if command == "run" else cli("replay", name, *options)

    readings[:901].write_csv("first.csv")
    readings[901:].write_csv("second.csv")
    assert call("first.csv", "--state", "kept").out + call("second.csv", "--state", "kept").out == call("in.csv").out


def test_a_file_given_again_is_not_learned_twice(cli, readings):
    assert len(cli("replay", "in.csv", "--state", "kept").rows) == 1200
    again = cli("replay", "in.csv", "--state", "kept")
    assert (again.status, again.rows) == (0, [])


@pytest.mark.parametrize("command", [["run"], ["replay", "in.csv"]])
def test_a_full_disk_is_told_and_leaves_the_state_as_it_was(cli, readings, command):
    readings[:10].write_csv("start.csv")
    cli("run", "--state", "kept", stdin="start.csv")
    before = {path: path.read_bytes() for path in Path("kept").iterdir()}
    done = cli(*command, "--state", "kept", "-o", "/dev/full", stdin="in.csv")
    assert done.status == 1
    assert done.err.endswith("streamguard: Cannot write to /dev/full: No space left on device.\n")
    assert {path: path.read_bytes() for path in Path("kept").iterdir()} == before


def test_a_paced_replay_gives_the_same_rows(cli, readings):
    assert cli("replay", "in.csv", "--speed", 200_000).out == cli("replay", "in.csv").out


def test_options_may_come_from_a_file_and_the_environment(cli, readings, monkeypatch):
    Path("guard.toml").write_text('output = "out.jsonl"\n[[series]]\nmatch = "a"\ntreat = "impute"\n')
    monkeypatch.setenv("STREAMGUARD_EMIT", "flagged")
    done = cli("replay", "--config", "guard.toml", "in.csv", "-q")
    assert done == (0, "", "")
    assert [row["treated"] for row in records("out.jsonl") if row["timestamp"] == SPIKE] == [True]
    assert len(records("out.jsonl")) < 100
