import errno
import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.transports.parquet import GrowingParquet, growing, tail

PATH = Path("rows.parquet")


@pytest.fixture(autouse=True)
def _in_an_empty_folder_and_never_due(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(growing, "_SECONDS_FOR_EACH_GROUP", 1e9)


def table(seed, rows=10):
    return pl.DataFrame({"series": f"s{seed}", "value": np.random.default_rng(seed).normal(size=rows)})


def run(*tables, path=PATH, success=True):
    sink = GrowingParquet(str(path))
    for each in tables:
        sink.write(each)
    sink.confirm()
    sink.close(success)


def read(path=PATH):
    """Two readers that share no code agree."""
    found = pl.read_parquet(path)
    assert found.equals(pl.DataFrame(pq.read_table(path)))
    return found


def test_earlier_rows_are_not_written_again(monkeypatch):
    run(large := table(0, 100_000))
    before, written, put = PATH.stat(), [], tail._put
    monkeypatch.setattr(tail, "_put", lambda *given: (written.append(len(given[2])), put(*given)))
    monkeypatch.setattr(growing, "_SECONDS_FOR_EACH_GROUP", 0)
    run(table(1), table(2), table(3))
    assert read().equals(pl.concat([large, table(1), table(2), table(3)]))
    assert pq.read_metadata(PATH).num_row_groups == 4
    assert PATH.stat().st_ino == before.st_ino
    assert 0 < sum(written) < before.st_size / 50
    assert list(Path().iterdir()) == [PATH]


def test_after_a_crash_at_any_step_the_file_is_whole_and_the_next_run_repeats_nothing(monkeypatch, tmp_path_factory):
    run(table(0))
    run(table(1), table(2), success=False)
    copies = tmp_path_factory.mktemp("crashes")
    crashes, put, unlink = [], tail._put, Path.unlink

    def crash():
        crashes.append(shutil.copytree(".", copies / str(len(crashes))) / PATH)

    with monkeypatch.context() as patch:
        patch.setattr(growing, "GROUP_ROWS", 10)
        patch.setattr(tail, "_put", lambda *given: (crash(), put(*given), crash()))
        patch.setattr(Path, "unlink", lambda path, **how: (crash(), unlink(path, **how), crash()))
        run(table(0).clear())
    assert {len(read(path)) for path in crashes} == {10, 20, 30}
    for path in crashes:
        run(table(3), path=path)
        assert read(path).equals(pl.concat(map(table, range(4))))


def test_a_full_disk_leaves_the_file_as_it_was_and_loses_nothing(monkeypatch):
    run(table(0))
    before, calls, put = PATH.read_bytes(), itertools.count(), tail._put

    def half(file, place, data):
        if next(calls):
            return put(file, place, data)
        put(file, place, data[: len(data) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tail, "_put", half)
    with pytest.raises(StreamguardError, match="No space"):
        run(table(1))
    assert PATH.read_bytes() == before
    run(table(2))
    assert read().equals(pl.concat(map(table, range(3))))


def test_a_file_and_a_journal_as_the_first_release_left_them_are_carried_on():
    pq.write_table(table(0).to_arrow(), PATH, use_dictionary=["series"])
    content = table(1).write_ipc_stream(None).getvalue()
    Path("rows.parquet.journal").write_bytes(len(content).to_bytes(4) + content)
    run(table(2))
    assert read().equals(pl.concat(map(table, range(3))))


def test_a_file_of_another_layout_is_carried_on():
    arrow = table(0).to_arrow()
    pq.write_table(arrow.cast(arrow.schema.set(1, arrow.field(1).with_nullable(False))), PATH)
    run(missing := table(1).with_columns(value=pl.lit(None, pl.Float64)))
    assert read().equals(pl.concat([table(0), missing]))


def test_a_file_that_is_moved_away_is_begun_again():
    sink = GrowingParquet(str(PATH))
    sink.write(table(0))
    PATH.rename("old.parquet")
    sink.close(True)
    assert read().equals(table(0))


def test_an_undo_is_not_applied_to_another_file():
    run(table(0))
    tail.save_undo(PATH, Path("rows.parquet.undo"))
    Path("rows.parquet.journal").touch()
    table(1, 1000).write_parquet(PATH)
    run(table(2))
    assert read().equals(pl.concat([table(1, 1000), table(2)]))


def test_a_journal_with_other_columns_is_refused_and_kept():
    run(table(0).drop("series"), success=False)
    with pytest.raises(SettingsError, match="other columns"):
        run(table(1))
    run(table(1).drop("series"))
    assert read().equals(pl.concat([table(0), table(1)]).drop("series"))
