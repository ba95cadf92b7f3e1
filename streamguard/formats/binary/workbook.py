"""Workbooks. A sheet's header is found as in a CSV file, and its columns of numbers keep every digit."""

import logging
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import fastexcel
import numpy as np
import polars as pl

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.formats.decoding.table import Table
from streamguard.formats.planning.columns import WORKBOOK, distinct, made_up_names
from streamguard.formats.planning.fields import kind_of
from streamguard.formats.planning.heading import Row, heading_of_rows

MAX_UNPACKED = 1 << 30  # bytes; a workbook is read whole
MAX_CELLS = 50_000_000  # from a sheet's first cell to its last, as the empty ones take memory too

_HEAD_ROWS, _HEAD_CELLS = 300, 20_000
_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"')
_DAY_ZERO = r"^1899-12-3[01] "  # with which a time of day comes


class _Sheet(NamedTuple):
    name: str
    cells: pl.DataFrame  # as text, under the names of the header
    rows: np.ndarray  # their numbers in the sheet

    @property
    def has_dates(self) -> bool:
        """Whether it has a column of dates. A sheet of notes may have a single date."""
        heads = (column.drop_nulls().head(2) for column in self.cells)
        return any(len(head) == 2 and all(kind_of(text) in ("date", "epoch") for text in head) for head in heads)


def open_workbook(path: Path, sheet: str | None) -> Table:
    """Sheets with the same columns are one table, in which the column `sheet` may tell series apart."""
    _check_size(path)
    try:
        book = fastexcel.read_excel(path.read_bytes())
        if sheet is not None and sheet not in book.sheet_names:
            raise SettingsError(f'--sheet: {path} has no sheet "{sheet}", but {_listed(book.sheet_names)}.')
        sheets = list(_sheets(book, sheet))
    except fastexcel.FastExcelError:
        raise StreamguardError(f"{path} is no workbook that can be read; unpack it, or save it as CSV.") from None
    sheets = _alike(sheets, path)
    cells = sheets[0].cells
    if len(sheets) > 1:
        title = distinct([*cells.columns, "sheet"])[-1]
        cells = pl.concat(each.cells.with_columns(pl.lit(each.name).alias(title)) for each in sheets)
    typed = pl.DataFrame({column.name: _typed(column) for column in cells})
    return Table.of(typed, WORKBOOK, np.concatenate([each.rows for each in sheets]))


def _alike(sheets: list[_Sheet], path: Path) -> list[_Sheet]:
    """Those with the readings, which must have the same columns."""
    if not sheets:
        raise StreamguardError(f"{path} has no sheet with a table of readings.")
    wanted = [each for each in sheets if each.has_dates] or sheets
    if any(each.cells.columns != wanted[0].cells.columns for each in wanted):
        names = _listed([each.name for each in wanted])
        raise StreamguardError(f"{path} has different tables in {names}; choose one with --sheet.")
    wanted = [each for each in sheets if each.cells.columns == wanted[0].cells.columns]
    if others := [each.name for each in sheets if each.cells.columns != wanted[0].cells.columns]:
        logging.getLogger("streamguard").info("Leaving out %s of %s, with no dates.", _listed(others), path)
    return wanted


def _check_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED:
            raise StreamguardError(f"{path} unpacks to more than {MAX_UNPACKED >> 30} GiB; save it as CSV.")
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as part:
                extent = _EXTENT.search(part.read(4096))
            if extent and _column_number(extent[1]) * int(extent[2]) > MAX_CELLS:
                last = (extent[1] + extent[2]).decode()
                raise StreamguardError(f"A sheet of {path} reaches to {last}, past the limit of {MAX_CELLS:,} cells.")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheets(book: fastexcel.ExcelReader, wanted: str | None) -> Iterator[_Sheet]:
    for name in [wanted] if wanted else book.sheet_names:
        texts = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if texts.height and (wanted or texts.visible == "visible"):
            numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
            if sheet := _below_header(name, _cells(texts.to_polars(), numbers.to_polars())):
                yield sheet


def _cells(texts: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """The library rounds the numbers of a column that also has text, such as its header, to nine decimals."""
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        exact = number.cast(pl.String).zip_with(rounded, text).alias(text.name)
        columns.append(exact.str.replace(_DAY_ZERO, "").str.strip_chars().replace("", None))
    return pl.DataFrame(columns)


def _below_header(name: str, cells: pl.DataFrame) -> _Sheet | None:
    cells = pl.DataFrame([column for column in cells if column.null_count() < len(column)])
    head = cells.head(max(9, min(_HEAD_ROWS, _HEAD_CELLS // max(1, cells.width)))).fill_null("").rows()
    heading = heading_of_rows([Row(number, list(row)) for number, row in enumerate(head)])
    if not (heading and heading.samples):
        return None
    names = heading.names or made_up_names(heading.samples)
    names = distinct([text or f"column_{place}" * (place > 1) for place, text in enumerate(names, 1)])
    cells = pl.DataFrame(dict(zip(names, cells, strict=False)))
    is_header = [column.eq_missing(column.name).to_numpy() for column in cells if column.name]
    is_empty = [column.is_null().to_numpy() for column in cells]
    rows = np.flatnonzero(~np.all(is_header, axis=0) & ~np.all(is_empty, axis=0))
    rows = rows[rows >= heading.start]
    return _Sheet(name, cells[rows], rows + 1)


def _typed(texts: pl.Series) -> pl.Series:
    """A column with any text in it stays text, so that each cell is read as in a CSV file. So does `007`."""
    if not texts.str.contains(r"^0\d").any():
        for kind in (pl.Int64, pl.Float64):
            if (numbers := texts.cast(kind, strict=False)).null_count() == texts.null_count():
                return numbers
    return texts


def _listed(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names[:10])
