import copy
import pickle
import re
import signal
import subprocess
import sys
import threading
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from river.anomaly import GaussianScorer

import streamguard
from streamguard import Monitor, SettingsError, StreamguardError, detect
from streamguard.cli import main
from streamguard.core.records import ROWS
from tests.streams_for_engines import by_series, calm, cut, table, troubled, wide_with_holes

ROOT = Path(__file__).parents[2]
OPTIONS = [
    {},
    {"method": "mad", "window": 30},
    {"treat": "impute"},
    {"treat": "linear"},
    {"treat": "regress", "group": "*"},
    {"max_series": 2, "treat": "bfill"},
]


def command(readings, folder, **options):
    readings.write_csv(folder / "in.csv")
    words = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in options.items()]
    outputs = ["-o", str(folder / "rows.parquet"), "--events", str(folder / "events.jsonl")]
    assert main(["replay", str(folder / "in.csv"), *outputs, *words]) == 0
    rows = pl.read_parquet(folder / "rows.parquet").cast(dict(ROWS))
    return rows, (folder / "events.jsonl").read_text().splitlines()


def one_by_one(monitor, readings):
    rows = []
    for timestamp, series, value in readings.iter_rows():
        row = monitor.update(value, timestamp=timestamp, series=series)
        rows += monitor.released() + ([] if row.waiting else [row])
    return rows + monitor.finish()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_command_detect_and_update_give_identical_rows(options, tmp_path):
    readings = troubled(1, steps=150 if "max_series" in options else 500)
    rows, events = command(readings, tmp_path, **options)
    rows = by_series(rows)
    detected = detect(readings, **options)
    assert_frame_equal(detected.select(readings.columns), readings)
    assert_frame_equal(by_series(detected), rows, check_exact=True)
    from_pandas = pl.from_pandas(detect(readings.to_pandas(), **options))
    assert by_series(from_pandas).rows() == rows.rows()
    monitor = Monitor(**options)
    single = sorted(one_by_one(monitor, readings), key=lambda row: row.series)
    assert [tuple(getattr(row, name) for name in rows.columns) for row in single] == rows.rows()
    assert [event.id for event in monitor.events()] == [re.search('"id":"(.*?)"', line)[1] for line in events]
    assert monitor.events() == []


@pytest.mark.parametrize(
    "options",
    [
        *OPTIONS[:4],
        {"treat": "regress", "group": "s[1-7]"},
        {"max_series": 11},
        {"method": "iqr", "series": [{"match": "s*7", "window": 9, "treat": "bfill"}]},
    ],
    ids=str,
)
def test_a_large_table_gives_the_rows_of_one_monitor(options, monkeypatch):
    monkeypatch.setattr("streamguard.api.blocks._MOST_SERIES", 3)
    monkeypatch.setattr("streamguard.api.blocks._BATCH", 250)
    readings = troubled(0, 200, [f"s{number}" for number in range(12)])
    assert_frame_equal(detect(readings, **options), Monitor(**options).update_many(readings, finish=True))


def test_an_interrupt_does_not_wait_for_the_rest_of_the_table(monkeypatch, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    monkeypatch.setattr("streamguard.api.blocks._BATCH", 100)
    learned = []

    class Interrupted(GaussianScorer):
        def learn_one(self, x, y):
            learned.append(y)
            if len(learned) == 5000:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        detect(table(np.arange(100_000.0)), method=Interrupted())
    assert max(learned) < 90_000


def test_hindsight_gives_no_series_the_event_of_another_in_a_later_table():
    monitor, values = Monitor(treat="impute", hindsight=True), calm(1200)
    values[[400, 801]] += 100
    readings = table(values, ["a", "b"] * 600, np.arange(1200) // 2 * 60 * 10**9)
    rows = pl.concat(map(monitor.update_many, readings.iter_slices(600)))
    assert (rows["kind"] == "additive").arg_true().to_list() == [400, 801]


def test_hindsight_is_that_of_the_command(tmp_path):
    options = {"treat": "impute", "hindsight": True}
    assert_frame_equal(detect(troubled(1), **options), command(troubled(1), tmp_path, **options)[0])


@pytest.mark.parametrize("options", OPTIONS[:5], ids=str)
def test_tables_in_turn_and_a_save_between_them_change_nothing(options, tmp_path):
    monitor, parts = Monitor(**options), []
    for piece in cut(troubled(2), 0, 6):
        parts.append(monitor.update_many(piece))
        monitor.save(tmp_path)
        monitor = Monitor.load(tmp_path)
    parts.append(monitor.update_many(troubled(2).clear(), finish=True))
    assert_frame_equal(by_series(pl.concat(parts)), by_series(detect(troubled(2), **options)), check_exact=True)


@pytest.mark.parametrize("size", [1, 30])
def test_a_wide_table_in_pieces_keeps_its_missing_readings(size):
    parts = map(Monitor().update_many, wide_with_holes().iter_slices(size))
    assert_frame_equal(pl.concat(parts), detect(wide_with_holes()))


def test_the_command_resumes_from_a_saved_monitor_and_back(tmp_path):
    first, second, third = cut(troubled(0), 1, 3)
    monitor = Monitor(state=tmp_path / "kept")
    parts = [monitor.update_many(first)]
    monitor.save()
    parts.append(command(second, tmp_path, state=tmp_path / "kept")[0])
    parts.append(Monitor.load(tmp_path / "kept").update_many(third))
    assert_frame_equal(pl.concat(parts), detect(troubled(0)))


def test_keywords_of_any_type_are_saved_and_can_be_replaced(tmp_path):
    rules = [{"match": "a*", "error_code": {85, -999}, "season": "1d"}]
    monitor = Monitor(sensitivity=np.float32(2), series=rules, error_code=(1, 2))
    monitor.save(tmp_path)
    loaded = Monitor.load(tmp_path)
    assert (loaded.settings.sensitivity, loaded.settings.error_code) == (2, (1, 2))
    assert loaded.update(85, series="a").kind == "out_of_range"
    assert Monitor.load(tmp_path, sensitivity=3).settings.sensitivity == 3


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda monitor: pickle.loads(pickle.dumps(monitor))])
def test_a_copy_carries_on_by_itself(twin_of):
    monitor = Monitor(method="zscore")
    monitor.update_many(table(calm(100)))
    twin = twin_of(monitor)
    assert twin.update_many(table(calm(200))[100:]).equals(monitor.update_many(table(calm(200))[100:]))


