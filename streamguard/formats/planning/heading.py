"""Recognises text from its first lines: its syntax and, for a table, the separator, the header and the first row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.kernels import scan_buffer
from streamguard.formats.kernels.faults import MAX_COLUMNS, TOO_MANY_COLUMNS
from streamguard.formats.kernels.scan_table import scan_table
from streamguard.formats.planning.fields import SERIES, TIMES, VALUES, kind_of, word_of
from streamguard.formats.planning.number_formats import split_unit
from streamguard.formats.planning.shapes import unquote_cell

_CODES = {"json": scan_buffer.JSON, "influx": scan_buffer.INFLUX, "mqtt": scan_buffer.MQTT}
_LINES = {
    scan_buffer.JSON: re.compile(rb'\s*(\{\s*("|\}|$)|\[\s*(\{|\[|\]|$|-?[\d.]+\s*,))'),
    scan_buffer.INFLUX: re.compile(
        rb'(?:[^\s\\,;"]|\\.)++(?:,(?:[^\s\\=,]|\\.)++=(?:[^\s\\,]|\\.)++)*+ +(?:[^\s\\=,]|\\.)++=\S'
    ),
    scan_buffer.MQTT: re.compile(
        rb'(?=[^\s,;]*/|[a-z_$][^\sA-Z,;]* [-\d{]|[^\s,;]+ \{")'  # unlike a title
        rb'(?![\d/]+ )[^,;\t"]{1,500}? (\[? ?\{ ?".*|-?\d[\d.e+-]*( \d{10})?)\s*$'
        rb"|[a-zA-Z][\w-]*[.;][^\s,\"]* +(-?\d[\d.e+-]*|(?i:nan)) +(\d{10}(\.\d+)?|-1)\s*$"  # Graphite
        rb"|[^\s,;/]*/[^\s,;/]+/[^\s,;]+ -?\d+,\d+\s*$"  # a decimal comma, where the topic is beyond doubt
    ),
}
_STAMP = re.compile(rb'(\d{10,19}(\.\d+)?|\d{4}-\d\d-\d\d[T ]\d\d:\S+) (?=\{"|[^\s,;"/]*[a-zA-Z][^\s,;"]*/.* \S)')
_END_OF_PREAMBLE = re.compile(rb"^(?:[*#<\[ -]{0,9}end[ _]of[ _]header|\[data\])[^\w\n]*\n", re.I | re.M)
_RULE = re.compile(r"[-=_+ ]*")
_TOPIC_AND_TEXT = re.compile(rb'(?=[^\s/]*+/)[^\s,;"\d][^\s,;"]*+ \S')  # or a title, so it has no vote
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/?A)$")
_SPOILT = re.compile(rf"(^| )-?\d+(\.\d+)?$|^{_SPREADSHEET_ERROR.pattern}")
_SEPARATORS = "\t;|, \n"  # the line feed stands for a table of one column
_CELLS_TO_SEE = 20_000
_KNOWN = TIMES | VALUES | SERIES | {"year": 0, "yy": 0, "yyyy": 0, "field": 0}


class Row(NamedTuple):
    start: int
    cells: list[str]


@dataclass
class Heading:
    separator: str
    names: list[str]  # empty without a header
    samples: list[list[str]]  # the first rows of data
    start: int  # the byte at which they begin
    around: list[list[str]]  # the header, and the titles and units around it
    origin: str | None = None  # what the table came from, if its columns have types


def recognise(head: bytes, buffers: np.ndarray, settings: Settings, complete: bool) -> Heading | int | None:
    """A table's heading, or the code of another syntax. None where `head` is not `complete` and says too little."""
    if settings.format in _CODES:
        return _CODES[settings.format]
    lines = [line[:4096] for line in head.split(b"\n", 300)[:300] if line.strip() and line[:1] not in b"#`"]
    lines = [line for line in lines if not line.startswith(b"//")] if settings.format == "auto" else []
    if is_stamped := bool(lines and _STAMP.match(lines[0])):  # as `mosquitto_sub -F` puts a time before each message
        lines = [_STAMP.sub(b"", line, count=1) for line in lines]
    codes = [next((code for code, pattern in _LINES.items() if pattern.match(line)), None) for line in lines]
    code, votes = next(iter(Counter(code for code in codes if code is not None).most_common(1)), (None, 0))
    voters = sum(code is not None or not _TOPIC_AND_TEXT.match(line) for code, line in zip(codes, lines, strict=True))
    if codes[:1] == [scan_buffer.JSON] or (code is not None and votes * 2 > voters and not settings.separator):
        return scan_buffer.MQTT if is_stamped else scan_buffer.JSON if codes[0] == scan_buffer.JSON else code
    if is_stamped and not complete:
        return None
    heading = _find_table(head, buffers, settings, complete)
    if heading and (heading.samples or code is None):
        return heading
    if not complete:
        return None if code == scan_buffer.MQTT else code
    return scan_buffer.ANY if code is None else code


