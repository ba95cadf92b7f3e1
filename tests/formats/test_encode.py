import csv
import io
import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from streamguard.core.events import iso
from streamguard.core.records import READINGS, ROWS, TIME, TREATED_ROWS
from streamguard.formats import encode, row_text


def json_lines(table):
    return b"".join(encode.json_lines(table))


def csv_lines(table, *dialect):
    return b"".join(encode.csv_lines(table, *dialect))


def cells(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


def numbers(random, count):
    """Any bits at all, a few decimals at each size, and the neighbours of each power of ten."""
    powers = 10.0 ** random.integers(-12, 18, count)
    kinds = [
        random.integers(0, 2**64, count, np.uint64).view(float),
        random.integers(-(10 ** random.integers(1, 17, count)), 10**6) / 10.0 ** random.integers(0, 11, count),
        np.nextafter(powers, powers * random.integers(0, 3, count)),
        random.choice([0.0, -0.0, np.nan, 9999999.99999999, 10000.0001], count),
    ]
    values = np.choose(random.integers(0, len(kinds), count), kinds)
    return pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)


def made_up_rows(seed, count, schema):
    random = np.random.default_rng(seed)
    grain = random.choice([1, 10**3, 10**6, 10**9], count)
    times = pl.Series(np.repeat(random.integers(-(2**63) + 10**9, 2**63, count) // grain * grain, 2)[:count])
    letters = [*map(chr, range(128)), *"é温😀", *["plain"] * 200]
    columns = {
        "timestamp": times.set(pl.Series(random.random(count) < 0.1), None),
        "series": ["s" + "".join(random.choice(letters, random.integers(12))) for _ in range(count)],
    }
    for name, kind in list(schema.items())[2:]:
        words = [None, *kind.categories] if isinstance(kind, pl.Enum) else [None, False, True]
        chosen = [words[place] for place in random.integers(0, len(words), count)]
        columns[name] = numbers(random, count) if kind == pl.Float64 else pl.Series(chosen, dtype=kind)
    return pl.DataFrame(columns).cast(schema)


@pytest.mark.parametrize("schema", [READINGS, ROWS, TREATED_ROWS], ids=len)
@pytest.mark.parametrize("count", [1, 63, 64, 9000])
def test_rows_are_written_as_polars_writes_them(count, schema):
    rows = made_up_rows(count, count, schema)
    times = [None if time is None else iso(time) for time in rows["timestamp"].to_physical()]
    in_words = rows.with_columns(timestamp=pl.Series(times, dtype=pl.String))
    assert row_text.are_rows(rows)
    assert json_lines(rows) == in_words.write_ndjson().encode()
    for separator in ",\t":
        assert csv_lines(rows, separator) == in_words.write_csv(include_header=False, separator=separator).encode()


def test_each_day_has_its_date():
    days = np.arange("1678-01-01", "2262-01-01", dtype="datetime64[D]")
    rows = pl.DataFrame({"timestamp": days, "series": "a", "value": 1.0}).cast(READINGS)
    assert csv_lines(rows).decode().splitlines() == [f"{day}T00:00:00Z,a,1.0" for day in days.astype(str)]


@pytest.mark.parametrize("size", [0, 300_000])
def test_a_name_of_escapes_is_written_whole(size):
    rows = pl.DataFrame({"timestamp": None, "series": ["\x01" * size] * 3, "value": 1.0}).cast(READINGS)
    assert [json.loads(line) for line in json_lines(rows).splitlines()] == rows.to_dicts()


def test_numbers_keep_every_bit():
    rows = made_up_rows(0, 4000, READINGS).drop_nulls("value")
    assert [json.loads(line)["value"] for line in json_lines(rows).splitlines()] == rows["value"].to_list()
    assert [float(value) for *_, value in cells(csv_lines(rows))] == rows["value"].to_list()


@pytest.mark.parametrize("repeats", [1, 50])
@pytest.mark.parametrize("grains", [[10**9], [1, 10**3, 10**6, 10**9]])
@pytest.mark.parametrize("count", [1, 3, 2000])
def test_times_are_written_as_events_write_them_whatever_the_batch(count, grains, repeats):
    random = np.random.default_rng(count)
    grain = random.choice(grains, count)
    times = [None, *np.repeat(random.integers(-(2**63) + 10**9, 2**63, count) // grain * grain, repeats).tolist()]
    table = pl.DataFrame({"timestamp": pl.Series(times).cast(TIME), "other": 0})
    wanted = [None, *map(iso, times[1:])]
    assert [json.loads(line)["timestamp"] for line in json_lines(table).splitlines()] == wanted
    assert [time or None for time, _ in cells(csv_lines(table))] == wanted
    assert [json.loads(line)["timestamp"] for line in json_lines(table[1:]).splitlines()] == wanted[1:]


def test_a_lone_row_is_written_as_it_would_be_among_many():
    random = np.random.default_rng(0)
    values = np.r_[random.integers(0, 2**64, 238, np.uint64).view(float), 10.0 ** np.arange(-30, 30), np.nan, np.inf]
    table = pl.DataFrame({"value": values, "series": list(map(chr, range(300))), "flag": values > 1, "none": None})
    table = table.with_columns(time=pl.Series(random.integers(-(2**62), 2**62, 300)).cast(TIME))
    assert b"".join(map(json_lines, table.iter_slices(1))) == json_lines(table)


def test_numbers_keep_every_bit_in_any_other_table():
    values = np.random.default_rng(0).integers(0, 2**64, 2000, np.uint64).view(float)
    table = pl.DataFrame({"value": values[np.isfinite(values)]})
    assert [json.loads(line)["value"] for line in json_lines(table).splitlines()] == table["value"].to_list()
    assert [float(value) for (value,) in cells(csv_lines(table))] == table["value"].to_list()


@pytest.mark.parametrize("count", [1, 3000])
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Berlin"])
def test_the_times_of_any_other_table_keep_their_meaning(zone, unit, count):
    times = pl.Series("at", [datetime(2024, 3, 1, 12, 30, 15)] * count, pl.Datetime(unit)).dt.replace_time_zone(zone)
    written = json.loads(json_lines(times.to_frame()).splitlines()[-1])["at"], cells(csv_lines(times.to_frame()))[-1][0]
    assert [datetime.fromisoformat(text) for text in written] == [times[0]] * 2


@pytest.mark.parametrize("padding", [0, 2000])
@pytest.mark.parametrize("name", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "\r=1", '=a,"b"\n'])
def test_a_name_like_a_formula_stays_text_in_csv_and_unchanged_in_json(name, padding):
    table = pl.DataFrame({name: ["plain"] * padding + [name, None], "value": -1.5})
    assert cells(encode.csv_header(table)) == [[f"'{name}", "value"]]
    assert cells(csv_lines(table))[padding:] == [[f"'{name}", "-1.5"], ["", "-1.5"]]
    assert json.loads(json_lines(table).splitlines()[padding]) == {name: name, "value": -1.5}
    rows = table[:-1].select(timestamp=pl.lit(None, TIME), series=pl.nth(0), value="value")
    assert cells(csv_lines(rows))[padding] == ["", f"'{name}", "-1.5"]


def test_other_text_is_left_as_it_is():
    names = ["a=b", "-5", "-5,25", "+1e-3", 'temp{room="2",x="é"}', "two\nlines", "-"]
    assert cells(csv_lines(pl.DataFrame({"series": names}))) == [[name] for name in names]