def test_a_series_with_a_time_index_keeps_its_index():
    index = pd.date_range("2025-03-01", periods=400, freq="h", tz="Europe/Berlin", name="timestamp")
    values = pd.Series(calm(400), index, name="flow")
    values.iloc[350] = 500
    rows = detect(values)
    assert rows.index.equals(index)
    assert (rows["timestamp"] == index).all()
    assert set(rows["series"]) == {"flow"}
    assert 500 in values[rows["outlier"]].to_list()
    assert len(rows.sort_values("timestamp")) == 400
    assert detect(values[::-1]).equals(rows[::-1])


@pytest.mark.parametrize("name", [None, "timestamp", "id", 0])
@pytest.mark.parametrize("values", [[np.nan, np.nan, 1, 2], [np.nan] * 4, [True, False, True, True]], ids=str)
@pytest.mark.parametrize("form", [pd.Index, lambda days: days.date, lambda days: days.astype(str)])
def test_a_series_gets_one_row_for_each_element(name, values, form):
    days = pd.date_range("2025-01-01", periods=4)
    rows = detect(pd.Series(values, form(days), name=name))
    np.testing.assert_array_equal(rows["value"], values)
    assert rows["timestamp"].to_list() == days.tz_localize("UTC").to_list()
    assert set(rows["series"]) == {"value" if name is None else str(name)}


def test_a_table_out_of_order_is_pointed_out(caplog):
    detect(table(calm(200)))
    assert not caplog.text
    detect(table(calm(200)).sample(fraction=1, shuffle=True, seed=0))
    assert "sort the table by time" in caplog.text


def test_detect_with_state_carries_on_from_call_to_call(tmp_path):
    parts = [detect(piece, state=tmp_path) for piece in cut(troubled(0), 0, 3)]
    assert_frame_equal(pl.concat(parts), detect(troubled(0)))


def test_only_what_earlier_calls_left_uncollected_is_dropped(monkeypatch, caplog):
    monkeypatch.setattr("streamguard.api.monitor._KEPT", 10)
    monitor = Monitor(treat="linear", valid_max=1)
    for number in range(50):
        monitor.update(5, series=f"s{number}")
    assert len(monitor.events()) <= 11
    assert caplog.text.count("Monitor.events()") == 1
    monitor.update_many(table([5.0] * 50, [f"t{number}" for number in range(50)]))
    assert len(monitor.events()) == 50
    for name in [f"u{number}" for number in range(50)]:
        monitor.update(0, series=name), monitor.update(None, series=name)
    assert sum(row.series.startswith("u") and row.value is None for row in monitor.finish()) == 50


def test_a_wide_frame_and_its_long_form_agree():
    wide = pd.DataFrame({"a": calm(100), "b": calm(100, 1)}, pd.period_range("2025-01", periods=100, freq="D"))
    long = wide.stack().rename_axis(["time", "series"]).rename("value")
    rows = detect(wide)
    assert rows.index.equals(wide.index.repeat(2))
    assert rows["timestamp"].iloc[2] == pd.Timestamp("2025-01-02", tz="UTC")
    assert rows.reset_index(drop=True).equals(detect(long).reset_index(drop=True))


@pytest.mark.parametrize("kind", [pd.Series, pl.Series, lambda values: pl.LazyFrame({"value": values})])
def test_bare_values_are_counted(kind):
    rows, monitor = detect(kind(calm(50))), Monitor()
    assert list(rows["series"]) == ["value"] * 50
    assert list(rows["score"])[-1] == [monitor.update(value) for value in calm(50)][-1].score


