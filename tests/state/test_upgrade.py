"""State of 0.1.0 under the present detector."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from streamguard import StreamguardError
from streamguard.pipeline import state
from tests.state.upgrades import LEARNED, YOUNG, readings
from tests.streams_for_engines import calm, engine, table
from tools.state_fixture import replay

THAW = "86f5d26af305a5d5"  # the id under which 0.1.0 opened it


def upgraded(table, tmp_path, saved="0.1.0"):
    kept = shutil.copytree(Path(__file__).parent / "upgrades" / saved, tmp_path / "kept")
    rows = replay(table, kept, f"--events={tmp_path}/events.jsonl")
    return rows, [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]


def test_it_keeps_its_seasons_and_its_open_event_and_wakes_nobody(tmp_path, capfd):
    rows, events = upgraded(readings(), tmp_path)
    assert "afresh" not in capfd.readouterr().err
    assert len(rows) == len(readings()) - LEARNED and set(rows["status"]) == {"ok"}
    assert rows["alert"].null_count() == len(rows)
    first_day = rows.filter(series="office").head(96)
    assert (first_day["value"] - first_day["expected"]).abs().max() < 12  # the steps of 60 are foretold
    thaw = [event for event in events if event["id"] == THAW][-1]
    assert (thaw["state"], thaw["severity"]) == ("closed", "critical")
    assert thaw["usual"] == pytest.approx(-18, abs=0.5)


def test_a_blatant_fault_alerts_in_its_first_hour(tmp_path):
    spiked = pl.when(pl.int_range(pl.len()) == LEARNED + 4).then(300.0).otherwise("value")
    rows, _ = upgraded(readings().with_columns(value=spiked), tmp_path)
    assert rows.drop_nulls("alert")["value"].to_list() == [300]


def test_a_warm_up_goes_on_as_if_this_release_had_begun_it(tmp_path):
    rows, _ = upgraded(readings().head(2000), tmp_path, "0.1.0-young")
    assert rows.equals(replay(readings().head(2000), tmp_path / "fresh").slice(YOUNG))


def test_a_part_from_a_later_release_is_refused():
    made = engine()
    made.process(table(calm(50)))
    learned = state.decode(state.encode(made.export()))
    assert learned.versions["detector"] == 2
    learned.versions["detector"] = 3
    with pytest.raises(StreamguardError, match="later release"):
        engine().restore(state.decode(state.encode(learned)))
