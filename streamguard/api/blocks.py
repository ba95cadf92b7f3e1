"""Judges a whole table a block of series at a time, where nothing is to be kept afterwards.

Series are independent, so the rows are those of one engine. But blocks share the cores, and each fits the processor's
cache and reuses the memory of the last, where one engine would hold every series' state until the end.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from streamguard.core.series.order import counting_sort
from streamguard.pipeline.engine import Engine, columns

_BATCH = 1 << 14  # readings judged at a time
_MOST_SERIES = 200  # in a block
_MOST_THREADS = 8


def judged(readings: pl.DataFrame, idle: Engine) -> pl.DataFrame | None:
    """A row for each reading, in the same order. None where series bear on each other. `idle` knows no series."""
    settings = idle.settings
    if readings.is_empty() or settings.state or settings.hindsight or settings.group or settings.group_by:
        return None
    threads, own, given_up = min(pl.thread_pool_size(), _MOST_THREADS), threading.local(), threading.Event()
    own.engine = idle
    with ThreadPoolExecutor(threads) as pool:
        codes, names = _numbered(readings["series"], pool, threads)
        if len(names) > settings.max_series:
            return None
        size = min(-(-len(names) // threads), _MOST_SERIES)
        source, verdicts = columns.Readings(readings), columns.Verdicts(len(readings), settings.treats)
        order, starts = counting_sort((codes // size).astype(np.int32), -(-len(names) // size))

        def judge(block: int) -> None:
            engine = own.engine = getattr(own, "engine", None) or Engine(settings, threaded=False)
            members = names[block * size : (block + 1) * size]
            slots = engine.series.slots_of(members)
            for start in range(starts[block], starts[block + 1], _BATCH):
                if given_up.is_set():
                    return
                places = order[start : min(start + _BATCH, starts[block + 1])].astype(np.intp)
                rows = source.records(places, slots.take(codes.take(places) - block * size))
                verdicts.put(engine.judge(rows)[0], at_origin=True)
            verdicts.put(engine.flush(slots)[0], at_origin=True)
            engine.forget(members)

        try:
            _shared_out(judge, range(len(starts) - 1), pool)
        finally:  # or the pool would wait for its threads to finish their blocks
            given_up.set()
    return pl.DataFrame([readings["timestamp"], readings["series"], *verdicts.columns()])


def _shared_out(work: Callable[[int], Any], parts: range, pool: ThreadPoolExecutor) -> list[Any]:
    """A lone part is not worth a thread."""
    if len(parts) == 1:
        return [work(parts[0])]
    # With polars' signal handler in place, Ctrl-C ends only a wait that has a timeout.
    return list(pool.map(work, parts, timeout=threading.TIMEOUT_MAX / 2))


def _numbered(series: pl.Series, pool: ThreadPoolExecutor, threads: int) -> tuple[np.ndarray, list[str]]:
    """A code from 0 for each reading, and the name of each code."""
    if series[0] == series[-1] and (series == series[0]).all():
        return np.zeros(len(series), np.uint32), [series[0]]
    kind, size = pl.Categorical(categories := pl.Categories.random()), max(-(-len(series) // threads), _BATCH)
    parts = _shared_out(lambda start: series.slice(start, size).cast(kind), range(0, len(series), size), pool)
    return np.concatenate([part.to_physical().to_numpy() for part in parts]), categories.to_series().to_list()
