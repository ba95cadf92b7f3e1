import bz2
import gzip
import io
import itertools
import json
import lzma
import os
import threading
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.annotated_table import AnnotatedTable
from streamguard.formats.files import read_files
from streamguard.formats.frames import read_frame
from streamguard.formats.history.bookmarks import Bookmarks
from streamguard.formats.stream import StreamDecoder

HEADER = "timestamp,series,value\n"


def rows(steps, names="ab"):
    return "".join(f"{1_700_000_000 + step},{name},{step}\n" for step in steps for name in names)


def values(result):
    return [value for *_, value in result.readings]


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, lambda text: bz2.compress(text, 1)])
def test_packed_files(from_files, pack):
    assert values(from_files(pack((HEADER + rows(range(3), "a")).encode()))) == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress((HEADER + rows(range(999))).encode())[:-99], "Cannot read .* ended before"),
        (b"PK\x03\x04....", "workbook"),
        (parquet(pl.DataFrame({"value": [1.0]}))[:-20], "Cannot read"),
    ],
    ids=["gzip", "workbook", "parquet"],
)
def test_a_file_that_cannot_be_read_names_the_cause(from_files, content, cause):
    with pytest.raises(StreamguardError, match=cause):
        from_files(content)


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "none", tmp_path):
        with pytest.raises(StreamguardError, match=f"Cannot read {path}: "):
            next(read_files([path], Settings()))


def test_a_long_file_comes_in_batches_with_progress(tmp_path):
    path = tmp_path / "array.json"
    path.write_text(json.dumps([{"series": "a", "value": number} for number in range(200_000)]))
    batches = list(read_files([path], Settings()))
    assert pl.concat(batch.readings for batch in batches)["value"].to_list() == list(range(200_000))
    assert 0 < batches[0].position.done < batches[-1].position.done == batches[-1].position.total == path.stat().st_size


def test_a_named_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    writer = threading.Thread(target=path.write_bytes, args=[gzip.compress((HEADER + rows([1, 2])).encode())])
    writer.start()
    assert sum(len(batch.readings) for batch in read_files([path], Settings())) == 4
    writer.join()


def test_newest_first_is_reversed_across_batches(from_files):
    result = from_files(HEADER + rows(range(80_000, 40_000, -1)) + "broken\n" + rows(range(40_000, -1, -1)))
    assert values(result) == [step for step in range(80_001) for _ in "ab"]
    assert result.rejects == [(80_002, "wrong_columns")]


def test_only_a_descent_within_every_series_reverses(from_files):
    assert values(from_files(HEADER + rows([3, 2, 1], "a") + rows([6, 5, 4], "b"))) == [4, 5, 6, 1, 2, 3]
    assert values(from_files(HEADER + rows([4, 5], "a") + rows([1, 2], "b"))) == [4, 5, 1, 2]
    assert values(from_files(HEADER + rows(range(99, 0, -1), "a") + rows([1, 2], "b")))[0] == 99
    assert values(from_files(HEADER + rows([2, 1, 3, 4], "a"))) == [2, 1, 3, 4]


def test_several_files_are_one_history(from_files):
    late, early = HEADER + rows([3, 4], "a"), '{"ts":1700000001,"series":"a","value":1}'
    assert values(from_files(late, early)) == [1, 3, 4]
    assert values(from_files(late, HEADER + rows([1], "b"))) == [3, 4, 1]


def read_on(path, marks, batches=None, **options):
    found, bookmarks = [], Bookmarks(marks or {})
    for batch in itertools.islice(read_files([path], Settings(**options), bookmarks=bookmarks), batches):
        found += batch.readings["value"].to_list() + [reject.reason for reject in batch.rejects]
    return found, json.loads(json.dumps(bookmarks.notes()))


def test_marks_skip_what_was_read_of_a_grown_moved_or_packed_file(tmp_path):
    path, moved = tmp_path / "log.csv", tmp_path / "log.1.csv.gz"
    path.write_text(first := HEADER + rows([1, 2], "a") + "broken\n")
    found, marks = read_on(path, [])
    assert (found, read_on(path, marks)[0]) == ([1, 2, "wrong_columns"], [])
    moved.write_bytes(gzip.compress((first + rows([3], "a")).encode()))
    path.write_text(HEADER + rows([4, 5], "a"))
    found, marks = read_on(moved, marks)
    assert (found, read_on(path, marks)[0], read_on(moved, marks)[0]) == ([3], [4, 5], [])


