"""What holds for every method, whatever it makes of the data."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from streamguard.pipeline import state
from tests.streams_for_engines import MINUTE, START, calm, cut, engine, joined, judged, table, troubled

METHODS = {
    "auto": {},
    "auto-counter": {"counter": True},
    "auto-circular": {"circular": 60},
    "zscore": {"method": "zscore"},
    "zscore-circular": {"method": "zscore", "circular": 60},
    "mad": {"method": "mad", "season": 24},
    "mad-counter": {"method": "mad", "counter": True},
    "iqr": {"method": "iqr", "log": True, "min_deviation": 1},
    "seasonal-naive": {"method": "seasonal-naive", "season": "24m"},
    "river-detector": {"method": "river:HalfSpaceTrees(n_trees=3, height=4, window_size=30)", "window": 100},
    "river-supervised": {"method": "river:StandardAbsoluteDeviation", "window": 100, "threshold": 4},
    "river-counter": {"method": "river:StandardAbsoluteDeviation", "window": 100, "counter": True},
    "river-season": {"method": "river:HoltWinters(alpha=0.3)", "window": 100, "season": 24, "log": True},
    "river-forecaster": {"method": "river:HoltWinters(alpha=0.3)", "window": 100},
}
WITH_STAGES = {
    "mean": {"treat": "mean"},
    "linear": {"treat": "linear", "method": "mad"},
    "group": {"treat": "regress", "group": "*"},
}
every_method = pytest.mark.parametrize("keywords", METHODS.values(), ids=METHODS)
every_engine = pytest.mark.parametrize("keywords", (METHODS | WITH_STAGES).values(), ids=[*METHODS, *WITH_STAGES])
seeds = pytest.mark.parametrize("seed", range(2))


def assert_same(ours, theirs):
    assert_frame_equal(ours[0], theirs[0], check_exact=True)
    assert ours[1] == theirs[1]


def assert_sound(rows, events):
    assert rows["outlier"].equals((rows["score"] > 1).fill_null(False))
    for name in ("value", "expected", "lower", "upper", "score"):
        assert rows[name].is_finite().all(), name
    assert not (rows["score"] < 0).any()
    assert not (rows["lower"] > rows["upper"]).any()
    assert rows.filter(pl.col("status") == "ok", pl.col("score").is_null()).is_empty()
    assert rows.filter(pl.col("status").is_in(["late", "duplicate"]))["alert"].is_null().all()
    json.dumps(events, allow_nan=False)


@every_engine
@seeds
def test_batch_size_changes_nothing(keywords, seed):
    readings = troubled(seed)
    whole = judged([readings], **keywords)
    assert whole[0]["outlier"].any() and whole[1]
    assert_same(judged(cut(readings, seed, 40), **keywords), whole)


@pytest.mark.parametrize("method", ["auto", "mad"])
@pytest.mark.parametrize("series", [1, 2, 45])
def test_a_flood_gives_what_a_trickle_does(method, series):
    readings = troubled(0, 18_000 // series, [f"s{number}" for number in range(series)])
    assert_same(judged([readings], method=method), judged(readings.iter_slices(500), method=method))


@every_method
def test_one_reading_at_a_time_changes_nothing(keywords):
    readings = troubled(2, steps=200, names=("a",))
    assert_same(judged(readings.iter_slices(1), **keywords), judged([readings], **keywords))


@every_method
@seeds
def test_later_data_changes_nothing(keywords, seed):
    readings = troubled(seed)
    early = cut(readings, seed, 2)[0]
    rows, events = joined([engine(**keywords).process(early)])
    all_rows, all_events = judged([readings], **keywords)
    assert_same((rows, events), (all_rows.head(len(early)), all_events[: len(events)]))


@every_method
@seeds
def test_other_series_change_nothing(keywords, seed):
    readings = troubled(seed)
    rows, events = judged([readings], **keywords)
    among_others = rows.filter(series="b"), [event for event in events if event["series"] == "b"]
    assert_same(judged([readings.filter(series="b")], **keywords), among_others)


@every_engine
@seeds
def test_a_restart_at_any_cut_changes_nothing(keywords, seed):
    readings, running, outputs = troubled(seed), engine(**keywords), []
    for piece in cut(readings, seed, 12):
        outputs.append(running.process(piece))
        snapshot, running = state.encode(running.export(reversed(running.series.slots))), engine(**keywords)
        running.restore(state.decode(snapshot))
    rows, events = joined([*outputs, running.finish()])
    whole_rows, whole_events = judged([readings], **keywords)
    for name in "abc":
        ours = rows.filter(series=name), [event for event in events if event["series"] == name]
        assert_same(ours, (whole_rows.filter(series=name), [each for each in whole_events if each["series"] == name]))


@every_method
@seeds
def test_rows_are_sound_and_are_the_input(keywords, seed):
    readings = troubled(seed)
    rows, events = judged([readings], **keywords)
    assert_sound(rows, events)
    assert_frame_equal(rows.select(readings.columns), readings)
    assert set(rows["status"]) == {"ok", "warmup", "missing", "late", "duplicate"}


@every_engine
@pytest.mark.parametrize("seed", range(6))
def test_extreme_values_and_times_give_sound_rows(keywords, seed):
    random = np.random.default_rng(seed)
    odd_values = [np.nan, np.inf, -np.inf, 1.7e308, -1.7e308, 1e200, 1e149, -1e149, 5e-324, 0.0, -0.0, 1e12, -1.0]
    odd_times = [None, -(2**63) + 1, 2**63 - 1, -1, 0, 1, START, START + 10**18]
    share, values, times = (0.01, 0.1, 0.9)[seed % 3], calm(700, seed), (START + MINUTE * np.arange(700)).tolist()
    for place in np.flatnonzero(random.random(700) < share):
        values[place] = random.choice(odd_values)
    for place in np.flatnonzero(random.random(700) < share * (seed > 2)):
        times[place] = odd_times[random.integers(len(odd_times))]
    rows, events = judged([table(values, ["a", "b"] * 350, times)], **keywords)
    assert len(rows) == 700
    assert_sound(rows, events)


def test_a_dip_whose_multiples_drift_inward_is_judged():
    """The search for a cycle must end, though each multiple of this one's period suggests a shorter period."""
    values = [53.35, 56.11, 53.41, 54.28, 53.64, 54.11, 52.62, 54.23, 52.44, 53.74, 51.55]
    values += [54.02, 50.41, 52.17, 51.03, 51.5, 51.24, 51.6, 50.54, 51.64, 50.09, 48.99]
    values += [50.09, 49.74, 48.82, 48.92, 49.64, 51.22, 47.57, 48.3, 49.06, 46.71]
    assert_sound(*judged([table(values)]))


def test_a_row_that_waited_without_an_origin_takes_no_other_readings_place():
    first, second = engine(treat="linear"), engine(treat="linear")
    readings = table([*calm(100), np.nan, 50.0]).fill_nan(None)
    assert len(first.process(readings[:101]).rows) == 100
    second.restore(first.export())
    rows = second.process(readings[101:].with_columns(origin=pl.lit(100, pl.Int64))).rows
    assert rows["origin"].to_list() == [-1, 100]
