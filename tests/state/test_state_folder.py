"""`--state`, through the command."""

import errno
import json
import os
import resource
import stat
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from streamguard import Monitor, StreamguardError
from streamguard.cli import main
from streamguard.core.records import Batch
from streamguard.core.vitals import Vitals
from streamguard.pipeline.state import FolderKeeper, StateFolder, snapshot
from tests.streams_for_engines import by_series, calm, cut, engine, standing, table, troubled, wide_with_holes


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def replay(readings, *words, name="in.csv"):
    readings.write_csv(name)
    for output in ("rows.parquet", "events.jsonl"):
        Path(output).unlink(missing_ok=True)
    assert main(["replay", name, "-o", "rows.parquet", "--events", "events.jsonl", *words]) == 0
    return pl.read_parquet("rows.parquet"), [json.loads(line) for line in Path("events.jsonl").read_text().splitlines()]


def refusal(capfd):
    table([1.0], "new").write_csv("more.csv")
    capfd.readouterr()
    assert main(["replay", "more.csv", "-o", "more.jsonl", "--state", "kept"]) == 1
    assert not Path("more.jsonl").exists()
    return capfd.readouterr().err


@pytest.mark.parametrize("words", [[], ["--method", "iqr"], ["--treat", "linear"], ["--group", "*"]], ids=str)
@pytest.mark.parametrize("grown", [False, True])
def test_cut_and_resumed_equals_uncut(words, grown):
    readings, parts, read = troubled(3), [], 0
    for number, piece in enumerate(cut(readings, grown, 5)):
        read += len(piece)
        flush = ["--flush"] if read == len(readings) else []
        given, name = (readings.head(read), "in.csv") if grown else (piece, f"in-{number}.csv")
        parts.append(replay(given, "--state", "kept", *words, *flush, name=name))
    rows, events = replay(readings, *words)
    assert_frame_equal(by_series(pl.concat(part[0] for part in parts)), by_series(rows), check_exact=True)
    assert standing(event for part in parts for event in part[1]) == standing(events)


@pytest.mark.parametrize("grown", [False, True])
def test_a_wide_table_cut_among_empty_cells_equals_uncut(grown):
    wide, edges = wide_with_holes(), [(0, 3), (3, 30), (30, 32), (32, 60)]
    parts = [replay(wide[0 if grown else start : end], "--state", "kept")[0] for start, end in edges]
    assert_frame_equal(pl.concat(parts), replay(wide)[0])
    assert (pl.concat(parts)["status"] == "missing").sum() == 5


def test_standard_input_cut_and_resumed_equals_uncut():
    wide, package = wide_with_holes(), {"PYTHONPATH": str(Path(__file__).parents[2])}
    for piece in (wide[:32], wide[32:]):
        words = [sys.executable, "-m", "streamguard", "run", "-o", "live.parquet", "--state", "kept"]
        subprocess.run(words, input=piece.write_csv().encode(), env=os.environ | package, check=True)
    assert_frame_equal(pl.read_parquet("live.parquet"), replay(wide)[0])


def test_a_file_given_again_is_not_learned_twice(capfd):
    assert len(replay(troubled(0), "--state", "kept")[0]) == len(troubled(0))
    saved = Path("kept/snapshot").read_bytes()
    assert replay(troubled(0), "--state", "kept")[0].is_empty()
    assert Path("kept/snapshot").read_bytes() == saved
    assert capfd.readouterr().err.count("already learned") == 1


def test_rows_wait_in_the_state_until_flushed():
    readings, words = table([*calm(100), None]), ["--state", "kept", "--treat", "linear"]
    assert len(replay(readings, *words)[0]) == 100
    assert replay(readings, *words, "--flush")[0]["status"].to_list() == ["missing"]
    assert replay(readings, *words, "--flush")[0].is_empty()


