import numpy as np
import pytest

from streamguard.core.series import SeriesTable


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
