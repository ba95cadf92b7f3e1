"""Single readings and rows as Python values. A table costs a hundred times as much as judging one reading."""

import math
import re
import struct
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.core.records import ROW
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import ALERTS, KINDS, NO_TIME, STATUSES
from streamguard.formats.frames import read_frame
from streamguard.formats.kernels.times import SCALES, epoch_unit

Timestamp = datetime | np.datetime64 | str | float | None

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LATEST = 9 * 10**18  # nanoseconds; the command's reader rules on anything later
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)?", re.ASCII)


class Row(NamedTuple):
    """One measurement and what was made of it: the columns that the command writes, with None for null."""

    timestamp: datetime | None
    series: str
    value: float | None
    expected: float | None
    lower: float | None
    upper: float | None
    score: float | None
    outlier: bool
    kind: str | None
    alert: str | None
    status: str
    clean: float | None  # without a treatment, the value
    treated: bool
    waiting: bool  # it waits for later points, and `Monitor.released` will have it in its final form


def _fields(*names: str) -> struct.Struct:
    """Reads or writes these fields of a `ROW` in one call. They are given in the order in which they lie."""
    code, at = "=", 0
    for name in names:
        kind, offset = ROW.fields[name][:2]  # type: ignore[index]
        code += f"{offset - at}x{'q' if kind == np.int64 else kind.char}"
        at = offset + kind.itemsize
    return struct.Struct(f"{code}{ROW.itemsize - at}x")


write_reading = _fields("time", "origin", "value", "slot").pack_into
_read_rows = _fields(
    *("time", "value", "expected", "lower", "upper", "score", "clean", "slot", "kind", "alert", "status", "treated")
).unpack_from


def row_at(records: memoryview, offset: int, names: list[str], waiting: bool = False) -> Row:
    time, value, expected, lower, upper, score, clean, slot, kind, alert, status, treated = _read_rows(records, offset)
    fields = (
        None if time == NO_TIME else _EPOCH + _MICROSECOND * (time // 1000),
        names[slot],
        value if value == value else None,  # NaN alone is unequal to itself
        expected if expected == expected else None,
        lower if lower == lower else None,
        upper if upper == upper else None,
        score if score == score else None,
        score > 1,
        KINDS[kind],
        ALERTS[alert],
        STATUSES[status],
        clean if clean == clean else None,
        treated,
        waiting,
    )
    return tuple.__new__(Row, fields)


def rows_of(records: np.ndarray, names: list[str]) -> list[Row]:
    data = memoryview(records.tobytes())
    return [row_at(data, offset, names) for offset in range(0, len(data), ROW.itemsize)]


def number(value: Any, settings: Settings) -> float:
    """A value of any type, as the command would read it."""
    try:
        return math.nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        read = _read(None, str(value), settings)["value"][0]
        return math.nan if read is None else read


def nanoseconds(timestamp: Timestamp, settings: Settings) -> int:
    """A timestamp of any type, as the command would read it. The usual forms take a short cut."""
    if timestamp is None:
        return NO_TIME
    time = None
    if isinstance(timestamp, str) and _PLAIN_ISO.fullmatch(timestamp):
        time = _of_text(timestamp, settings)
    elif isinstance(timestamp, datetime):
        time = _of_datetime(timestamp, settings)
    elif isinstance(timestamp, int | float | np.integer):
        time = _of_count(timestamp) if settings.time_unit == "auto" else None
    elif isinstance(timestamp, np.datetime64):
        return nanoseconds(None if np.isnat(timestamp) else re.sub(r"(\.\d{6})000$", r"\1", str(timestamp)), settings)
    if time is not None and -_LATEST < time < _LATEST:
        return time
    if timestamp != timestamp:  # NaN or NaT
        return NO_TIME
    time = _read(str(timestamp), "0", settings)["timestamp"].to_physical()[0]
    return NO_TIME if time is None else time


def _of_text(text: str, settings: Settings) -> int | None:
    try:
        return _of_datetime(datetime.fromisoformat(text), settings)
    except ValueError:
        return None


def _of_datetime(moment: datetime, settings: Settings) -> int | None:
    if moment.tzinfo is None and (settings.timezone != "UTC" or moment != moment):
        return _of_local(moment, settings.timezone) if moment == moment else None
    if type(moment) is not datetime and hasattr(moment, "value") and abs(moment.year - 1970) < 280:
        return moment.value  # pandas knows its nanoseconds
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND * 1000


def _of_local(moment: datetime, zone: str) -> int | None:
    """In the hour that a clock change repeats, `fold` says which is meant."""
    plain = datetime.combine(moment.date(), moment.time(), ZoneInfo(zone))
    exists = plain.astimezone(UTC).astimezone(plain.tzinfo).time() == plain.time()
    return (plain - _EPOCH) // _MICROSECOND * 1000 + getattr(moment, "nanosecond", 0) if exists else None


def _of_count(count: float | np.integer) -> int | None:
    if not 0 <= count < _LATEST:
        return None
    whole = int(count)
    scale = SCALES[epoch_unit(whole)]
    if whole == count:
        return whole * scale
    decimals = f"{count}".partition(".")[2]  # the digits that would be written, rather than the float's own error
    return whole * scale + int(decimals) * scale // 10 ** len(decimals) if decimals.isdigit() else None


def _read(timestamp: str | None, value: str, settings: Settings) -> pl.DataFrame:
    """One reading through the command's reader, after a plain one, so that it cannot be taken for a heading."""
    columns = {"series": ["a", "b"], "value": ["0", value]} | ({"timestamp": [timestamp] * 2} if timestamp else {})
    own = {name: getattr(settings, name) for name in ("timezone", "time_unit", "date_order", "decimal")}
    batch = read_frame(pl.DataFrame(columns), Settings(**own, time_field=("timestamp",) if timestamp else ()))
    if batch.rejects or len(batch.readings) != 2:
        raise StreamguardError(f"Cannot read {timestamp or value!r} as a {'time' if timestamp else 'number'}.")
    return batch.readings.filter(series="b")
