"""Frames, the bounded wait, membership, and independence from batches and restarts."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rigs import engine_for, readings, rig, run

from streamguard.core.records import TIME
from streamguard.core.settings.loading import load_settings
from streamguard.detection import groups

FAULT = [("s2", 1000), ("s2", 1001), ("s2", 1002)]
RANDOM = np.random.default_rng(3).random((1500, 6))
steps = np.arange(1500)[:, None]


@pytest.fixture
def values():
    values = rig()
    values[1000:1003, 2] += 5
    return values


def in_bursts(table, steps):
    return table.sort(pl.col("origin") // steps, "series", maintain_order=True)


ARRIVALS = {
    "wide": readings,
    "jittered": lambda values: readings(values, delays=20 * RANDOM),
    "polled in turn": lambda values: readings(values, delays=10.0 * np.arange(6)),
    "in bursts": lambda values: in_bursts(readings(values), 20),
    "with losses": lambda values: readings(values, 5 * RANDOM, (RANDOM[::-1] > 0.2) | (abs(steps - 1001) < 3)),
    "at three rates": lambda values: readings(values, sent=steps % [1, 1, 1, 1, 2, 50] == 0),
    "one joins late": lambda values: readings(values, sent=steps >= [0, 0, 600, 0, 0, 0]),
    "one falls silent": lambda values: readings(values, sent=steps < [700, *[1500] * 5]),
    "sent twice": lambda values: pl.concat([readings(values)] * 2).sort("origin", "series"),
    "a wild time": lambda values: readings(values).with_columns(
        pl.col("timestamp") + pl.duration(days=9999 * (pl.int_range(pl.len()) == 5403))
    ),
    "the clock goes back": lambda values: readings(values).with_columns(
        pl.col("timestamp") - pl.duration(days=2 * (pl.col("origin") >= 800))
    ),
    "ten to a timestamp": lambda values: readings(values).with_columns(pl.col("timestamp").dt.truncate("10m")),
    "no times": lambda values: readings(values, sent=(steps != 700) | (np.arange(6) > 0)).with_columns(
        pl.when(False).then("timestamp")
    ),
}


@pytest.mark.parametrize("arrival", ARRIVALS)
def test_the_fault_is_found_however_the_readings_arrive(values, arrival):
    table = ARRIVALS[arrival](values).cast({"timestamp": TIME})
    result = run(table)
    assert result.joint == FAULT
    by_series = result.rows.sort("series", maintain_order=True).select(table.columns)
    assert_frame_equal(by_series, table.sort("series", maintain_order=True))


@pytest.mark.parametrize("arrival", ["in bursts", "with losses", "at three rates", "one falls silent", "no times"])
def test_batches_and_restarts_change_nothing(values, arrival):
    values[1200] += 200
    table = ARRIVALS[arrival](values).cast({"timestamp": TIME})
    random, whole, engine, outputs = np.random.default_rng(0), engine_for(treat="regress"), None, []
    cuts = {0, 1, 3, 8, len(table), *random.integers(len(table), size=20)}
    cuts |= {at + shift for at in table["origin"].eq(1001).arg_true() for shift in (0, 1)}
    for start, stop in pairwise(sorted(cuts)):
        last, engine = engine, engine_for(treat="regress")
        for name in random.permutation(list(last.series.slots)) if last else []:
            engine.restore(last.export([str(name)]))
        outputs.append(engine.process(table[start:stop]))
    outputs.append(engine.finish())
    wanted = [whole.process(table), whole.finish()]
    assert_frame_equal(*(pl.concat(output.rows for output in side) for side in (outputs, wanted)), check_exact=True)
    found, expected = ([event.as_dict() for output in side for event in output.events] for side in (outputs, wanted))
    assert sorted(found, key=str) == sorted(expected, key=str)


def test_a_whole_message_is_answered_at_once_and_in_order(values):
    table, engine = readings(values), engine_for()
    engine.process(table[:600])
    assert engine.process(table[600:606]).rows["series"].to_list() == table["series"][:6].to_list()


def test_a_silent_member_is_waited_for_once(values):
    table, engine = readings(values, sent=steps < [100, *[1500] * 5]), engine_for(max_wait=4)
    engine.process(table.filter(pl.col("origin") < 100))
    assert [len(engine.process(table.filter(origin=at)).rows) for at in range(100, 107)] == [0, 0, 0, 0, 25, 5, 5]


def test_the_wait_is_bounded_by_the_groups_own_time(values):
    table, engine = readings(values), engine_for()
    assert len(engine.process(table[:603]).rows) == 600
    assert engine.process(table.filter(origin=200)[:1]).rows["origin"].to_list() == [100] * 3


def test_input_sorted_by_series_is_judged_alone_with_a_warning(values, caplog):
    table = readings(values).sort("series", maintain_order=True)
    result = run(table)
    assert (len(result.rows), result.joint) == (len(table), [])
    assert caplog.text.count("in order of time") == 1


@pytest.mark.parametrize(("pattern", "warnings"), [("s0,s1", 1), ("s0", 1), ("s0|s1", 0)])
def test_a_pattern_that_groups_nothing_gets_one_warning(values, caplog, pattern, warnings):
    engine = engine_for(group=pattern)
    for part in readings(values).iter_slices(1000):
        engine.process(part)
    assert caplog.text.count("No group has two series") == warnings


def test_a_group_relearns_without_a_member_that_has_gone(values):
    table, engine = readings(values, sent=steps < [500, *[1500] * 5]), engine_for()
    engine.process(table[:3000])
    engine.forget(["s0"])
    assert engine.process(table[3000:]).rows.filter(kind="joint").select("series", "origin").rows() == FAULT


def test_eviction_loses_no_waiting_row():
    names = [f'{name}{{device="{device}"}}' for device in range(30) for name in "ab"]
    table = readings(rig(40, 60), names=names).sort("series", maintain_order=True)
    engine = engine_for(group=None, group_by="device", max_series=9)
    rows = [engine.process(part).rows for part in table.iter_slices(25)]
    assert engine.series.evicted
    assert_frame_equal(pl.concat([*rows, engine.finish().rows]).select(table.columns), table, check_row_order=False)


def test_each_value_of_a_tag_makes_a_group(values):
    names = [f's{i}{{device="{device}"}}' for device in "ab" for i in range(6)]
    result = run(readings(np.column_stack([rig(seed=1), values]), names=names), group=None, group_by="device")
    assert result.joint == [('s2{device="b"}', at) for _, at in FAULT]


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({"group": ["a*", "*"]}, {"a*": [0, 1], "*": [2, 3]}),
        ({"group": "b* | c"}, {"b* | c": [2, 3]}),
        ({"group_by": "d"}, {'{d="1"}': [0, 2], '{d="2"}': [1]}),
        ({"group": "a*", "group_by": "d"}, {'a*{d="1"}': [0], 'a*{d="2"}': [1]}),
        ({"group": "*", "series": [{"match": "b*", "counter": True}]}, {"*": [0, 1, 3]}),
    ],
)
def test_membership(settings, wanted):
    names = ['a{d="1"}', 'a{d="2"}', 'b{d="1",e="x"}', "c"]
    assert groups.members(load_settings(settings), names) == {k: [names[i] for i in v] for k, v in wanted.items()}


def test_the_largest_group_works():
    values = rig(900, 64)
    values[800, 63] += 4
    assert run(readings(values)).joint == [("s63", 800)]


def test_a_device_with_too_many_fields_is_judged_alone_and_the_others_together(caplog):
    values = np.hstack([rig(500, 70), rig(500, 6, seed=1)])
    values[400, [3, 73]] += 4
    table = readings(values, names=[f's{n}{{device="{"wide" if n < 70 else "pump"}"}}' for n in range(76)])
    result, wide = run(table, group_by="device"), pl.col("series").str.contains("wide")
    assert result.joint == [('s73{device="pump"}', 400)]
    assert result.rows.filter(wide).equals(run(table, group="none").rows.filter(wide))
    assert caplog.text.count("more than 64") == 1 and "wide" in caplog.text


@pytest.mark.parametrize("cut", [100, 31_999, 32_030, 32_063, 32_064, 33_000])
def test_a_group_that_outgrows_the_limit_loses_no_row_wherever_a_restart_falls(cut):
    values = rig(530, 66)
    values[490:, 5] += 4  # an event is open, and rows wait for the member that is out, when the 65th comes
    sent = np.ones(values.shape, bool)
    sent[:500, 64:], sent[499, 63] = False, False
    table = readings(values, sent=sent)
    whole, first, second = run(table), engine_for(), engine_for()
    rows = [first.process(table[:cut]).rows]
    second.restore(first.export())
    rows += [second.process(table[cut:]).rows, second.finish().rows]
    assert len(whole.rows) == len(table) and pl.concat(rows).equals(whole.rows)
    assert whole.joint and max(step for _, step in whole.joint) <= 500
    assert all(event.closed for event in whole.events if event.kind == "joint")


def test_a_group_that_fits_again_is_judged_together():
    values, engine = rig(600, 65), engine_for()
    values[550, 7] += 4
    engine.process(readings(values).filter(pl.col("origin") < 10))
    engine.forget(["s64"])
    rows = engine.process(readings(values[:, :64]).filter(pl.col("origin") >= 10)).rows
    assert rows.filter(kind="joint", outlier=True).select("series", "origin").rows() == [("s7", 550)]


@pytest.mark.parametrize("seed", range(6))
def test_extreme_values_and_times_lose_no_row_and_spoil_no_estimate(seed):
    random, values = np.random.default_rng(seed), rig(1000, seed=seed) * 10.0 ** (30 * (seed - 3))
    odd = random.random(values.shape) < 0.03
    values[odd] = random.choice([np.nan, np.inf, 0, 1e-320, 9e69, -1e200, 1.7e308], odd.sum())
    table = readings(values, 100 * random.random(values.shape), random.random(values.shape) < 0.9)
    times = table["timestamp"].to_physical().to_numpy().copy()
    odd = random.random(len(times)) < 0.01
    times[odd] = random.choice([-(2**63), 0, 2**63 - 1, 1 - 2**63], odd.sum())
    table = table.with_columns(timestamp=pl.Series(times.view("datetime64[ns]")).cast(TIME))
    settings = {"treat": ["regress", "linear"][seed % 2], "max_wait": [1, 3, 32][seed % 3]}
    whole, engine = run(table, **settings), engine_for(**settings)
    parts = [engine.process(part).rows for part in table.iter_slices(97)]
    assert_frame_equal(pl.concat([*parts, engine.finish().rows]), whole.rows, check_exact=True)
    assert_frame_equal(whole.rows.select("series", "origin"), table.select("series", "origin"), check_row_order=False)
    assert whole.rows.filter(kind="joint")["score"].is_finite().all()
    assert np.isfinite(engine.export().banks["group"]["model"]["covariance"]).all()
