import csv
import io
import json

import numpy as np
import polars as pl
import pytest

from streamguard.events import iso
from streamguard.formats.encode import csv_header, csv_lines, json_lines
from streamguard.records import TIME


def cells(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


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


def test_numbers_keep_every_bit():
    values = np.random.default_rng(0).integers(0, 2**64, 2000, np.uint64).view(float)
    table = pl.DataFrame({"value": values[np.isfinite(values)]})
    assert [json.loads(line)["value"] for line in json_lines(table).splitlines()] == table["value"].to_list()
    assert [float(value) for (value,) in cells(csv_lines(table))] == table["value"].to_list()


@pytest.mark.parametrize("padding", [0, 2000])
@pytest.mark.parametrize("name", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "\r=1", '=a,"b"\n'])
def test_a_name_like_a_formula_stays_text_in_csv_and_unchanged_in_json(name, padding):
    table = pl.DataFrame({name: ["plain"] * padding + [name, None], "value": -1.5})
    assert cells(csv_header(table)) == [[f"'{name}", "value"]]
    assert cells(csv_lines(table))[padding:] == [[f"'{name}", "-1.5"], ["", "-1.5"]]
    assert json.loads(json_lines(table).splitlines()[padding]) == {name: name, "value": -1.5}


def test_other_text_is_left_as_it_is():
    names = ["a=b", "-5", "-5,25", "+1e-3", 'temp{room="2",x="é"}', "two\nlines", "-"]
    assert cells(csv_lines(pl.DataFrame({"series": names}))) == [[name] for name in names]
