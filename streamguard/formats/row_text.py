"""A fast writer for the monitor's own rows. It gives the same bytes as polars would."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
import polars as pl

from streamguard.core.records import FEW, READINGS, TREATED_ROWS
from streamguard.formats.kernels.write_rows import COLUMN, ESCAPE, NEEDS_QUOTES, PHRASE, long_numbers, write_rows

JSON = ""  # in place of a separator
_JSON_PHRASES = '{"timestamp":null', '{"timestamp":"', '"', ',"series":', "}\n"
_PIECE = 1 << 20  # bytes at a time, which stay in the processor's cache until they are written


def are_rows(table: pl.DataFrame) -> bool:
    """Whether `lines` can write this table."""
    columns = list(table.schema.items())
    fit = columns[:3] == list(READINGS.items()) and all(TREATED_ROWS.get(name) == kind for name, kind in columns)
    return fit and not table["series"].has_nulls()


def lines(rows: pl.DataFrame, separator: str) -> Iterator[memoryview]:
    times, names, *others = rows
    numbers = np.stack([column.to_numpy() for column in others if column.dtype == pl.Float64])
    spelled = orjson.dumps(long_numbers(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
    words = _codes(rows, [column.name for column in others if column.dtype != pl.Float64])
    text, sizes = _joined(names)
    table = np.array(times.to_numpy()).view(np.int64), _bytes(text), sizes, numbers, _bytes(spelled), words
    style = _style(tuple(rows.columns[2:]), separator)
    # No cell is longer than two phrases, and what is scribbled after a line fits two more cells.
    longest = 2 * PHRASE * (rows.width + 2) + ESCAPE * int(sizes.max(initial=0))
    room, progress = min(_PIECE, longest * len(rows)), np.zeros(3, np.int64)
    while progress[0] < len(rows):
        out = np.empty(room + longest, np.uint8)
        yield out.data[: write_rows(out, room, table, style, progress)]


def _joined(names: pl.Series) -> tuple[bytes, np.ndarray]:
    """The names end to end, and the size of each."""
    if len(names) < FEW:
        encoded = [name.encode() for name in names.to_list()]
        return b"".join(encoded), np.array([len(name) for name in encoded], np.int64)
    return names.str.join("").cast(pl.Binary).item(), names.str.len_bytes().to_numpy().astype(np.int64)


def _codes(rows: pl.DataFrame, names: list[str]) -> np.ndarray:
    """For each of these columns, each word's place among `_words`."""
    if len(rows) < FEW or not names:
        return np.array([list(map(_words(name).index, rows[name].to_list())) for name in names], np.uint8, ndmin=2)
    codes = rows.select((pl.col(names).to_physical().cast(pl.UInt8) + 1).fill_null(0))
    return np.stack([column.to_numpy() for column in codes])


@functools.cache
def _words(name: str) -> list[Any]:
    kind = TREATED_ROWS[name]
    return [None, *kind.categories] if isinstance(kind, pl.Enum) else [None, False, True]


@functools.cache
def _style(names: tuple[str, ...], separator: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns from `value` on, the phrases, and the escapes."""
    is_json = separator == JSON
    phrases = list(_JSON_PHRASES) if is_json else ["", "", "", separator, "\n"]
    columns: list[tuple[bool, int, int]] = []
    for name in names:
        is_number, key = TREATED_ROWS[name] == pl.Float64, separator or f',"{name}":'
        columns.append((is_number, sum(column[0] == is_number for column in columns), len(phrases)))
        texts = ["null", ""] if is_number else [orjson.dumps(word).decode() for word in _words(name)]
        phrases += [key + (text if is_json else text.removeprefix("null").strip('"')) for text in texts]
    return np.array(columns, COLUMN), _packed([text.encode() for text in phrases], PHRASE).ravel(), _escapes(separator)


def _escapes(separator: str) -> np.ndarray:
    letters = [bytes([byte]) for byte in range(256)]
    if separator == JSON:
        escapes = _packed([orjson.dumps(each.decode())[1:-1] if each.isascii() else each for each in letters], ESCAPE)
        escapes[:, -1] += NEEDS_QUOTES
    else:
        escapes = _packed([each.replace(b'"', b'""') for each in letters], ESCAPE)
        escapes[list(f'"\r\n{separator}'.encode()), -1] += NEEDS_QUOTES
    return escapes.ravel()


def _packed(texts: list[bytes], size: int) -> np.ndarray:
    return np.array([[*text.ljust(size - 1), len(text)] for text in texts], np.uint8)


def _bytes(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)
