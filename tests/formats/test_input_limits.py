import gzip
import json
import tracemalloc

import polars as pl
import pytest

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.decoding import series_index
from streamguard.formats.decoding.message_limits import MAX_SERIES, MAX_SHAPES
from streamguard.formats.files import read_files
from streamguard.formats.kernels.faults import MAX_COLUMNS, MAX_DEPTH, MAX_KEPT, MAX_LINE, MAX_NAME
from streamguard.formats.kernels.scan_buffer import RECORDS

GOOD = '{"series":"a","value":1}\n'


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def fields(count):
    return json.dumps({f"f{number}": 1 for number in range(count)})


def named(length):
    return json.dumps({"series": "x" * length, "value": 1})


@pytest.mark.parametrize(("make", "limit"), [(nested, MAX_DEPTH), (fields, MAX_COLUMNS), (named, MAX_NAME - 2)])
def test_at_a_limit_and_past_it(from_stream, make, limit):
    assert from_stream(make(limit)).rejects == []
    assert from_stream(GOOD, make(limit + 1), "\n", GOOD)[:2] == ([(None, "a", 1.0)] * 2, [(2, "too_large")])


@pytest.mark.parametrize("good", [GOOD, "1700000000,a,1\n", "a b=1\n"])
def test_an_endless_line_is_refused_and_not_kept(from_files, good):
    content = gzip.compress((good * 20 + good.rstrip("}\n") + "7" * 3 * MAX_LINE + "\n" + good).encode(), 1)
    readings, rejects, details = from_files(content)
    assert (len(readings), rejects, len(details[0].raw)) == (21, [(21, "too_large")], MAX_KEPT)


def test_a_message_past_the_limit(from_messages):
    assert from_messages(named(MAX_LINE), GOOD)[:2] == ([(None, "a", 1.0)], [(0, "too_large")])


def test_an_array_that_would_multiply_its_envelope(from_messages):
    bomb = fields(10_000)[:-1] + ',"data":[' + ",".join(["{}"] * 10_000) + "]}"
    assert from_messages(GOOD, bomb, GOOD)[:2] == ([(None, "a", 1.0)] * 2, [(1, "too_large")])


@pytest.mark.parametrize(
    ("item", "count"), [('{"k%d":1}', MAX_SHAPES + 1), ('{"name":"s%d","a":1,"b":2}', MAX_SERIES // 2 + 1)]
)
def test_a_message_with_too_many_shapes_or_series_is_refused_whole(from_messages, from_stream, item, count):
    items = ",".join(item % number for number in range(count))
    for message in (f"[{items}]", f'{{"data":[{items}]}}'):
        assert from_messages(GOOD, message, GOOD)[:2] == ([(None, "a", 1.0)] * 2, [(1, "too_large")])
    assert from_stream(GOOD + message + "\n" + GOOD)[:2] == ([(None, "a", 1.0)] * 2, [(2, "too_large")])


def test_a_long_backlog_in_one_message_is_read(from_messages):
    items = ",".join(f'{{"id":{number},"ts":{number},"a":1}}' for number in range(MAX_SERIES + 1))
    readings, rejects, _ = from_messages(f'{{"device":"x","data":[{items}]}}')
    assert (len(readings), {name for _, name, _ in readings}, rejects) == (MAX_SERIES + 1, {'a{device="x"}'}, [])


def test_a_table_with_too_many_columns(from_files):
    with pytest.raises(StreamguardError, match="the limit is 20,000"):
        from_files("".join(",".join([cell] * (MAX_COLUMNS + 1)) + "\n" for cell in "a1"))


@pytest.mark.parametrize("line", ["1\n", '{"a":1}\n'])
def test_more_records_than_a_sheet_holds(from_stream, from_messages, line):
    for read in (from_stream, from_messages):
        readings, rejects, _ = read(line * (RECORDS + 5))
        assert (len(readings), rejects) == (RECORDS + 5, [])


def test_names_are_forgotten_when_there_are_too_many(from_stream, monkeypatch):
    monkeypatch.setattr(series_index, "_MAX_ENTRIES", 10)
    pieces = [f"s/{number} {number}\ns/0 0\n" for number in range(50)]
    assert all(name == f"s/{value:.0f}" for _, name, value in from_stream(*pieces).readings)


def test_blank_lines_without_end(from_stream):
    assert from_stream("\n" * 2_000_000, GOOD).readings == [(None, "a", 1.0)]


@pytest.mark.parametrize("around", ['{"%s":%s}', '{"tags":{"%s":"x"},"fields":%s}', '{"%s":[%s]}'])
def test_a_long_key_is_not_multiplied_by_the_fields_below_it(from_stream, around):
    tracemalloc.start()
    result = from_stream(GOOD, around % ("k" * 2**20, fields(1000)), "\n", GOOD)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result[:2], peak < 100 * 2**20) == (([(None, "a", 1.0)] * 2, [(2, "too_large")]), True)


def test_long_text_in_parquet_is_unpacked_a_little_at_a_time(tmp_path):
    pl.DataFrame({"series": ["x" * 2**20] * 40 + ["a"], "value": 1.0}).write_parquet(path := tmp_path / "long")
    batches = list(read_files([path], Settings()))
    assert max(len(batch.rejects) for batch in batches) < 10
    assert [name for batch in batches for name in batch.readings["series"]] == ["a"]
