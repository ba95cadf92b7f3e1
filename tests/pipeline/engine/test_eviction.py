import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.streams_for_engines import MINUTE, START, by_series, calm, cut, engine, joined, judged, standing, table


def steady(first, steps, count=100):
    place = np.arange(first * count, (first + steps) * count)
    return table(calm(len(place), first), [f"steady-{i % count}" for i in place], START + MINUTE * (place // count))


def one_offs(count, prefix="once"):
    return table(np.zeros(count), [f"{prefix}-{i}" for i in range(count)])


def test_a_flood_of_names_in_one_batch_is_bounded_and_spares_the_steady_series():
    flooded, undisturbed = engine(max_series=2000), engine()
    for each in (flooded, undisturbed):
        each.process(steady(0, 50))
    flood = one_offs(20_000)
    assert flooded.process(flood).rows["series"].equals(flood["series"])
    assert len(flooded.series) <= 2000
    assert flooded.series.evicted == 20_100 - len(flooded.series)
    assert all(len(bank.records) < 2200 for bank in flooded.series.banks.values())
    assert_frame_equal(flooded.process(steady(50, 5)).rows, undisturbed.process(steady(50, 5)).rows)


def test_of_steady_series_the_longest_idle_goes_and_starts_afresh():
    made = engine(max_series=3)
    for name in "abcad":
        made.process(table(calm(100), name, [None] * 100))
    assert set(made.series.slots) == {"a", "c", "d"}
    assert made.process(table([50.0], "b", [None])).rows["status"].to_list() == ["warmup"]


def test_a_steady_series_that_is_long_gone_goes_before_a_newcomer():
    made = engine(max_series=3)
    for name, count in [("gone", 50), ("busy", 1000), ("new", 1), ("newer", 1)]:
        made.process(table(calm(count), name))
    assert set(made.series.slots) == {"busy", "new", "newer"}


def test_an_evicted_series_hands_on_its_waiting_rows_and_closes_its_events():
    made = engine(max_series=1, treat="linear")
    first = made.process(table([*calm(300), 500.0]))
    rows, events = joined([first, made.process(table([1.0], "b"))])
    assert len(first.rows) == 300
    assert rows.tail(2).select("series", "value").rows() == [("a", 500.0), ("b", 1.0)]
    assert list(standing(events).values())[-1]["state"] == "closed"
    assert first.events[-1].state == "open"


def test_a_row_never_points_at_the_series_that_took_its_slot():
    made = engine(max_series=50)
    output = made.process(one_offs(400))
    names = [made.series.names[slot] if slot >= 0 else None for slot in output.records["slot"]]
    assert names == [name if name in made.series.slots else None for name in output.rows["series"]]


@pytest.mark.parametrize("treat", [None, "bfill"])
def test_who_is_evicted_does_not_depend_on_batch_size(treat):
    random = np.random.default_rng(1)
    values = np.where(random.random(2000) < 0.05, np.nan, calm(2000))
    readings = table(values, [f"s{number}" for number in random.zipf(1.3, 2000)], [None] * 2000)
    whole = judged([readings], max_series=40, treat=treat)
    pieces = judged(cut(readings, 1, 90), max_series=40, treat=treat)
    assert_frame_equal(pieces[0], whole[0])
    assert pieces[1] == whole[1]
    assert_frame_equal(by_series(whole[0]).select(readings.columns), by_series(readings.fill_nan(None)))


def test_a_reused_slot_has_the_settings_of_its_new_series():
    made = engine(max_series=1, method="zscore", series=[{"match": "quick", "window": 5}])
    warming = [(made.process(table(calm(80), name)).rows["status"] == "warmup").sum() for name in ("quick", "slow")]
    assert warming == [5, 60]


def test_a_lowered_cap_is_met_when_the_next_series_comes():
    large, small = engine(), engine(max_series=10)
    large.process(one_offs(30))
    small.restore(large.export())
    small.process(pl.concat([one_offs(1, "new")] * 2))
    assert len(small.series) == 10