def heading_of_rows(rows: list[Row]) -> Heading | None:
    """For a table that is already cut into cells."""
    return _checked(_heading(rows, "\t", complete=True, stated=True))


def is_data(cells: Sequence[str]) -> bool:
    """Whether a row has a date, or a number and no name that only a header has."""
    if len(cells) > 1 and all(cell == str(index) for index, cell in enumerate(cells[1:])) and not cells[0]:
        return False  # pandas' names for columns that have none
    kinds = (kind_of(cell) if not split_unit(cell)[1] else "words" for cell in cells)
    found = next((kind for kind in kinds if kind not in ("words", "empty")), None)
    return found == "date" or (found is not None and not any(word_of(cell) in TIMES for cell in cells[:3]))


def is_header(cells: Sequence[str]) -> bool:
    """Whether a row in the midst of a table begins another."""
    known = [word for cell in cells if (word := word_of(cell)) in _KNOWN]
    return len(cells) > 1 and any(word in TIMES for word in known) and not is_data(cells)


def is_comment(cells: Sequence[str]) -> bool:
    """Whether the row is a comment. The header `#`, the name `#1` and the cell `#N/A` are not."""
    first = cells[0]
    return first.startswith("```") or (
        bool(re.match(r"#\D", first)) and not _SPREADSHEET_ERROR.match(first) and (" " in first or not is_data(cells))
    )


