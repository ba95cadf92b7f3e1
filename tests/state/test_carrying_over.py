"""A snapshot under another layout, or under other settings."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from streamguard import StreamguardError
from streamguard.core.series import SeriesTable
from streamguard.core.settings import Settings
from streamguard.pipeline import state
from streamguard.pipeline.engine.learned import Carrier, Learned
from tests.streams_for_engines import calm, engine, judged, table

RING = [("head", "i4"), ("values", "f4", 4)]
OLD = np.array([(7, (3, [1, 2, 3, 4]))], [("seen", "i4"), ("ring", RING)])


def carried(layout, **terms):
    series = SeriesTable(10)
    bank = series.bank(np.dtype(layout), "stage", **terms)
    carrier = Carrier(Settings(), series)
    carrier.restore(state.decode(state.encode(Learned(["a"], {"stage": OLD}))), np.array([series.slot("a")]))
    return bank.records[0]


def test_fields_carry_over_by_name_and_new_ones_start_at_zero(caplog):
    record = carried([("ring", [("values", "f8", 4), ("sum", "f8"), ("head", "i8")]), ("new", "f8")])
    assert record["ring"]["values"].tolist() == [1, 2, 3, 4]
    assert (record["ring"]["head"], record["ring"]["sum"], record["new"]) == (3, 0, 0)
    assert not caplog.text


@pytest.mark.parametrize("values", [("values", "f4", 2), ("values", "i4", 4), ("values", "f4")])
def test_a_field_that_no_longer_fits_takes_its_neighbours_with_it(values, caplog):
    record = carried([("seen", "i4"), ("ring", [("head", "i4"), values])])
    assert record["seen"] == 7
    assert not any(record["ring"].tobytes())
    assert "`stage.ring` has changed" in caplog.text


def test_a_record_with_an_index_out_of_bounds_starts_afresh(caplog):
    assert carried(OLD.dtype, limits={"ring.head": 3})["seen"] == 7
    assert not any(carried(OLD.dtype, limits={"ring.head": 2}).tobytes())
    assert "out of bounds" in caplog.text


def resumed(before, after, names="ab"):
    """The rows of the second half of some series, judged under other settings than the first."""
    readings = pl.concat([table(calm(400), name) for name in names]).sort("timestamp", maintain_order=True)
    first, second = engine(**before), engine(**after)
    first.process(readings.head(len(readings) // 2))
    second.restore(state.decode(state.encode(first.export())))
    return second.process(readings.tail(len(readings) // 2)).rows


def restarted(rows):
    return set(rows.filter(status="warmup")["series"])


@pytest.mark.parametrize("change", [{"sensitivity": 2}, {"direction": "up"}, {"treat": "mean"}, {"valid_max": 99}])
def test_a_setting_that_learning_does_not_depend_on_resets_nothing(change, caplog):
    assert not restarted(resumed({}, change))
    assert not caplog.text


@pytest.mark.parametrize(("key", "value"), [("season", 24), ("counter", True), ("circular", 360)])
def test_a_changed_setting_resets_only_the_series_that_it_covers(key, value, caplog):
    assert restarted(resumed({}, {"series": [{"match": "b", key: value}]})) == {"b"}
    assert f"`{key}` has changed, so `detector` starts afresh in series such as 'b'" in caplog.text


def test_a_changed_zone_resets_the_seasons():
    assert restarted(resumed({}, {"timezone": "Europe/Berlin"})) == {"a", "b"}


def test_a_longer_window_for_one_series_leaves_the_others_as_they_were():
    rows = resumed({"method": "mad"}, {"method": "mad", "series": [{"match": "b", "window": 90}]})
    assert restarted(rows) == {"b"}
    assert_frame_equal(rows.filter(series="a"), resumed({"method": "mad"}, {"method": "mad"}).filter(series="a"))


def test_state_that_is_no_longer_used_is_dropped_with_one_word(caplog):
    first, second = engine(treat="mean"), engine()
    first.process(table([1.0, 2.0], ["a", "b"]))
    for name in "ab":
        second.restore(first.export([name]))
    assert caplog.text.count("`treatment_window` is no longer used") == 1


def test_rows_that_wait_are_never_lost_to_a_changed_setting(caplog):
    readings = table([*calm(100), None, None, None, 54.0])
    first = engine(treat="linear")
    first.process(readings.head(103))
    for keywords in ({}, {"treat": "linear", "max_wait": 2}):
        with pytest.raises(StreamguardError, match="--flush"):
            engine(**keywords).restore(first.export())
    assert "dropped" not in caplog.text
    second = engine(treat="linear", max_wait=8)
    second.restore(first.export())
    assert_frame_equal(second.process(readings.tail(1)).rows, judged([readings], treat="linear")[0].tail(4))


def test_a_reset_closes_the_events_that_were_open():
    first, second = engine(valid_max=99), engine(valid_max=99, series=[{"match": "b", "counter": True}])
    first.process(pl.concat([table([*calm(100), 500.0], name) for name in "ab"]))
    second.restore(state.decode(state.encode(first.export())))
    of_a, of_b = first.finish().events
    assert [(event.id, event.closed) for event in second.finish().events] == [(of_b.id, True), (of_a.id, False)]
    assert [event.id for event in second.finish().events] == [of_a.id]


@pytest.mark.parametrize("after", [{}, {"group": "c|d"}])
def test_giving_up_a_group_closes_its_open_events(after):
    cause, noise = 10 * np.random.default_rng(0).normal(size=(2, 600))
    follower = cause + noise / 100 + 5 * (np.arange(600) >= 590)
    first, second = engine(group="*"), engine(**after)
    first.process(pl.concat([table(cause, "a"), table(follower, "b")]).sort("timestamp", maintain_order=True))
    joint = [event.id for event in first.finish().events if event.kind == "joint" and not event.closed]
    second.restore(state.decode(state.encode(first.export())))
    assert joint
    assert [event.id for event in second.finish().events if event.closed] == joint
