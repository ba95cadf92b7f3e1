"""Judges a whole table a block of series at a time, where nothing is to be kept afterwards.

Series are independent, so the rows are those of one engine. But blocks share the cores, and each reuses the memory of
the last, where one engine would hold every series' state until the end.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from streamguard.engine import Engine
from streamguard.settings import Settings

BATCH = 1 << 17  # readings judged at a time: few enough for the next batch to reuse their memory

_FEWEST_READINGS = 20_000
_MOST_SERIES = 1000  # in a block
_MOST_THREADS = 8


def judged(readings: pl.DataFrame, settings: Settings) -> pl.DataFrame | None:
    """The rows, in order within each series only. None where series bear on each other, or nothing would be gained."""
    if len(readings) < _FEWEST_READINGS or settings.state or settings.hindsight or settings.group or settings.group_by:
        return None
    codes = readings["series"].cast(pl.Categorical(pl.Categories.random())).to_physical()
    count = int(codes.to_numpy().max()) + 1
    if not 1 < count <= settings.max_series:
        return None
    threads, own = min(pl.thread_pool_size(), _MOST_THREADS), threading.local()
    size = min(-(-count // threads), _MOST_SERIES)

    def judge(block: pl.DataFrame) -> pl.DataFrame:
        engine = own.engine = getattr(own, "engine", None) or Engine(settings, threaded=False)
        rows = [engine.process(batch).rows for batch in block.iter_slices(BATCH)] + [engine.finish().rows]
        engine.forget(list(engine.series.slots))
        return pl.concat(rows)

    blocks = readings.with_columns(block=codes // size).partition_by("block", include_key=False)
    with ThreadPoolExecutor(threads) as pool:
        return pl.concat(pool.map(judge, blocks))