def trimmed(cells: Sequence[str]) -> int:
    """The width of a row, without the empty cells at its end."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _find_table(head: bytes, buffers: np.ndarray, settings: Settings, complete: bool) -> Heading | None:
    hint = re.match(rb'"?sep=([\t -~])"?\n', head, re.I)
    stated = settings.separator or (hint and hint[1].decode())
    start = max([hint.end() if hint else 0, *(end.end() for end in _END_OF_PREAMBLE.finditer(head))])
    if head.startswith(b"LabVIEW Measurement"):  # its preamble has two parts, and rows that look like data
        if not (header := re.search(rb"^X_Value", head, re.M)) and not complete:
            return None
        start = header.start() if header else start
    best, top = None, 0.0
    for separator in stated or _SEPARATORS:
        is_decimal = separator == "," and settings.decimal == "comma" and b'"' not in head
        if not stated and (is_decimal or separator.encode() not in head + b"\n"):
            continue
        rows = list(_rows(head, start, buffers, separator, complete))
        heading = _heading(rows, separator, complete, bool(stated))
        heading = heading or (_header_alone(rows, separator, len(head)) if complete else None)
        score = (len(heading.samples) + 0.1) * (2 if heading.names else 1) if heading else 0
        if score > top * 1.5:  # a later separator, such as the comma of 1,5, must be clearly better
            best, top = heading, score
    if best and not best.names and not hint:
        best.start = start
    if best and best.names and best.separator == " ":
        best.names = _aligned_names(best, head)
    if best and not stated and not best.names and settings.decimal == "auto":
        texts = [best.separator.join(cells) for cells in best.samples]
        if all(re.fullmatch(r"-?\d{1,9},\d+", text) for text in texts):
            raise StreamguardError(f'"{texts[0]}" may be one number or two; set --decimal comma or --separator ",".')
    return _checked(best)


def _checked(heading: Heading | None) -> Heading | None:
    if heading and not heading.names and _is_transposed(heading.samples):
        raise StreamguardError("The table has a column for each time; transpose it, so that each time has a row.")
    return heading


def _is_transposed(rows: list[list[str]]) -> bool:
    dates = [sum(kind_of(cell) == "date" for cell in cells) for cells in rows[:2]]
    return len(dates) == 2 and dates[0] > max(2, len(rows[0]) / 2) and not dates[1]


def _rows(head: bytes, at: int, buffers: np.ndarray, separator: str, complete: bool) -> Iterator[Row]:
    data = bytearray(head + b"\n")
    scan_table(buffers, np.frombuffer(data, np.uint8), at, ord(separator), complete)
    found, seen = buffers[0], 0
    for record in range(min(found["records"], 300)):
        first, count = found["first"][record], found["count"][record]
        if count > MAX_COLUMNS and not seen:
            raise StreamguardError(TOO_MANY_COLUMNS)
        if seen > _CELLS_TO_SEE and record > 8:
            return
        if not found["fault"][record]:
            seen += count
            spans = zip(
                *(found[side][first : first + count].tolist() for side in ("cell_start", "cell_end")), strict=True
            )
            cells = [unquote_cell(head[start:end].decode(errors="surrogateescape")) for start, end in spans]
            yield Row(int(found["start"][record]), cells)


def _heading(rows: list[Row], separator: str, complete: bool, stated: bool) -> Heading | None:
    narrowest = 1 if separator == "\n" or stated else 2
    rows = [row for row in rows if any(row.cells)]
    data = [row for row in rows if len(row.cells) >= narrowest and not is_comment(row.cells) and is_data(row.cells)]
    if not data:
        return None
    width = Counter(len(row.cells) for row in data).most_common(1)[0][0]
    first = _first_row([row for row in data if len(row.cells) == width])
    above = [row for row in rows if row.start < first.start and not is_data(row.cells)]
    fitting = [row for row in above if _fits(row, first, separator)] or _numbered_header(data, first)
    if not fitting:
        kinds = [kind_of(cell) for cell in first.cells]
        evident = kinds[0] != "empty" and "words" not in kinds and not first.cells[0].startswith(",")
        evident |= kinds[0] in ("date", "epoch") and separator != " "
        if not evident and (separator == " " or not (complete or len(data) >= 5)):
            return None
        return Heading(separator, [], [row.cells for row in data if len(row.cells) == width], 0, [])
    header = max(
        fitting,
        key=lambda row: (_is_known(row), not _is_rule(row), not is_comment(row.cells), sum(map(bool, row.cells))),
    )
    below = [row for row in rows if row.start > header.start]
    start = next(row.start for row in below if row is first or not _is_units(row, header))
    names = _names(header, fitting, first)
    if upper := [row for row in rows if row.start < header.start][-1:]:
        names = _with_upper(names, upper[0].cells)
    names[0] = re.sub(r"^#\s*(?=\w)", "", names[0])
    samples = [row.cells for row in below if row.start >= start and not is_comment(row.cells) and is_data(row.cells)]
    return Heading(separator, names, samples, start, [row.cells for row in rows if row.start < start])


def _numbered_header(data: list[Row], first: Row) -> list[Row]:
    """A header may consist of numbers. Then it differs from the rows below only by having no time."""
    is_dated = kind_of(first.cells[0]) in ("date", "epoch")
    lone = [row for row in data if row.start < first.start and len(row.cells) == len(first.cells)]
    return lone if is_dated and len(lone) == 1 and not re.search(r"\d", lone[0].cells[0]) else []


def _names(header: Row, fitting: list[Row], first: Row) -> list[str]:
    if trimmed(header.cells) == 1 < trimmed(first.cells):  # levels of names above that of the time, as pandas writes
        levels = zip_longest(*(row.cells[1:] for row in fitting), fillvalue="")
        return [header.cells[0], *(" ".join(filter(None, cells)) for cells in levels)]
    is_aligned = word_of(header.cells[0]) in TIMES and kind_of(first.cells[0]) in ("date", "epoch")
    has_row_names = trimmed(first.cells) == len(header.cells) + 1 and not is_aligned  # as R writes them
    return [""] * has_row_names + header.cells


def _with_upper(names: list[str], upper: list[str]) -> list[str]:
    """Names that repeat may be told apart in the row above, where a merged cell reaches over those to its right."""
    filled = [name for name in names if name]
    time = next((place for place, name in enumerate(names) if word_of(name) in TIMES), 0)
    if len(set(filled)) == len(filled) or any(upper[time : time + 1]) or not 1 < trimmed(upper) <= len(names):
        return names
    is_merged = not any(left and right for left, right in pairwise(upper))
    upper = upper + [""] * (len(names) - len(upper))
    for place in range(1, len(upper)) if is_merged else ():
        upper[place] = upper[place] or upper[place - 1]
    return [
        f"{above} {name}".strip() if word_of(name) not in TIMES else name
        for above, name in zip(upper, names, strict=False)
    ]


def _aligned_names(heading: Heading, head: bytes) -> list[str]:
    """In columns of fixed width, a name may begin in the line above: then each word there stands over one name."""
    lines = head[: heading.start].decode(errors="surrogateescape").split("\n")
    at = next((at for at, line in enumerate(lines) if at and line.split() == heading.names), 0)
    if not at or "   " not in lines[at - 1]:
        return heading.names
    spans, names = [word.span() for word in re.finditer(r"\S+", lines[at])], heading.names.copy()
    for word in re.finditer(r"\S+", lines[at - 1]):
        below = [place for place, (start, end) in enumerate(spans) if start < word.end() and word.start() < end]
        if len(below) != 1 or below == [0] or names[below[0]] != heading.names[below[0]]:
            return heading.names
        names[below[0]] = f"{word[0]} {names[below[0]]}"
    return names


def _is_rule(row: Row) -> bool:
    return bool(_RULE.fullmatch("".join(row.cells)))


def _header_alone(rows: list[Row], separator: str, end: int) -> Heading | None:
    known = (row for row in rows if _is_known(row) and separator != " " and (len(row.cells) > 1 or separator == "\n"))
    if not (header := next(known, None)):
        return None
    start = next((row.start for row in rows if row.start > header.start), end)
    return Heading(separator, header.cells, [], start, [header.cells])


def _first_row(rows: list[Row]) -> Row:
    """Details above a table can look like data, but they have no date where the table has."""
    dated = [index for index, cell in enumerate(rows[len(rows) // 2].cells) if kind_of(cell) in ("date", "epoch")]
    return next(row for row in rows if not dated or kind_of(row.cells[dated[0]]) in ("date", "epoch"))


def _fits(header: Row, first: Row, separator: str) -> bool:
    if (is_comment(header.cells) and not _is_known(header)) or all(kind_of(cell) == "empty" for cell in header.cells):
        return False
    if separator in " \n":
        return len(header.cells) == len(first.cells)
    if trimmed(header.cells) < 2 and not _is_known(header) and trimmed(first.cells) > 1:
        return len(header.cells) == 2 == len(first.cells) and not header.cells[0]
    return len(header.cells) >= trimmed(first.cells) - first.cells[0].isdigit() or _is_known(header)


def _is_known(row: Row) -> bool:
    return any(word_of(cell) in _KNOWN for cell in row.cells)


def _is_units(row: Row, header: Row) -> bool:
    """Whether the row gives units, rather than being a first row of data with no readable number."""
    if is_comment(row.cells) or _is_rule(row):
        return True
    if trimmed(row.cells) > len(header.cells) or is_data(row.cells):
        return False
    return not any(
        (kind_of(cell) == "empty" and cell.strip("-")) or _SPOILT.search(cell) or (word_of(name) == "series" and cell)
        for name, cell in zip(header.cells, row.cells, strict=False)
    )
