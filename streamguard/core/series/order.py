"""Brings each series' readings together."""

import numpy as np

from streamguard.core.compiled import kernel


@kernel
def counting_sort(keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The stable order of keys from 0 up to `count`, and where in that order each key starts, and the last ends."""
    starts, order = np.zeros(count + 2, np.int32), np.empty(len(keys), np.int32)
    for key in keys:
        starts[np.uintp(key + 2)] += 1
    for key in range(2, count + 2):
        starts[key] += starts[key - 1]
    for place, key in enumerate(keys):
        order[np.uintp(starts[np.uintp(key + 1)])] = place
        starts[np.uintp(key + 1)] += 1
    return order, starts[:-1]
