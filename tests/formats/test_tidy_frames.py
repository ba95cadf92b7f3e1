"""A data frame in which no cell needs a rule takes a short cut. The long way is the oracle."""

import random
from datetime import datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats import frames, tidy

NAMES = ["a", "b", "7", "007", "v1.50", "pump 2", "site/a:b-c", "null", "NaN", "-", "total", "true"]
UNTIDY = [" a", "a ", "", None, '"a"', "e\u0301", "x" * 2000]
HEADERS = ["value", "heat", "flow (l/s)", "id", "index", "unit", "Value", "label", "year", "sensor_id", "a.b"]
VALUES = [1.5, 2.0, -3.25, 0.0, 1.234, 7.0, 8.0, 9.5, None, float("nan"), float("inf")]
TIMES = [pl.Datetime("ms"), pl.Datetime("us", "Asia/Tokyo"), pl.Datetime("ns", "UTC"), pl.Date, "s", "ms"]
OPTIONS = [{}] * 4 + [
    {"timezone": "Europe/Berlin"},
    {"time_unit": "ms"},
    {"ignore_series": ("a", "heat")},
    {"value_field": ("value",)},
    {"series_field": ("series",)},
]


def drawn_values(draw, name, count):
    numbers = draw.choices(VALUES, k=count) if draw.random() < 0.8 else range(count)
    kind = draw.choice([pl.Float64, pl.Float32, pl.Int16])
    return pl.Series(name, numbers, pl.Float64).cast(kind, strict=False)


def drawn(draw):
    is_long, is_ours = draw.random() < 0.6, draw.random() < 0.4
    names = draw.sample(NAMES, draw.randint(1, 3) if is_long else draw.choice([1, 1, 2]))
    names += draw.sample(UNTIDY, is_long and draw.random() < 0.2)
    start, step = datetime(draw.choice([1969, 2024, 2024]), 10, 25), timedelta(hours=draw.choice([0, 1, 24, 24]))
    rows = [(start + count * step, name) for count in range(draw.randint(1, 12)) for name in names]
    if draw.random() < 0.4:
        rows.sort(key=lambda row: names.index(row[1]))
    rows = draw.choice([rows, rows, rows, rows[::-1], draw.sample(rows, len(rows))])
    times, kind = pl.Series("timestamp" if is_ours else "time", [time for time, _ in rows]), draw.choice(TIMES)
    columns = [times.dt.epoch(kind) if isinstance(kind, str) else times.cast(kind)] * (draw.random() < 0.9)
    if is_long:
        header = "series" if is_ours else draw.choice(["series", "sensor", "name", "id"])
        columns.append(
            pl.Series(header, [name for _, name in rows], draw.choice([pl.String, pl.String, pl.Categorical]))
        )
    headers = ["value"] if is_ours else draw.sample(HEADERS, draw.choice([1, 1, 2, 3]))
    columns += [drawn_values(draw, name, len(rows)) for name in headers]
    return pl.DataFrame({column.name: column for column in columns})


def test_the_short_cuts_give_what_the_long_way_gives(monkeypatch):
    draw, named, planned, taken = random.Random(0), tidy.as_named, tidy.as_planned, []
    for name in ("as_named", "as_planned"):
        monkeypatch.setattr(tidy, name, lambda *_: None)
    for _ in range(1000):
        frame, settings = drawn(draw), Settings(**draw.choice(OPTIONS))
        try:
            found = {"named": named(frame, settings), "planned": planned(frame, frames._table(frame), settings)}
        except StreamguardError:
            with pytest.raises(StreamguardError):
                frames.read_frame(frame, settings)
            continue
        for way, readings in found.items():
            if readings is not None:
                batch = frames.read_frame(frame, settings)
                assert not batch.rejects
                assert_frame_equal(readings, batch.readings, check_exact=True)
                taken.append("wide" if len(readings) > len(frame) else way)
    assert min(map(taken.count, ("named", "planned", "wide"))) > 10


@pytest.mark.parametrize("order", ["timestamp", "series"])
def test_many_series_take_the_short_cut_in_turns_or_in_blocks(order):
    times = [datetime(2024, 1, 1, hour) for hour in (0, 0, 1, 1)]
    frame = pl.DataFrame({"timestamp": times, "series": list("abab"), "value": [1, 2, 3, 4]}).sort(order)
    assert tidy.as_named(frame, Settings())["value"].to_list() == frame["value"].to_list()


def test_text_in_our_own_column_of_names_is_a_name_whatever_it_looks_like():
    names = ["1.50", "2.25"]
    frame = pl.DataFrame({"timestamp": [datetime(2024, 1, 1)] * 2, "series": names, "value": [1.5, 2.5]})
    assert frames.read_frame(frame, Settings()).readings["series"].to_list() == names
