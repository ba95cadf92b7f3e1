"""When clocks go back, an hour repeats. Decides in which of its two passes a file of local times begins."""

from collections.abc import Callable, Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from streamguard.formats.decoding.known_series import NO_CLOCK, KnownSeries

_NEAR = 3  # steps


def initial_clocks(
    read: Callable[[], Iterator[pl.DataFrame]], begins: int, zone: str, known: KnownSeries, settled: bool | None
) -> KnownSeries:
    """Starting clocks for the series that begin in the second pass. By default, `read` assumes the first.

    A series' known last time is not enough to tell, as files may overlap. `settled` is the answer from when this file
    was first read, if it has been.
    """
    if not (shift := _shift(begins, zone)):
        return {}
    time = pl.col("time")
    early = pl.concat(
        table.select("series", time=pl.col("timestamp").to_physical()).filter(time < begins + 3 * shift)
        for table in read()
    )
    clocks = {}
    for name, times in early.group_by("series").agg(time).iter_rows():
        first, (last, step) = times[0], known.get(name, NO_CLOCK)
        after = next((each for each in times if not _shift(each, zone)), None)
        if after is None:
            is_second = first + shift - _NEAR * step <= last < first + 2 * shift if settled is None else settled
        else:  # the times run on out of the hour, and never start it again
            is_second = not _shift(after - shift, zone)
        if is_second and _shift(first, zone):
            clocks[name] = first + shift, 0
    return clocks


def _shift(time: int, zone: str) -> int:
    """The nanoseconds after which the clocks show this time again, or 0."""
    local = datetime.fromtimestamp(time // 10**9, ZoneInfo(zone))
    return round(local.replace(fold=1).timestamp() - local.timestamp()) * 10**9
