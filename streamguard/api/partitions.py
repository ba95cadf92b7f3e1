"""`detect` for a Dask data frame.

Each partition is read by itself. Its readings go to the bucket of their series, where they are judged in order, and
their rows then go back to the partition that they came from.
"""

import glob
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from streamguard.api import dataframes
from streamguard.core.errors import SettingsError
from streamguard.core.records import READINGS, ROWS, TREATED_ROWS
from streamguard.core.settings import Settings
from streamguard.detection import groups
from streamguard.formats.decoding.known_series import KnownOverlay
from streamguard.formats.frames import read_frame, survey_frame
from streamguard.formats.kernels.readings import THE_VALUE

Judge = Callable[[pl.DataFrame], pl.DataFrame]  # readings to their rows, in the same order

_SAMPLED_PARTITIONS, _SAMPLED_ROWS = 5, 2000
_PLACE = {"part": pl.Int64, "origin": pl.Int64, "cell": pl.Int64}  # where in the table a reading stood
_LEVEL = "level "  # begins the name of a column that carries a level of the index


class _Everything:
    def __contains__(self, name: object) -> bool:
        return True


@dataclass(frozen=True)
class _Layout:
    """How the table is read. One partition may be too small or too uniform to show that, so a sample settles it."""

    settings: Settings
    newest_first: bool
    starts_late: bool  # a column's series begins at its first reading


def judged(table: Any, settings: Settings, judge: Judge) -> Any:
    """A lazy table of the rows, in partitions like those of the input."""
    if settings.state:
        raise SettingsError("`state` is a folder on one machine, so it cannot be used with a Dask data frame.")
    layout, count, index = _layout(table, settings), table.npartitions, table._meta.index
    levels = index.to_frame(index=False).set_axis([f"{_LEVEL}{n}" for n in range(index.nlevels)], axis=1)

    def meta(schema: Any) -> Any:
        return pl.DataFrame(schema=schema).to_pandas().join(levels)

    rows = meta({**(TREATED_ROWS if settings.treats else ROWS), **_PLACE})
    readings = table.map_partitions(_read, layout, count, meta=meta({**READINGS, **_PLACE, "bucket": pl.Int64}))
    buckets = readings.set_index("bucket", divisions=[*range(count), count - 1])
    parts = buckets.map_partitions(_judge, layout, judge, rows, meta=rows, clear_divisions=True)
    parts = parts.set_index("part", divisions=[*range(count), count - 1])
    names = list(index.names)
    return parts.map_partitions(_restore, names, meta=_restore(rows.set_index("part"), names), clear_divisions=True)


def _layout(table: Any, settings: Settings) -> _Layout:
    chosen = np.unique(np.linspace(0, table.npartitions - 1, _SAMPLED_PARTITIONS).astype(int)).tolist()
    heads = table.partitions[chosen].map_partitions(_head, meta=table._meta)
    sample = dataframes.to_polars(heads.compute())
    if (survey := survey_frame(sample, settings)) is None:
        return _Layout(settings, False, False)
    plan, settings, newest_first = survey
    times, values = [each.name for each in plan.timing.fields], [value.field.name for value in plan.values]
    heads, tags = [each.name for each in plan.heads], [each.name for _, each in plan.tags]
    rest = [each.name for each in plan.fields if each.name not in times + values + heads + tags]
    patterns = {"value_field": values, "tag_field": tags, "ignore_field": rest}
    pins: dict[str, Any] = {key: tuple(map(glob.escape, names)) for key, names in patterns.items()}
    pinned = replace(settings, time_field=tuple(times), series_field=tuple(heads), **pins)
    return _Layout(pinned, newest_first, any(value.certainty != THE_VALUE for value in plan.values))


def _head(part: Any) -> Any:
    return part.head(_SAMPLED_ROWS)


def _read(part: Any, layout: _Layout, buckets: int, partition_info: Any = None) -> Any:
    batch = read_frame(dataframes.to_polars(part), layout.settings, known=KnownOverlay(_Everything()))
    dataframes.tell_of_rejects(batch.rejects)
    names = batch.readings["series"].unique().to_list()
    # The members of a group stay together.
    homes = [zlib.crc32((groups.group_of(layout.settings, name) or name).encode()) % buckets for name in names]
    readings = batch.readings.select(
        *READINGS,
        part=pl.lit(partition_info["number"], pl.Int64),
        origin="origin",
        cell=pl.int_range(pl.len()),
        bucket=pl.col("series").replace_strict(names, homes, return_dtype=pl.Int64),
    ).to_pandas()
    labels = part.index.take(readings["origin"].to_numpy())
    return readings.assign(**{f"{_LEVEL}{n}": labels.get_level_values(n) for n in range(labels.nlevels)})


def _judge(bucket: Any, layout: _Layout, judge: Judge, empty: Any) -> Any:
    readings = pl.from_pandas(bucket[[*READINGS, *_PLACE]]).with_row_index("row")
    readings = readings.sort(list(_PLACE), descending=[layout.newest_first, layout.newest_first, False])
    if layout.starts_late:
        readings = readings.filter(pl.col("value").is_not_null().cum_max().over("series"))
    if readings.is_empty():
        return empty
    rows = judge(readings.select(*READINGS)).hstack(readings.select(*_PLACE)).to_pandas()
    return rows.join(bucket.filter(like=_LEVEL).take(readings["row"].to_numpy()).reset_index(drop=True))


def _restore(part: Any, names: list[Any]) -> Any:
    rows = part.sort_values(["origin", "cell"]).drop(columns=["origin", "cell"])
    rows = rows.set_index([f"{_LEVEL}{n}" for n in range(len(names))])
    return dataframes.with_index(rows, rows.index.set_names(names))
