import json
import os
import shutil
import threading
import time
from pathlib import Path

import polars as pl
import pytest
from made_up import faulty, readings, write_csv

from streamguard.cli import main
from streamguard.core.records import Batch
from streamguard.core.settings import Settings
from streamguard.core.settings.loading import load_settings
from streamguard.core.vitals import Vitals
from streamguard.monitoring.evaluation import archive, periodic
from streamguard.monitoring.evaluation.history import Histories
from streamguard.monitoring.evaluation.periodic import PeriodicReports
from streamguard.monitoring.evaluation.recent import Recent, latest
from streamguard.pipeline.engine import Engine

SECRET = "correct-horse-battery"


def started(folder, interrupted=False, **options):
    """An observer whose first report is under way."""
    settings = load_settings({"reports": str(folder), "report_every": "1ms", **options})
    vitals = Vitals()
    observer = PeriodicReports(settings, vitals, lambda: interrupted)
    output = Engine(settings).process(readings({"a": faulty(count=500)}))
    time.sleep(0.002)
    observer.see(Batch(), output)
    return observer, vitals


def open_files():
    """Pipes and files only, as polars opens other descriptors on first use."""
    return sum(path.is_fifo() or path.is_file() for path in Path("/dev/fd").iterdir())


@pytest.fixture
def _nothing_leaks():
    threads, files = set(threading.enumerate()), open_files()
    yield
    assert not [thread for thread in set(threading.enumerate()) - threads if thread.name == "report"]
    assert open_files() <= files


@pytest.mark.usefixtures("_nothing_leaks")
def test_a_report_of_the_recent_history_is_written_while_the_stream_goes_on(tmp_path):
    observer, vitals = started(tmp_path, report_history=300, kafka={"sasl.password": SECRET})
    assert (vitals.reports.successes, (tmp_path / "index.json").exists()) == (0, False)
    observer.close()

    [entry] = json.loads((tmp_path / "index.json").read_text())
    assert sorted(path.name for path in tmp_path.iterdir()) == [entry["folder"], "index.html", "index.json"]
    assert f'href="{entry["folder"]}/report.html"' in (tmp_path / "index.html").read_text("utf-8")
    assert 'href="../index.html"' in (tmp_path / entry["folder"] / "report.html").read_text("utf-8")
    [series] = json.loads((tmp_path / entry["folder"] / "report.json").read_text())["series"]
    assert series["before"]["mean"] == pytest.approx(faulty(count=500)[200:].mean())
    assert (vitals.reports.successes, vitals.reports.failures, vitals.report_figures["points"]) == (1, 0, 300)
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file())
    assert observer._process.returncode == 0


@pytest.mark.usefixtures("_nothing_leaks")
def test_a_failed_report_is_logged_and_counted(tmp_path, caplog):
    observer, vitals = started(tmp_path / "reports")
    shutil.rmtree(tmp_path / "reports")
    (tmp_path / "reports").touch()
    observer.close()
    assert (vitals.reports.successes, vitals.reports.failures) == (0, 1)
    assert "A report failed: Cannot write reports to" in caplog.text


@pytest.mark.usefixtures("_nothing_leaks")
def test_a_report_that_overruns_is_stopped_and_counted(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(periodic, "_DEADLINE", 0.01)
    observer, vitals = started(tmp_path)
    observer.close()
    assert (vitals.reports.failures, list(tmp_path.iterdir())) == (1, [])
    assert "took over" in caplog.text
    assert observer._process.returncode < 0


@pytest.mark.usefixtures("_nothing_leaks")
def test_an_interrupted_run_drops_the_report_in_hand(tmp_path):
    observer, vitals = started(tmp_path, interrupted=True)
    observer.close()
    assert (vitals.reports.successes, vitals.reports.failures, list(tmp_path.iterdir())) == (0, 0, [])
    assert observer._process.returncode < 0


def test_a_replay_ends_with_a_report_and_refuses_a_folder_that_it_cannot_write(tmp_path, capfd):
    replay = ["replay", write_csv(tmp_path / "in.csv", readings({"a": [1, 2, 3]})), "--reports"]
    assert main([*replay, str(tmp_path / "reports")]) == 0
    assert json.loads((tmp_path / "reports/index.json").read_text())[0]["totals"]["points"] == 3
    assert main([*replay, str(tmp_path / "in.csv")]) == 1
    assert "not a folder" in capfd.readouterr().err


def test_only_old_reports_and_abandoned_drafts_are_pruned(tmp_path):
    for name in ("notes", "20200101T000000.000Z", ".draft-20200101T000000.000Z"):
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (0, 0))
    totals = {"series": 1, "points": 1, "outlier_share": 0.0}
    report = {
        "settings": {"timezone": "UTC"},
        "created": "2024-01-01T00:00:00Z",
        "verdict": {"headline": "Use <b>"},
        "totals": totals,
    }
    names = [f"2024010{day}T000000.000Z" for day in (1, 2, 3, 4)]
    for name in names:
        (tmp_path / f".draft-{name}").mkdir()
        archive.publish(tmp_path / f".draft-{name}", report, keep=2)

    assert [entry["folder"] for entry in json.loads((tmp_path / "index.json").read_text())] == [names[3], names[2]]
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"notes", "20200101T000000.000Z", *names[2:]}
    assert "Use &lt;b&gt;" in (tmp_path / "index.html").read_text("utf-8")


@pytest.mark.parametrize("batch", [1, 70, 400, 3000])
def test_the_recent_history_is_bounded_and_ends_with_the_latest_rows(batch):
    table, engine, recent = readings({"a": faulty(count=3000)}), Engine(Settings()), Recent(500)
    for part in table.iter_slices(batch):
        recent.add(engine.process(part))
    assert sum(len(part.rows) for part in recent.parts()) < 500 + 2 * max(batch, 256)
    rows, events = latest(recent.parts(), 500)
    assert rows["value"].equals(table["value"].tail(500))
    assert events
    assert min(event.end_time for event in events) >= rows["timestamp"].to_physical()[0]


def test_events_without_times_are_placed_within_a_history_that_has_lost_its_beginning():
    output = Engine(Settings()).process(readings({"a": faulty()}, None))
    events = [event for event in output.events if event.start_position > 700 and event.points == 1]
    past = Histories(output.rows.filter(pl.int_range(pl.len()) >= 700), events, Settings())["a"]
    assert len(events) > 5
    assert [past.span(event)[0] for event in events] == [event.start_position - 700 for event in events]
