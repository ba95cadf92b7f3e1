import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.transports import parquet
from streamguard.transports.sinks import format_of, open_sink

TABLE = pl.DataFrame({"series": ["a"], "value": [1.5]})


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, *tables, append=False, success=True):
    sink = open_sink(name, format_of(name), append=append)
    try:
        for table in tables or [TABLE]:
            sink.write(table)
        sink.confirm()
    finally:
        sink.close(success)


@pytest.mark.parametrize(
    ("name", "before", "kept"),
    [
        ("out.csv", "", "series,value\n"),
        ("out.csv", "series,value", "series,value\n"),
        ("out.csv", "\ufeffseries,value\r\nb,2\r\n", "\ufeffseries,value\r\nb,2\r\n"),
        ("out.csv", "series,value\nb,2\nc,12", "series,value\nb,2\n"),
        ("out.csv", 'series,value\nb,2\n"c,', "series,value\nb,2\n"),
        ("out.jsonl", '{"value":2}', '{"value":2}\n'),
        ("out.jsonl", '{"value":2}\n{"val', '{"value":2}\n'),
        ("out.jsonl", "a note", "a note\n"),
    ],
)
def test_appending_keeps_every_whole_row_and_drops_a_torn_one(name, before, kept):
    Path(name).write_bytes(before.encode())
    write(name, append=True)
    assert Path(name).read_bytes().decode() == kept + (
        "a,1.5\n" if name == "out.csv" else '{"series":"a","value":1.5}\n'
    )


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_file_with_other_columns_is_not_appended_to(name):
    write(name, TABLE.drop("series"))
    before = Path(name).read_bytes()
    with pytest.raises(SettingsError, match="Cannot append"):
        write(name, append=True)
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_a_failed_run_replaces_nothing_and_leaves_nothing(name):
    Path(name).write_text("earlier")
    write(name, success=False)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {name: "earlier"}


def test_replacing_keeps_a_link_and_the_permissions():
    Path("real.tsv").touch(0o600)
    Path("out.tsv").symlink_to("real.tsv")
    write("out.tsv")
    assert Path("out.tsv").is_symlink()
    assert Path("real.tsv").read_text() == "series\tvalue\na\t1.5\n"
    assert stat.S_IMODE(Path("real.tsv").stat().st_mode) == 0o600


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize(("name", "read"), [("pipe.csv", pl.read_csv), ("pipe.parquet", pl.read_parquet)])
def test_a_named_pipe_is_written_and_not_replaced(name, read, append):
    os.mkfifo(name)
    with ThreadPoolExecutor() as pool:
        content = pool.submit(Path(name).read_bytes)
        write(name, append=append)
    assert read(content.result()).equals(TABLE)
    assert Path(name).is_fifo()


def test_parquet_on_a_full_disk_fails_clearly():
    Path("full.parquet").symlink_to("/dev/full")
    with pytest.raises(StreamguardError, match="No space left on device"):
        write("full.parquet")


def test_parquet_is_written_in_groups_as_rows_come(monkeypatch):
    monkeypatch.setattr(parquet.sink, "GROUP_ROWS", 10)
    monkeypatch.setattr(parquet.sink, "_MOST_PIECES", 3)
    tables = [TABLE.with_columns(value=float(number)) for number in range(30)]
    write("out.parquet", *tables)
    assert pl.read_parquet("out.parquet").equals(pl.concat(tables))


@pytest.mark.parametrize("torn", [b"", b"\0\0", b"\0\0\1\0half a table"])
def test_confirmed_parquet_rows_survive_a_crash(torn, monkeypatch):
    monkeypatch.setattr(parquet.growing, "_SECONDS_FOR_EACH_GROUP", 1e9)
    write("out.parquet", append=True)
    write("out.parquet", TABLE.with_columns(value=2.5), append=True, success=False)
    assert pl.read_parquet("out.parquet").equals(TABLE)
    with Path("out.parquet.journal").open("ab") as journal:
        journal.write(torn)
    write("out.parquet", TABLE.with_columns(value=3.5), append=True)
    assert pl.read_parquet("out.parquet")["value"].to_list() == [1.5, 2.5, 3.5]
    assert [path.name for path in Path().iterdir()] == ["out.parquet"]
