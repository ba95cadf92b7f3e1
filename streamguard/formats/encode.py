"""Tables as JSON Lines and CSV."""

import io

import polars as pl

# What a spreadsheet would run as a formula, unless it is a plain number.
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+\-][0-9.,]*([eE][+\-]?[0-9]+)?$"


def json_lines(table: pl.DataFrame) -> bytes:
    """One line for each row."""
    buffer = io.BytesIO()
    _with_iso_times(table).write_ndjson(buffer)
    return buffer.getvalue()


def csv_lines(table: pl.DataFrame, separator: str = ",") -> bytes:
    """The rows, without a header."""
    buffer = io.BytesIO()
    table = pl.DataFrame([_as_text(column) if column.dtype == pl.String else column for column in table])
    _with_iso_times(table).write_csv(buffer, include_header=False, separator=separator)
    return buffer.getvalue()


def csv_header(table: pl.DataFrame, separator: str = ",") -> bytes:
    return csv_lines(pl.DataFrame([table.columns], orient="row"), separator)


def _with_iso_times(table: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([_iso(column) if column.dtype == pl.Datetime else column for column in table])


def _iso(times: pl.Series) -> pl.Series:
    return times.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")


def _as_text(column: pl.Series) -> pl.Series:
    """A leading apostrophe makes a spreadsheet show text, where it would otherwise run a formula."""
    risky = column.str.contains(_FORMULA)
    if not risky.any():
        return column
    return ("'" + column).zip_with(risky & ~column.str.contains(_NUMBER), column).alias(column.name)
