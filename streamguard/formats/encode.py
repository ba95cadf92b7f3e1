"""Tables as JSON Lines and CSV."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from streamguard.core.records import FEW
from streamguard.formats import row_text

_ISO = "%Y-%m-%dT%H:%M:%S%.fZ"
_MOST_ROWS = 100_000  # at a time, as a row can be a hundred times the size of its reading
ROOM = 1_000_000  # bytes in a message, unless its topic takes fewer

# What a spreadsheet would run as a formula, unless it is a plain number.
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+\-][0-9.,]*([eE][+\-]?[0-9]+)?$"


class Dialect(NamedTuple):
    separator: str = ","
    decimal_comma: bool = False


def json_lines(table: pl.DataFrame) -> Iterator[memoryview]:
    """One line for each row, in pieces of whole lines."""
    for part in table.iter_slices(_MOST_ROWS):
        if row_text.are_rows(part):
            yield from row_text.lines(part, row_text.JSON)
        else:
            _with_iso_times(part).write_ndjson(buffer := io.BytesIO())
            yield buffer.getbuffer()


def json_messages(table: pl.DataFrame, room: int = ROOM) -> list[bytes]:
    """One message for each row, small enough for a broker."""
    if "raw" in table.columns:
        table = table.with_columns(pl.col("raw").str.head(room // 10))  # escaped, a character takes up to six bytes
    return b"".join(json_lines(table)).splitlines()


def csv_lines(table: pl.DataFrame, separator: str = ",", decimal_comma: bool = False) -> Iterator[memoryview]:
    """The same, without a header."""
    for part in table.iter_slices(_MOST_ROWS):
        safe = pl.DataFrame([_as_text(column) if column.dtype == pl.String else column for column in part])
        if row_text.are_rows(safe) and separator in ",\t" and not decimal_comma:
            yield from row_text.lines(safe, separator)
        else:
            safe, buffer = _with_iso_times(safe), io.BytesIO()
            safe.write_csv(buffer, include_header=False, separator=separator, decimal_comma=decimal_comma)
            yield buffer.getbuffer()


def csv_header(table: pl.DataFrame, separator: str = ",") -> bytes:
    return b"".join(csv_lines(pl.DataFrame([table.columns], orient="row"), separator))


def _with_iso_times(table: pl.DataFrame) -> pl.DataFrame:
    in_utc = cs.datetime(time_zone="UTC")
    return table.with_columns(in_utc.dt.to_string(_ISO)) if pl.Datetime in table.dtypes else table


def _as_text(column: pl.Series) -> pl.Series:
    """A leading apostrophe makes a spreadsheet show text, where it would otherwise run a formula."""
    if len(column) < FEW and not any(text and re.match(_FORMULA, text) for text in column.to_list()):
        return column
    if str(column.min()) >= "A":  # each sign comes before the letters
        return column
    risky = column.str.contains(_FORMULA)
    if not risky.any():
        return column
    return ("'" + column).zip_with(risky & ~column.str.contains(_NUMBER), column).alias(column.name)