def test_marks_resume_in_the_middle_and_at_the_top(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(HEADER + rows(range(150_000, 0, -1), "a"))
    first, marks = read_on(path, [], batches=1)
    path.write_text(HEADER + rows(range(150_002, 0, -1), "a"))
    assert 0 < len(first) < 150_000
    assert first + read_on(path, marks)[0] == list(range(1, 150_003))


@pytest.mark.parametrize("line", ["170000000{0},a,{0}1.25\r\n", '{{"ts":170000000{0},"series":"a","value":{0}1.25}}\n'])
def test_a_growing_file_may_be_caught_at_any_byte(tmp_path, line):
    path, marks, found = tmp_path / "log", [], []
    content = (HEADER * (line[0] != "{") + "".join(map(line.format, range(1, 6)))).encode()
    for end in range(len(content) - 2 * len(line.format(1)), len(content) + 1):
        path.write_bytes(content[:end])
        more, marks = read_on(path, marks)
        found += more
    assert found == [11.25, 21.25, 31.25, 41.25, 51.25]


def test_a_finished_file_needs_no_last_line_end(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(HEADER + rows([11, 12, 13], "a").rstrip())
    assert read_on(path, [])[0] == [11, 12, 13]
    path.write_text(HEADER + rows([11, 12], "a") + "1700000013,a,3")
    assert (read_on(path, [])[0], read_on(path, [], flush=True)[0]) == ([11, 12], [11, 12, 3])
    os.utime(path, (0, 0))
    assert read_on(path, [])[0] == [11, 12, 3]


def test_files_without_times_are_not_mistaken_for_each_other(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("value\n0\n0\n")
    assert read_on(tmp_path / "b", read_on(tmp_path / "a", [])[1])[0] == [0, 0]


@pytest.mark.parametrize(
    ("content", "label", "wanted"),
    [
        ("a,b,anomaly\n1,2,0.0\n3,4,1.0\n", "auto", [False, False, True, True]),
        ("a,b,label_a,label_b\n1,2,1,0\n", "auto", [True, False]),
        ("a,cause\n1,\n2,leak\n3,no\n", "cause", [False, True, False]),
        ('{"value":1,"label":false}\n{"value":1,"label":true}\n', "auto", [False, True]),
    ],
)
def test_labels(tmp_path, content, label, wanted):
    (path := tmp_path / "labelled").write_text(content)
    assert (
        pl.concat(batch.readings for batch in read_files([path], Settings(), label=label))["label"].to_list() == wanted
    )


MOMENTS = [datetime(2024, 1, 31, hour) for hour in (1, 2, 3)]
FRAMES = {
    "long": {"timestamp": MOMENTS, "series": ["a", "b", "a"], "value": [None, 2.0, float("inf")]},
    "epoch": {"ts": [1, 2, 3], "series": pl.Series(["a", "b", "a"], dtype=pl.Categorical), "value": [1, 2, 3]},
    "milliseconds": {"ts": [1_700_000_000_000 + n for n in range(3)], "a": [1, 2, 3]},
    "wide": {"when": MOMENTS, "a": [1.0, None, 3.0], "b": [4, 5, 6]},
    "wide, begun late": {"date": [moment.date() for moment in MOMENTS], "a": [1.0, 2.0, 3.0], "b": [None, 5, 6]},
    "zoned": {"time": pl.Series(MOMENTS).dt.replace_time_zone("Asia/Tokyo"), "id": [1, 2, 1], "a": [0.1, 0.2, 0.3]},
    "text": {"time": ["31/01/2024", "01/02/2024", "x"], "a": ["1", "n/a", "3"]},
    "newest first": {"time": MOMENTS[::-1], "value": [3.0, 2.0, 1.0]},
    "a key": {"time": MOMENTS * 2, "oven": list("xxxyyy"), "a": [0.5] * 6},
    "no time": {"value": [1.0, float("nan"), 3.0]},
}


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_and_parquet_read_as_their_csv_does(from_files, name, zone):
    frame = pl.DataFrame(FRAMES[name])
    wanted = from_files(frame.write_csv(), timezone=zone).readings
    readings = read_frame(frame, Settings(timezone=zone)).readings
    assert len(wanted) >= 2
    assert readings.select(pl.col("timestamp").dt.to_string("%FT%T%.f"), "series", "value").rows() == wanted
    assert from_files(parquet(frame), timezone=zone).readings == wanted


def test_each_reading_of_a_frame_knows_its_row():
    frame = pl.DataFrame({"time": MOMENTS[::-1], "device": ["x\ny"] * 3, "m": [{"a": 1, "b": 2}] * 3, "raw": [[1]] * 3})
    readings = read_frame(frame, Settings()).readings
    assert readings["origin"].to_list() == [2, 2, 1, 1, 0, 0]
    assert readings["series"][1] == 'm.b{device="x y"}'
    assert read_frame(pl.DataFrame({"a": [None, 1, None]}), Settings()).readings["origin"].to_list() == [1, 2]


def own_table(path, content):
    """Flags values above 2 and caps them, and hands the verdicts back late and out of order."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = AnnotatedTable(treats=True)
    readings = pl.concat(batch.readings for batch in read_files([path], Settings(), table=table))
    verdicts = readings.with_columns(outlier=pl.col("value").fill_null(0) > 2, clean=pl.col("value").clip(None, 2))
    return pl.concat([table.fill(verdicts[1:].reverse()), table.fill(verdicts[:1]), table.finish()])


def test_the_own_table_has_verdicts_beside_each_series(tmp_path):
    table = own_table(tmp_path / "t", 'Log\n#;Date;a;note;b\n1;31.01.2024;1,5;"x;y";\n2;01.02.2024;9;;1\n3;?!;1;;1\n')
    assert table.columns == ["#", "Date", "a", "a_flag", "a_clean", "note", "b", "b_flag", "b_clean"]
    assert table.rows() == [
        ("1", "31.01.2024", "1,5", False, 1.5, "x;y", None, None, None),
        ("2", "01.02.2024", "9", True, 2.0, None, "1", False, 1.0),
        ("3", "?!", "1", None, None, None, "1", None, None),
    ]


def test_the_own_table_of_parquet_keeps_its_types(tmp_path):
    frame = pl.DataFrame({"time": MOMENTS, "a": [1, None, 2**60 + 1], "on": [True, None, False], "note": list("xyz")})
    frame = frame.with_columns(seen=pl.col("time").dt.replace_time_zone("UTC"), day=pl.col("time").dt.date(), b=0.1)
    assert_frame_equal(own_table(tmp_path / "t", parquet(frame)).select(frame.columns), frame)


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame({"time": MOMENTS, "a": 1.5}).with_columns(pl.col("time").dt.replace_time_zone("Europe/Berlin")),
        pl.DataFrame({"ts": [1, 2, 3], "a": pl.Series([1.1, None, float("nan")], dtype=pl.Float32)}),
        pl.DataFrame({"a": [1, None, 3]}),
    ],
    ids=["zone", "only numbers", "one column"],
)
def test_the_own_table_of_parquet_keeps_zones_and_nulls(tmp_path, frame):
    assert_frame_equal(own_table(tmp_path / "t", parquet(frame)).select(frame.columns), frame, check_exact=True)


def test_the_own_table_of_messages_has_every_field(tmp_path):
    table = own_table(tmp_path / "t", '{"a":3}\n{"a":1,"m":{"b":4}}\n')
    assert table.select("a_flag", "m.b", "m.b_flag").rows() == [(True, None, None), (False, "4", True)]


def test_a_series_that_began_in_earlier_input_has_its_empty_cells(from_files, tmp_path):
    first, second = "time,a,b\n1,1,2\n", "time,a,b,c\n2,,3,\n"
    assert values(from_files(first, second)) == [1, 2, None, 3]
    assert StreamDecoder(Settings(), known={"a": (0, 0)}).feed(second.encode()).readings["value"].to_list() == [None, 3]
    assert read_frame(pl.read_csv(second.encode()), Settings(), {"a": (0, 0)}).readings["value"].to_list() == [None, 3]
    (path := tmp_path / "log.csv").write_text(second + "3,4,5,6\n")
    marks = read_on(path, [])[1]
    path.write_text(path.read_text() + "4,7,8,\n")
    batches = read_files([path], Settings(), bookmarks=Bookmarks(marks), known=dict.fromkeys("abc", (0, 0)))
    assert [value for batch in batches for value in batch.readings["value"]] == [7, 8, None]
