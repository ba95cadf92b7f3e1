"""Settles which pass of a repeated hour a file of local times begins in."""

from collections.abc import Callable, Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from streamguard.formats.decoding.courses import NO_COURSE, Courses

_NEAR = 3  # steps


def first_courses(
    read: Callable[[], Iterator[pl.DataFrame]], begins: int, zone: str, known: Courses, settled: bool | None
) -> Courses:
    """Courses that lead a series into the second pass, where it begins there. `read` takes it for the first.

    Its last time does not decide alone, as a file may go back over what earlier ones had. What was `settled` when
    the file was first read stands in for it.
    """
    if not (shift := _shift(begins, zone)):
        return {}
    time = pl.col("time")
    early = pl.concat(
        table.select("series", time=pl.col("timestamp").to_physical()).filter(time < begins + 3 * shift)
        for table in read()
    )
    courses = {}
    for name, times in early.group_by("series").agg(time).iter_rows():
        first, (last, step) = times[0], known.get(name, NO_COURSE)
        after = next((each for each in times if not _shift(each, zone)), None)
        if after is None:
            is_second = first + shift - _NEAR * step <= last < first + 2 * shift if settled is None else settled
        else:  # the times run on out of the hour, and never start it again
            is_second = not _shift(after - shift, zone)
        if is_second and _shift(first, zone):
            courses[name] = first + shift, 0
    return courses


def _shift(time: int, zone: str) -> int:
    """The nanoseconds after which the clocks show this time again, or 0."""
    local = datetime.fromtimestamp(time // 10**9, ZoneInfo(zone))
    return round(local.replace(fold=1).timestamp() - local.timestamp()) * 10**9
