import numpy as np
import pytest

from streamguard.core.series import SeriesTable
from streamguard.core.series.order import counting_sort
from tests.streams_for_engines import calm, engine, table


def test_records_outlast_growth_from_small_to_large_and_new_ones_are_zeros():
    series = SeriesTable(10_000)
    bank = series.bank(np.dtype([("cells", "i8", 1000)]))
    for count in (1, 5, 300, 700, 701, 3000):
        known = len(series)
        slots = series.slots_of([f"s{number}" for number in range(count)])
        cells = bank.records["cells"]
        assert (cells[:known] == slots[:known, None] + 1).all()
        assert not cells[known:].any()
        cells[slots] = slots[:, None] + 1


def test_a_bank_that_cannot_grow_says_so_and_keeps_its_records():
    series = SeriesTable(10_000)
    bank = series.bank(np.dtype([("cells", "i8", 1000)]))
    series.slots_of([f"s{number}" for number in range(1000)])
    bank.records["cells"] = 7
    with pytest.raises(MemoryError):
        bank.grow(10**13)
    assert (bank.records["cells"] == 7).all()


def test_names_get_slots_up_to_the_first_new_one_that_finds_the_table_full():
    series = SeriesTable(3)
    assert series.slots_of(list("abacbdab")).tolist() == [0, 1, 0, 2, 1]
    series.remove(["b"])
    assert series.slots_of(list("daeb")).tolist() == [1, 0]
    assert series.names == ["a", "d", "c"]


def test_a_record_in_two_parts_is_taken_put_and_cleared_whole():
    series = SeriesTable(10)
    bank = series.bank(np.dtype([("early", "i8")]), "split", later=np.dtype([("late", "f8", 3)]))
    slots = series.slots_of(["a", "b", "c"])
    given = np.array([(1, (1, 2, 3)), (2, (0, 0, 0)), (3, (0, 0, 9))], bank.layout)
    for records in (given, given[::-1].copy()):
        bank.put(slots, records)
        np.testing.assert_array_equal(bank.take(slots), records)
    series.remove(["c"])
    assert bank.take(slots)["late"].tolist() == [[0, 0, 9], [0, 0, 0], [0, 0, 0]]


def test_a_series_in_its_warm_up_leaves_most_of_its_record_unwritten():
    made, values = engine(), calm(20)
    bank = made.series.banks["detector"]
    made.process(table(values).head(19))
    assert not bank.later.raw.any()
    made.process(table(values).tail(1))
    assert bank.later.raw.any()


@pytest.mark.parametrize("count", [1, 7, 500])
def test_the_counting_sort_is_numpys_stable_sort(count):
    keys = np.random.default_rng(count).integers(count, size=300, dtype=np.int32)
    order, starts = counting_sort(keys, count)
    np.testing.assert_array_equal(order, np.argsort(keys, stable=True))
    np.testing.assert_array_equal(starts, np.searchsorted(keys[order], np.arange(count + 1)))
