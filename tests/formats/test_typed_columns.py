"""Parquet, data frames and typed messages. The same data as CSV or JSON is the oracle."""

import io
import json
import random
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamguard.api.dataframes import to_polars
from streamguard.core.settings import Settings
from streamguard.formats.frames import read_frame
from streamguard.formats.messages import MessageDecoder

T0, T1 = "2024-01-31T13:00:00", "2024-01-31T14:00:00"
MOMENTS = [datetime.fromisoformat(text) for text in (T0, T1)]
HEAT = [(T0, "heat", 1.5), (T1, "heat", 2.5)]
NEPAL = timezone(timedelta(hours=5, minutes=45))


def parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


def test_a_zone_that_is_a_fixed_offset(from_files):
    frame = pd.DataFrame({"heat": [1.5, 2.5]}, pd.DatetimeIndex(MOMENTS, tz="UTC").tz_convert(NEPAL))
    assert from_files(frame.to_parquet()).readings == HEAT
    times = read_frame(to_polars(frame), Settings()).readings["timestamp"]
    assert times.dt.to_string("%FT%T").to_list() == [T0, T1]


def test_the_index_of_a_sorted_pandas_table_is_no_series(from_files):
    frame = pd.DataFrame({"time": [MOMENTS[0] + timedelta(hours=n) for n in range(4)], "heat": 1.5}, [7, 2, 9, 4])
    assert {name for _, name, _ in from_files(frame.to_parquet()).readings} == {"heat"}


@pytest.mark.parametrize(
    "column",
    [
        pa.array([b"0123456789abcdef"] * 2, pa.uuid()),
        pa.array(["{}"] * 2, pa.json_()),
        pa.array([b"\xff", None]),
        pa.nulls(2),
        pa.array([[1], [2]], pa.list_view(pa.int8())),
        pa.array([[{"a": 1}], []]),
        pa.array([[("a", [1])], []], pa.map_(pa.string(), pa.list_(pa.int8()))),
        pa.array(
            [{"at": 5, "raw": [1]}] * 2, pa.struct({"at": pa.timestamp("s", "+05:45"), "raw": pa.list_(pa.int8())})
        ),
        pa.array([True, False]),
    ],
    ids=lambda column: str(column.type),
)
def test_a_column_that_holds_no_readings_is_left_out(from_files, column):
    assert from_files(parquet(time=MOMENTS, heat=[1.5, 2.5], other=column))[:2] == (HEAT, [])


@pytest.mark.parametrize("kind", [pa.float16(), pa.float32(), pa.decimal128(5, 2), pa.decimal256(76, 38), pa.string()])
def test_each_type_of_number(from_files, kind):
    heat = pa.array([Decimal("1.5"), Decimal("2.5")]).cast(pa.string() if kind == pa.float16() else kind).cast(kind)
    assert from_files(parquet(time=MOMENTS, heat=heat)).readings == HEAT


def test_single_precision_reads_as_it_was_meant(from_files):
    assert from_files(parquet(value=pa.array([-999.9], pa.float32()))).readings == [(None, "value", -999.9)]


def test_typed_numbers_do_not_depend_on_the_decimal_mark(from_files):
    assert from_files(parquet(value=[1.234]), decimal="comma").readings == [(None, "value", 1.234)]


def test_a_date_and_a_time_of_day_in_two_columns(from_files):
    assert (
        from_files(parquet(date=[date(2024, 1, 31)] * 2, time=[time(13), time(14)], heat=[1.5, 2.5])).readings == HEAT
    )


def test_a_time_out_of_range_costs_only_its_row(from_files):
    result = from_files(parquet(time=[MOMENTS[0], datetime(9999, 12, 31), MOMENTS[1]], heat=[1.5, 9, 2.5]))
    assert result[:2] == (HEAT, [(2, "bad_time")])


def test_the_labels_in_a_map_are_tags_however_late_they_appear(from_files):
    labels = [[("host", "a")]] * 100_000 + [[("host", "a"), ("disk", "c")], None]
    content = parquet(labels=pa.array(labels, pa.map_(pa.string(), pa.string())), value=[1.0] * len(labels))
    names = [name for _, name, _ in from_files(content).readings[-3:]]
    assert names == ['value{host="a"}', 'value{disk="c",host="a"}', "value"]


@pytest.mark.parametrize("seed", range(25))
def test_any_frame_reads_as_its_csv_does(from_files, seed):
    draw = random.Random(seed)
    steps = range(40)[:: draw.choice([1, -1])]
    moments = pl.Series([datetime(2024, 10, 26, 20) + timedelta(minutes=20 * step) for step in steps])
    times = [moments, moments.dt.replace_time_zone("UTC"), moments.dt.epoch("ms"), moments.dt.epoch("s") + 0.25]

    def holed(make):
        return [make() if draw.random() > 0.1 else None for _ in steps]

    columns = {
        "device": holed(lambda: draw.choice(["a", 'b "c"', "é,"])),
        "channel": holed(lambda: draw.randrange(2)),
        "flow": holed(lambda: draw.choice([draw.gauss(0, 1e-9), draw.gauss(0, 1e9), float("nan")])),
        "level": holed(lambda: draw.choice(["1.5", "2", "7", "n/a"])),
        "open": holed(lambda: draw.random() > 0.5),
    }
    chosen = dict(draw.sample(list(columns.items()), 3))
    frame = pl.DataFrame({"time": draw.choice(times), **chosen, "heat": holed(draw.random)})
    frame.write_parquet(buffer := io.BytesIO())
    wanted = from_files(frame.write_csv(), timezone="Europe/Berlin").readings
    assert len(wanted) > 30
    assert from_files(buffer.getvalue(), timezone="Europe/Berlin").readings == wanted


LABELS = pl.Map(pl.String, pl.String)
MESSAGES = {
    "flat": (
        [
            {"ts": 1700000000000, "device": "a", "t": 1.5, "on": True},
            {"ts": None, "device": "b", "t": None, "on": False},
        ],
        {},
    ),
    "a time by its size": (
        [{"made_at": 1700000000, "n": 1}, {"made_at": 5, "n": 2}, {"made_at": 1700000009, "n": 3}],
        {},
    ),
    "text": ([{"series": "a", "value": text} for text in ("1", "warm", "n/a", None, "2")], {}),
    "nested": ([{"device": "a", "oil": {"value": 1.5, "unit": "C"}, "values": {"rpm": 2}}], {}),
    "a map": (
        [{"name": "up", "labels": labels, "value": 1} for labels in ({"job": "a"}, {}, {"job": "b", "dc": "c"})],
        {"labels": LABELS},
    ),
    "readings in a map": (
        [{"fields": each} for each in ({"a": 1}, {"b": 2}, {"a": 3})],
        {"fields": pl.Map(pl.String, pl.Int64)},
    ),
    "an array": (
        [
            {"site": "x", "hum": 5, "data": [{"name": "a", "value": 1}, {"name": "b", "value": 2}][:size]}
            for size in (2, 1, 2)
        ],
        {},
    ),
}


@pytest.mark.parametrize("name", MESSAGES)
def test_typed_messages_read_as_their_json_does(name):
    messages, types = MESSAGES[name]
    stamps = list(range(len(messages)))
    typed = MessageDecoder(Settings()).decode_table(pl.DataFrame(messages, schema_overrides=types), stamps)
    text = MessageDecoder(Settings()).decode([json.dumps(message).encode() for message in messages], stamps)
    assert len(text.readings) > 1
    assert typed.readings.rows() == text.readings.rows()
    assert [reject[:4] for reject in typed.rejects] == [reject[:4] for reject in text.rejects]
