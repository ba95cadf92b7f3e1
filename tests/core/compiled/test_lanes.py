"""Compiled lanes against the numpy that stands in for them."""

import numba
import numpy as np
import pytest

from streamguard.core.compiled import lanes


@numba.njit
def mixed(doubles, singles, out, narrow):
    wide, short = lanes.load(doubles, 12, 3), lanes.load(singles, 12)
    kept = lanes.room(12)
    lanes.store(kept, lanes.greatest(lanes.least(lanes.sqrt(abs(wide)) * short - 0.25, wide + 1), -0.5))
    lanes.store(out, lanes.load(kept, 12), 2)
    lanes.store(narrow, wide * 3)
    lanes.store(out, lanes.of((doubles[1], doubles[0])), 14)
    lanes.fetch(doubles, 10**9, 8)
    return lanes.total(wide)


@pytest.mark.parametrize("seed", range(3))
def test_lanes_give_what_numpy_gives(seed):
    random = np.random.default_rng(seed)
    doubles, singles = random.normal(size=20), random.normal(size=12).astype(np.float32)
    singles[5] = np.nan
    ours, theirs = ((np.zeros(16), np.zeros(12, np.float32)) for _ in range(2))
    assert mixed(doubles, singles, *ours) == pytest.approx(mixed.py_func(doubles, singles, *theirs))
    for got, wanted in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("start", [-1, 7])
def test_bounds_checks_cover_every_lane(start):
    load = numba.njit(lambda values, start: lanes.total(lanes.load(values, 4, start)), boundscheck=True)
    assert load(np.ones(10), 6) == 4
    with pytest.raises(IndexError):
        load(np.ones(10), start)