def test_a_bad_cell_is_reported_and_the_rest_is_judged(caplog):
    frame = pd.DataFrame({"time": range(1000, 1005), "value": [1.5, 2, "broken", "n/a", 3]}, list("vwxyz"))
    monitor = Monitor(time_unit="s")
    rows = monitor.update_many(frame)
    assert rows["status"].to_dict() == {"v": "warmup", "w": "warmup", "y": "missing", "z": "warmup"}
    assert [(each.position, each.reason) for each in monitor.rejects()] == [(3, "not_a_number")]
    assert "row 3" in caplog.text


@pytest.mark.parametrize("empty", [pd.DataFrame(), pd.Series([], dtype=float), pl.DataFrame(), table([])])
def test_an_empty_table_gives_no_rows(empty):
    rows = detect(empty)
    assert len(rows) == 0 and "score" in rows.columns


NOON = datetime(2025, 7, 1, 12, 0, 0, 250_000, UTC)


@pytest.mark.parametrize(
    "timestamp",
    [
        NOON,
        NOON.astimezone(timezone(timedelta(hours=-7))),
        datetime(2025, 7, 1, 14, 0, 0, 250_000),
        pd.Timestamp(NOON),
        pd.Timestamp("2025-07-01 14:00:00.25"),
        np.datetime64("2025-07-01T14:00:00.250000000"),
        *("2025-07-01T12:00:00.25Z", "2025-07-01 14:00:00.250", "1 July 2025 14:00:00.25", "1751371200.25"),
        *(1751371200.25, 1751371200250, np.int64(1751371200250000), 1751371200250000000, np.float64(1751371200.25)),
    ],
    ids=repr,
)
def test_every_form_of_a_time_is_the_same_instant(timestamp):
    assert Monitor(timezone="Europe/Berlin").update(1, timestamp).timestamp == NOON


def test_other_times_and_values():
    monitor = Monitor(timezone="Europe/Berlin")
    assert monitor.update(1, date(2025, 1, 2)).timestamp == datetime(2025, 1, 1, 23, tzinfo=UTC)
    assert [monitor.update(1, datetime(2025, 10, 26, 2, 30, fold=fold)).timestamp.hour for fold in (0, 1)] == [0, 1]
    assert {monitor.update(1, time).timestamp for time in (None, pd.NaT, np.nan, np.datetime64("NaT"))} == {None}
    assert {monitor.update(value).status for value in (None, np.nan, np.inf, pd.NA, "n/a")} == {"missing"}
    assert monitor.update("1.5", series=7)[1:3] == ("7", 1.5)


@pytest.mark.parametrize(
    ("call", "error", "said"),
    [
        (lambda: Monitor(sensitivty=2), SettingsError, "did you mean 'sensitivity'"),
        (lambda: Monitor(metrics=9000), SettingsError, "setting of the command"),
        (lambda: Monitor().update("warm"), StreamguardError, "'warm' as a number"),
        (lambda: Monitor().update(1, "soon"), StreamguardError, "'soon' as a time"),
        (lambda: Monitor().update(1, datetime(9999, 1, 1)), StreamguardError, "as a time"),
        (lambda: Monitor(timezone="CET").update(1, datetime(2025, 3, 30, 2, 30)), StreamguardError, "as a time"),
        (lambda: Monitor().update(1, series=""), StreamguardError, "name of a series"),
        (lambda: Monitor().update(1, series=None), StreamguardError, "name of a series"),
        (lambda: Monitor(method="mad", series=[{"match": "a", "season": 10**6}]), SettingsError, "at most"),
        (lambda: Monitor().save(), SettingsError, "folder"),
        (lambda: Monitor.load(ROOT / "nowhere"), StreamguardError, "no saved state"),
        (lambda: detect([1, 2]), TypeError, "not list"),
    ],
)
def test_a_wrong_call_names_its_cause(call, error, said):
    with pytest.raises(error, match=said):
        call()


def test_importing_the_package_loads_nothing_heavy_and_a_monitor_needs_no_pandas():
    program = (
        "import sys, streamguard; assert not {'numba', 'polars', 'numpy'} & set(sys.modules);"
        "streamguard.Monitor().update(1.0); assert not {'pandas', 'river'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
    assert all(hasattr(streamguard, name) for name in streamguard.__all__)


@pytest.mark.parametrize("page", ["../README.md", "python.md", "methods.md", "forecasts.md"])
def test_the_examples_in_the_manual_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


@pytest.mark.parametrize("timed", [True, False])
def test_a_pandas_table_is_what_polars_would_convert_the_rows_to(timed):
    readings = troubled(0) if timed else troubled(0).drop("timestamp")
    rows = streamguard.detect(readings.to_pandas(), treat="impute")
    pd.testing.assert_frame_equal(rows, streamguard.detect(readings, treat="impute").to_pandas())
    rows.loc[0, ["value", "outlier", "kind"]] = 1.0, True, "gap"  # and it is the caller's to change
