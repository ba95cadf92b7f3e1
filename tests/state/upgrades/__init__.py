"""What release 0.1.0 saved after a replay of the first `LEARNED` of these readings, and the first `YOUNG`."""

import numpy as np
import polars as pl

LEARNED = 2 * (23 * 96 + 12)  # three weeks and a bit, to a Wednesday night
YOUNG = 2 * 12  # in the warm-up


def readings():
    """Five weeks of an office, and of a freezer that is 5 readings into a thaw when the state is saved."""
    quarter = np.arange(35 * 96)
    noise = np.random.default_rng(0).normal(size=(2, len(quarter)))
    office = 40 + 60 * ((quarter % 96 >= 28) & (quarter % 96 < 76) & (quarter // 96 % 7 < 5)) + 2 * noise[0]
    freezer = -18 + 0.2 * noise[1] + 9 * ((quarter >= LEARNED // 2 - 5) & (quarter < LEARNED // 2 + 20))
    columns = {"timestamp": 1_704_067_200 + 900 * quarter.repeat(2), "series": ["office", "freezer"] * len(quarter)}
    return pl.DataFrame(columns | {"value": np.column_stack([office, freezer]).ravel().round(2)})
