"""Tables as JSON Lines and CSV."""

import functools
import io
import re
from collections.abc import Callable
from typing import NamedTuple

import orjson
import polars as pl

from streamguard.events import iso
from streamguard.records import TIME

_ISO = "%Y-%m-%dT%H:%M:%S%.fZ"
_DAY = 86_400
_FEW = 1500  # times that are quicker to spell one by one
_HANDFUL = 32  # rows that Python has dealt with, to the same bytes, before polars has woken its threads
_PLAIN = (pl.Float64, pl.String, pl.Boolean, pl.Enum, pl.Int64, pl.Null)

# What a spreadsheet would run as a formula, unless it is a plain number.
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+\-][0-9.,]*([eE][+\-]?[0-9]+)?$"


class Dialect(NamedTuple):
    separator: str = ","
    decimal_comma: bool = False


def json_lines(table: pl.DataFrame) -> bytes:
    """One line for each row."""
    if len(table) <= _HANDFUL and all(isinstance(kind, _PLAIN) or kind == TIME for kind in table.dtypes):
        rows = (dict(zip(table.columns, row, strict=True)) for row in zip(*map(_plain, table), strict=True))
        return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
    buffer = io.BytesIO()
    _in_words(table).write_ndjson(buffer)
    return buffer.getvalue()


def csv_lines(table: pl.DataFrame, separator: str = ",", decimal_comma: bool = False) -> bytes:
    """The rows, without a header."""
    buffer = io.BytesIO()
    table = pl.DataFrame([_as_text(column) if column.dtype == pl.String else column for column in table])
    _in_words(table).write_csv(buffer, include_header=False, separator=separator, decimal_comma=decimal_comma)
    return buffer.getvalue()


def csv_header(table: pl.DataFrame, separator: str = ",") -> bytes:
    return csv_lines(pl.DataFrame([table.columns], orient="row"), separator)


def _plain(column: pl.Series) -> list[object]:
    if not isinstance(column.dtype, pl.Datetime):
        return column.to_list()
    return [None if time is None else iso(time) for time in column.to_numpy().tolist()]


def _in_words(table: pl.DataFrame) -> pl.DataFrame:
    table = pl.DataFrame([_iso(column) if column.dtype == pl.Datetime else column for column in table])
    return table if len(table) < _FEW else table.cast({pl.selectors.enum(): pl.String})  # which is quicker to write


def _iso(times: pl.Series) -> pl.Series:
    """Spelling a time costs as much as four numbers, so what repeats is spelled once."""
    if len(times) <= _HANDFUL and times.dtype == TIME:
        return pl.Series(times.name, _plain(times), pl.String)
    return _spelled(times, _ISO) if len(times) < _FEW else _once_for_each_run(times.to_physical(), _in_parts)


def _in_parts(times: pl.Series) -> pl.Series:
    if len(times) < _FEW:
        return _spelled(times, _ISO)
    seconds = times // 10**9
    dates = _once_for_each_run(seconds // _DAY, lambda days: days.cast(pl.Date).cast(pl.String))
    fractions = _once_for_each_run(times % 10**9, lambda parts: _spelled(parts, "%.fZ"))
    return dates + _clock_faces().gather(seconds % _DAY) + fractions


def _once_for_each_run(values: pl.Series, spell: Callable[[pl.Series], pl.Series]) -> pl.Series:
    return spell(values.rle().struct.field("value")).gather(values.rle_id()).alias(values.name)


@functools.cache
def _clock_faces() -> pl.Series:
    return _spelled(pl.int_range(_DAY, eager=True) * 10**9, "T%H:%M:%S")


def _spelled(times: pl.Series, pattern: str) -> pl.Series:
    return times.cast(pl.Datetime("ns")).dt.to_string(pattern)


def _as_text(column: pl.Series) -> pl.Series:
    """A leading apostrophe makes a spreadsheet show text, where it would otherwise run a formula."""
    if len(column) <= _HANDFUL and not any(text and re.match(_FORMULA, text) for text in column.to_list()):
        return column
    risky = column.str.contains(_FORMULA)
    if not risky.any():
        return column
    return ("'" + column).zip_with(risky & ~column.str.contains(_NUMBER), column).alias(column.name)
