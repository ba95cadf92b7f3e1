import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamguard
from streamguard.cli import main

NAME = "<img src=x onerror=alert(1)> flow"


@pytest.fixture(scope="module")
def table():
    times = pd.date_range("2025-03-01", periods=900, freq="h", tz="UTC", name="time")
    noise = np.random.default_rng(0).normal(0, 0.3, (2, 900))
    table = pd.DataFrame({NAME: 20 + 5 * np.sin(times.hour * np.pi / 12) + noise[0], "level": 3 + noise[1]}, times)
    table.iloc[[500, 700], 0] = [-999, 60]
    return table.drop(times[300:330])


def test_rows_are_those_of_detect_and_events_the_last_records_of_the_command(table, tmp_path):
    analysis = streamguard.analyze(table, error_code=-999, treat="linear")
    pd.testing.assert_frame_equal(analysis.rows, streamguard.detect(table, error_code=-999, treat="linear"))

    table.to_csv(tmp_path / "in.csv")
    words = ["replay", tmp_path / "in.csv", "--error-code=-999", "--events", tmp_path / "e.jsonl", "-o", "/dev/null"]
    assert main(list(map(str, words))) == 0
    last = {event["id"]: event for event in map(json.loads, (tmp_path / "e.jsonl").read_text().splitlines())}
    events = analysis.events
    assert list(events) == list(next(iter(last.values())))
    assert {"gap", "out_of_range"} < set(events["kind"])
    assert events["start"].is_monotonic_increasing
    assert {e.id: (e.start, e.end, e.reason) for e in events.itertuples()} == {
        key: (pd.Timestamp(e["start"]), pd.Timestamp(e["end"]), e["reason"]) for key, e in last.items()
    }


def test_polars_gives_polars_and_no_events_give_the_same_columns(table):
    analysis = streamguard.analyze(pl.from_pandas(table.reset_index()))
    quiet = streamguard.analyze(pl.from_pandas(table[:10].reset_index()))
    assert all(isinstance(each, pl.DataFrame) for each in (analysis.rows, analysis.events, analysis.forecast(2)))
    assert (len(quiet.events), quiet.events.schema) == (0, analysis.events.schema)
    untimed = streamguard.analyze(pl.Series("v", table[NAME].to_numpy()), error_code=-999)
    assert untimed.events.filter(kind="out_of_range")["start"].to_list() == [470]


@pytest.mark.parametrize("order", [1, -1])
def test_the_plot_has_the_readings_their_events_and_the_forecast_in_local_time(table, order):
    analysis = streamguard.analyze(table[::order], error_code=-999, timezone="Asia/Tokyo")
    figure = analysis.plot(NAME, forecast="1d")
    traces = {trace.name: trace for trace in figure.data}

    drawn = np.isfinite(traces["reading"].y)
    assert (~drawn).sum() == 1  # the break at the gap
    assert traces["reading"].y[drawn] == pytest.approx(table[NAME].to_numpy(), abs=0.001)
    assert (traces["reading"].x[drawn] == table.index.tz_convert("Asia/Tokyo").tz_localize(None)).all()
    assert len(traces["outlier"].x) == analysis.rows.query("series == @NAME")["outlier"].sum()
    assert any("-999" in text for text in traces["off the scale"].text)
    assert figure.layout.yaxis.range[0] > 0
    assert traces["forecast"].y == pytest.approx(analysis.forecast(24, series=NAME)["expected"].to_numpy())
    assert "<img" not in figure.layout.title.text


def test_a_wrong_name_is_answered_with_a_right_one(table):
    analysis = streamguard.analyze(table)
    with pytest.raises(streamguard.StreamguardError, match="did you mean 'level'"):
        analysis.plot("levle")
    with pytest.raises(streamguard.StreamguardError, match="Name one of the 2 series"):
        analysis.plot()


def test_a_notebook_shows_each_series_and_the_gravest_events_as_text(table):
    analysis = streamguard.analyze(table.assign(dead=[1.0] + [np.nan] * 869), error_code=-999)
    shown = analysis._repr_html_()
    assert "<img" not in shown
    assert shown.count("<svg") == 3
    assert "2025-03-21 20:00" in shown
    assert "2,610 readings in 3 series" in shown
    assert "2,610 readings in 3 series" in repr(analysis)


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("unit", ["ms", "ns"])
@pytest.mark.parametrize("timezone", ["UTC", "Europe/Berlin"])
def test_a_lone_series_is_read_as_it_is_under_named_columns(zone, unit, timezone):
    times = pd.date_range("2025-06-01", periods=6, freq="h", tz=zone, unit=unit)[[0, 1, 1, 2, 4, 5]]
    series = pd.Series([np.nan, 1.1, 2, np.inf, -0.0, 1e300], times, name="flow")
    named = streamguard.detect(series, timezone=timezone, time_field="timestamp")
    pd.testing.assert_frame_equal(streamguard.detect(series, timezone=timezone), named)