def test_state_never_runs_ahead_of_a_replay_that_failed():
    troubled(0).write_csv("in.csv")
    assert main(["replay", "in.csv", "-o", "/dev/full", "--state", "kept"]) == 1
    assert len(replay(troubled(0), "--state", "kept")[0]) == len(troubled(0))


def test_only_the_owner_can_read_it():
    replay(table([1.0]), "--state", "kept")
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in [Path("kept"), *Path("kept").iterdir()]} == {
        "kept": 0o700,
        "snapshot": 0o600,
    }


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[: 8 + data[0]], lambda data: data[::-1]]
)
def test_damage_stops_the_run_and_names_the_way_out(damage, capfd):
    replay(table([1.0]), "--state", "kept")
    damaged = damage(Path("kept/snapshot").read_bytes())
    Path("kept/snapshot").write_bytes(damaged)
    said = refusal(capfd)
    assert "The state in kept is damaged" in said and "delete kept/snapshot" in said
    assert Path("kept/snapshot").read_bytes() == damaged


def test_a_newer_format_stops_the_run(monkeypatch, capfd):
    with monkeypatch.context() as later:
        later.setattr(snapshot, "VERSION", snapshot.VERSION + 1)
        replay(table([1.0]), "--state", "kept")
    assert "upgrade streamguard" in refusal(capfd)


def test_a_folder_serves_one_process(capfd):
    with StateFolder("kept"):
        assert "The state in kept is in use by another process" in refusal(capfd)
    replay(table([1.0]), "--state", "kept")


def test_a_file_is_no_folder(capfd):
    Path("kept").touch()
    assert "a folder is needed" in refusal(capfd)


def test_a_folder_that_cannot_be_written_stops_the_run_before_any_output(capfd):
    Path("kept/snapshot.new").mkdir(parents=True)  # unlike a lack of permission, this stops root too
    assert "The state in kept could not be saved" in refusal(capfd)


def test_a_write_that_fails_leaves_the_earlier_state():
    monitor = Monitor()
    monitor.update(1.0)
    monitor.save("kept")
    earlier, limits = Path("kept/snapshot").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    monitor.update_many(troubled(0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier), limits[1]))
    try:
        with pytest.raises(StreamguardError, match=f"kept could not be saved: {os.strerror(errno.EFBIG)}"):
            monitor.save("kept")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in Path("kept").iterdir()] == [earlier]


def test_nothing_is_saved_unless_the_outputs_are_confirmed():
    def refuse():
        raise StreamguardError("The output is full.")

    with StateFolder("kept") as folder, pytest.raises(StreamguardError, match="full"):
        FolderKeeper(folder, engine(), Vitals(), interval=0).keep(Batch(table([1.0])), refuse)
    assert not StateFolder.holds_state("kept")


def test_many_series_are_saved_without_a_second_copy():
    made, again = engine(), engine()
    made.process(table(calm(6000), [f"s{i}" for i in range(6000)]))
    with StateFolder("kept") as folder:
        tracemalloc.start()
        folder.save(made, {})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        folder.restore(again)
    assert peak < sum(part.nbytes for part in made.series.banks["detector"].parts) / 4
    assert snapshot.encode(again.export()) == snapshot.encode(made.export())


def test_a_killed_run_resumes_from_its_periodic_snapshot():
    readings = table(calm(200))
    words = [sys.executable, "-m", "streamguard", "run", "-o", "live.jsonl", "--state", "kept", "--state-every", "0.05"]
    package = {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(words, stdin=subprocess.PIPE, env=os.environ | package) as process:
        try:
            process.stdin.write(readings.head(100).write_csv().encode())
            process.stdin.flush()
            deadline = time.monotonic() + 180
            while not StateFolder.holds_state("kept") and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.05)
        finally:
            process.kill()
    assert len(Path("live.jsonl").read_text().splitlines()) == 100
    assert_frame_equal(replay(readings.tail(100), "--state", "kept")[0], replay(readings)[0].tail(100))
