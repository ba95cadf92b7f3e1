import numpy as np
import polars as pl
import pytest

from streamguard.core.errors import StreamguardError
from streamguard.core.records import READINGS, Batch
from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.state import FolderKeeper, Receipt, StateFolder

VALUES = np.random.default_rng(2).normal(20, 1, 400)
TABLE = pl.DataFrame({"timestamp": np.arange(400) * 60 * 10**9, "series": "a", "value": VALUES}).cast(READINGS)


def crashed_after_three_batches(path, calls=None):
    calls = [] if calls is None else calls
    with StateFolder(path) as folder:
        keeper = FolderKeeper(folder, engine := Engine(Settings()), Vitals(), 3600)
        keeper.begin()
        for done in (100, 200, 300):
            receipt = Receipt({"done": done}, lambda: calls.append(f"safe to {folder.notes()['done']}"))
            batch = Batch(TABLE[done - 100 : done], position=receipt)
            engine.process(batch.readings)
            keeper.keep(batch, lambda: calls.append("outputs"))
    return path / "journal"


def resumed(path):
    """Where the next run goes on, having checked that its rows are those of an uncut run."""
    with StateFolder(path) as folder:
        keeper = FolderKeeper(folder, engine := Engine(Settings()), Vitals(), 3600)
        keeper.begin()
    done = keeper.notes["done"]
    assert engine.process(TABLE[done:]).rows.equals(Engine(Settings()).process(TABLE).rows[done:])
    return done


def test_a_batch_is_acknowledged_once_it_is_safe(tmp_path):
    journal = crashed_after_three_batches(tmp_path, calls := [])
    assert calls == ["outputs", "safe to 100", "outputs", "safe to 200", "outputs", "safe to 300"]
    assert journal.stat().st_mode & 0o777 == 0o600
    assert resumed(tmp_path) == 300
    assert not journal.exists()


@pytest.mark.parametrize("stump", [b"", bytes(50)])
def test_a_torn_last_entry_is_dropped(tmp_path, stump):
    journal = crashed_after_three_batches(tmp_path)
    journal.write_bytes(journal.read_bytes()[:-50] + stump)
    assert resumed(tmp_path) == 200


def test_a_journal_left_beside_a_later_snapshot_is_not_learned_twice(tmp_path):
    journal = crashed_after_three_batches(tmp_path)
    content = journal.read_bytes()
    resumed(tmp_path)
    journal.write_bytes(content)
    assert resumed(tmp_path) == 300


def test_damage_before_the_end_is_refused(tmp_path):
    journal = crashed_after_three_batches(tmp_path)
    journal.write_bytes(journal.read_bytes().replace(b'"done": 100', b'"done": 101'))
    with pytest.raises(StreamguardError, match="damaged"):
        resumed(tmp_path)
