"""What only a real process shows: signals, pipes and terminals."""

import contextlib
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

DEADLINE = 120


def line(second):
    return json.dumps({"timestamp": 1_700_000_000 + second, "series": "a", "value": second}).encode() + b"\n"


def until(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_each_line_is_answered_before_the_next_and_a_signal_ends_the_run_well(spawn, number):
    process = spawn("run", bufsize=0)
    for second in range(3):
        process.stdin.write(line(second))
        assert json.loads(process.stdout.readline())["value"] == second
    process.send_signal(number)
    assert process.wait(DEADLINE) == 0
    assert b"Stopped after 3 readings of 1 series" in process.stderr.read()


def test_a_replay_of_a_pipe_answers_each_round_of_many_series_before_the_next(spawn, tmp_path):
    out = tmp_path / "out"
    with out.open("wb") as file:
        process = spawn("replay", "-", bufsize=0, stdout=file)
    process.stdin.write(b"timestamp,series,value\n")
    for turn in range(1, 6):
        process.stdin.write("".join(f"{1_700_000_000 + turn},s{name},1\n" for name in range(2000)).encode())
        until(lambda rows=2000 * turn: out.read_bytes().count(b"\n") == rows)


def test_a_signal_in_a_flood_loses_nothing_that_was_read(spawn, tmp_path):
    out = tmp_path / "out.csv"
    flood = "import itertools\nfor n in itertools.count(): print(n)"
    with subprocess.Popen([sys.executable, "-c", flood], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as feed:
        process = spawn("run", "-o", "out.csv", stdin=feed.stdout)
        until(lambda: out.exists() and out.stat().st_size > 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) == 0
    values = pl.read_csv(out, columns=["value"])["value"].to_list()
    assert values == list(range(len(values)))
    assert f"Stopped after {len(values):,} readings".encode() in process.stderr.read()


def test_an_interrupted_replay_keeps_the_earlier_result_and_its_own(spawn, tmp_path, readings):
    (tmp_path / "out.jsonl").write_text("earlier")
    process = spawn("replay", "in.csv", "-o", "out.jsonl", "--speed", "1")
    until(lambda: any(path.stat().st_size for path in tmp_path.glob(".out.jsonl*")))
    process.terminate()
    assert process.wait(DEADLINE) == 0
    assert (tmp_path / "out.jsonl").read_text() == "earlier"
    assert 2 <= len((tmp_path / "out.partial.jsonl").read_text().splitlines()) < 10


def test_a_closed_pipe_ends_the_run_quietly(spawn, readings):
    process = spawn("replay", "in.csv", "-q")
    process.stdout.close()
    assert process.wait(DEADLINE) == 0
    assert process.stderr.read() == b""


def test_closed_standard_streams_do_not_lend_their_numbers_to_an_output(spawn, tmp_path, readings):
    process = spawn("replay", "in.csv", "--events", "events.jsonl", preexec_fn=lambda: os.closerange(0, 3))
    assert process.wait(DEADLINE) == 0
    assert pl.read_ndjson(tmp_path / "events.jsonl")["reason"].null_count() == 0


def test_a_replay_that_runs_out_of_room_leaves_the_earlier_result(spawn, tmp_path, readings, cli):
    cli("replay", "in.csv", "-o", "out.csv")
    earlier = (tmp_path / "out.csv").read_bytes()
    process = spawn(
        "replay", "in.csv", "-qo", "out.csv", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
    )
    assert process.wait(DEADLINE) == 1
    assert process.stderr.read() == b"streamguard: Cannot write to out.csv: File too large.\n"
    assert (tmp_path / "out.csv").read_bytes() == earlier
    assert not list(tmp_path.glob(".out*"))


def test_a_terminal_gets_readable_events_that_cannot_move_its_cursor(spawn, tmp_path, readings):
    readings.with_columns(series=pl.col("series") + "\x1b[2J").write_ndjson(tmp_path / "in.jsonl")
    ours, theirs = pty.openpty()
    process = spawn("replay", "in.jsonl", stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(ours, 4096):
            shown += piece
    os.close(ours)
    assert process.wait(DEADLINE) == 0
    (spike,) = (text for text in shown.decode().splitlines() if "2023-11-15 06:34:00Z" in text)
    assert "additive" in spike
    assert r"a\x1b[2J: " in spike
    assert b"\x1b[2J" not in shown
    assert b'"expected"' not in shown


def test_help_loads_no_heavy_library():
    said = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "streamguard", "run", "--help"], capture_output=True, text=True
    ).stderr
    loaded = {text.rpartition("|")[2].strip() for text in said.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"numpy", "polars", "numba"}


def test_a_plain_run_loads_no_optional_library(tmp_path, readings):
    words = [sys.executable, "-X", "importtime", "-m", "streamguard", "replay", tmp_path / "in.csv"]
    said = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    loaded = {text.rpartition("|")[2].strip() for text in said.splitlines()}
    assert "polars" in loaded
    assert not loaded & {"pandas", "river", "statsmodels", "sklearn", "kafka", "prometheus_client", "pyarrow"}


def test_a_run_that_fills_the_disk_leaves_whole_rows(spawn, tmp_path, readings):
    process = spawn("run", "-o", "out.csv", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (250, 250)))
    with contextlib.suppress(BrokenPipeError):
        for second in range(10):
            process.stdin.write(line(second))
            process.stdin.flush()
    process.communicate(timeout=DEADLINE)
    assert process.returncode == 1
    assert (tmp_path / "out.csv").read_text().endswith("\n")


@pytest.mark.parametrize("number", [signal.SIGQUIT, signal.SIGUSR1])
def test_no_signal_loses_what_was_learned(spawn, cli, number):
    process = spawn("run", "--state", "state", bufsize=0, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    process.stdin.write(line(1))
    process.stdout.readline()
    process.send_signal(number)
    assert process.wait(DEADLINE) == 0
    Path("again").write_bytes(line(1))
    assert cli("run", "--state", "state", stdin="again").rows[0]["status"] == "duplicate"


def test_a_replay_whose_terminal_hangs_up_saves_its_output_and_state(spawn, tmp_path, readings):
    ours, theirs = pty.openpty()
    words = "replay", "in.csv", "--state", "state", "--events", "events.jsonl", "--speed", "1"
    process = spawn(
        *words, stdout=theirs, stderr=theirs, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    )
    os.close(theirs)
    shown = b""
    while b"Reading in.csv" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    process.send_signal(signal.SIGHUP)
    assert process.wait(DEADLINE) == 0
    assert (tmp_path / "state/snapshot").exists() and (tmp_path / "events.jsonl").read_text()
