"""Before a release, `python -m tools.state_fixture` renews the snapshots of the version that is not out yet."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import streamguard
from streamguard.pipeline.state import snapshot
from tools.state_fixture import LEARNED, OPTIONS, readings, replay

RELEASED = Path(__file__).parent / "released"
# What a migration reads and does not keep, as the part that it belonged to has been replaced.
RETIRED = {
    "0.1.0": (
        *("detector.sight.", "detector.context.", "detector.sustained.", "detector.episode.open_until"),
        *("detector.episode.lasting", "detector.episode.lagging_until", "detector.model.spread_ratio"),
        *("group.group.incident_until", "group.group.incident_severity"),
        *(
            f"detector.alerts.{alarm}.{name}"
            for alarm in ("warning", "critical", "fault")
            for name in ("bar", "raised")
        ),
    )
}
every_snapshot = pytest.mark.parametrize(
    "saved", sorted(RELEASED.glob("*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)


def stored(folder):
    """Each field of each bank in a folder's snapshot, by its path."""
    data = (folder / "snapshot").read_bytes()
    learned = snapshot.decode(data[8 + int.from_bytes(data[:8], "little") + 8 :])
    assert learned.names == ["a", "b"]
    return dict(leaf for name, records in learned.banks.items() for leaf in leaves(name, records))


def leaves(path, records):
    if not records.dtype.names:
        yield path, records
    for name in records.dtype.names or ():
        yield from leaves(f"{path}.{name}", records[name])


@every_snapshot
def test_everything_stored_opens_whole(saved, tmp_path, capfd):
    kept = shutil.copytree(saved, tmp_path / "kept")
    assert replay(readings().head(LEARNED), kept, *OPTIONS[saved.name]).is_empty()
    assert "afresh" not in capfd.readouterr().err
    before, after = stored(saved), stored(kept)
    for path, values in before.items():
        if not path.startswith(RETIRED.get(saved.parent.name, ())):  # an array may have grown
            np.testing.assert_array_equal(after[path][tuple(map(slice, values.shape))], values, path)


@every_snapshot
def test_the_run_carries_on_where_it_stopped(saved, tmp_path):
    rows = replay(readings(), shutil.copytree(saved, tmp_path / "kept"), "--flush", *OPTIONS[saved.name])
    later = readings().slice(LEARNED)
    assert rows.sort("timestamp", "series")["value"].tail(len(later)).equals(later["value"])
    assert len(rows) > len(later) if saved.name == "auto" else len(rows) == len(later)  # rows waited in it
    assert (rows["status"] == "warmup").sum() <= 1  # a season after the missing reading, a rule has no forecast
    assert (rows["expected"] - rows["value"]).abs().median() < 3
    assert rows.filter(pl.col("value") > 90)["outlier"].to_list() == [True]


def test_this_version_has_its_snapshots():
    assert {path.parent.name for path in RELEASED.glob(f"{streamguard.__version__}/*/snapshot")} == set(OPTIONS)
