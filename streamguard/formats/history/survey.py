"""A first pass over a file, for what its first rows do not show: key columns, the decimal mark, the order of rows.

Each question is a class with `see` and `is_open`. The pass ends once none is open, which is mostly at the first chunk.
"""

import glob
from dataclasses import dataclass, field, replace

import numpy as np

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.decoding.cells import Cells
from streamguard.formats.decoding.decoder import Decoder
from streamguard.formats.history.direction import Trend, start_if_descending
from streamguard.formats.history.ids import RowIds
from streamguard.formats.history.inputs import HEAD, Input
from streamguard.formats.history.keys import KeyColumns
from streamguard.formats.kernels.faults import NO_FAULT, OPEN_NUMBER
from streamguard.formats.kernels.numerals import AMBIGUOUS, NUMBER, TEXT
from streamguard.formats.kernels.readings import THE_VALUE
from streamguard.formats.planning.number_formats import decimal_of

_CELLS_TO_JUDGE = 10_000_000  # enough to say what a column is


@dataclass
class Survey:
    settings: Settings
    descending: bool = False
    begins: int | None = None  # the earliest time that was seen
    series: set[str] = field(default_factory=set)  # some that it has


def survey(source: Input, settings: Settings, label: str | None) -> Survey:
    if source.size is None:
        return Survey(settings)
    decoder, result = Decoder(settings, source.name), Survey(settings)
    columns, ids, keys, decimal, trend = _Columns(), RowIds(), KeyColumns(), _Decimal(decoder), Trend()
    questions = (columns, decimal, trend) if settings.tag_field else (columns, decimal, trend, ids, keys)
    for records in source.records(settings, label, HEAD):
        cells = decoder.read(records)
        for question in questions:
            question.see(cells)
        if not result.series:
            readings = decoder.decode(decoder.read(records[:1000])).batch.readings
            result.series, result.begins = set(readings["series"]), readings["timestamp"].to_physical().min()  # type: ignore[assignment]
        if not any(question.is_open for question in questions):
            break
    if decimal.doubt:
        raise StreamguardError(f"{source.name}: {decimal.doubt}")
    found = ([] if settings.value_field else columns.not_series()) + ids.not_tags()
    ignored = (*settings.ignore_field, *map(glob.escape, found))
    tags = tuple(map(glob.escape, keys.tags(ids.not_tags()))) or settings.tag_field
    result.settings = replace(settings, decimal=decimal.mark, ignore_field=ignored, tag_field=tags)
    if trend.falls and (earliest := start_if_descending(source, result.settings, label)) is not None:
        result.descending, result.begins = True, earliest
    return result


class _Columns:
    """Finds the columns of a table that hold text or codes, though they have numbers too."""

    def __init__(self) -> None:
        self._cells = 0
        self._counts: dict[str, tuple[int, int, float, float]] = {}  # numbers, texts, lowest, highest

    @property
    def is_open(self) -> bool:
        doubtful = (texts > numbers or low == high for numbers, texts, low, high in self._counts.values())
        return self._cells < _CELLS_TO_JUDGE and any(doubtful)

    def see(self, cells: Cells) -> None:
        if not len(cells.values) or not (plan := cells.records.plan(cells.owners(np.array([0]))[0])).syntax.is_table:
            return
        self._cells += len(cells.values)
        sound = cells.faults[np.diff(cells.bounds) > 0] == NO_FAULT
        states, values = (each.reshape(-1, len(plan.values))[sound] for each in (cells.states, cells.values))
        lows, highs = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        for value, *new in zip(
            plan.values, (states == NUMBER).sum(0), (states == TEXT).sum(0), lows, highs, strict=True
        ):
            if value.certainty != THE_VALUE:
                old = self._counts.get(value.field.name, (0, 0, np.inf, -np.inf))
                self._counts[value.field.name] = (
                    old[0] + new[0],
                    old[1] + new[1],
                    min(old[2], new[2]),
                    max(old[3], new[3]),
                )

    def not_series(self) -> list[str]:
        """Mostly text; or text amid nothing but zeros, which then only stand for `none`."""
        return [
            name
            for name, (numbers, texts, low, high) in self._counts.items()
            if numbers and texts and (texts > numbers or low == high == 0) and name and len(self._counts) > 1
        ]


class _Decimal:
    """Settles what the mark in 1,234 is, where the first rows did not."""

    def __init__(self, decoder: Decoder) -> None:
        self.mark, self.doubt, self._decoder = decoder.settings.decimal, "", decoder

    @property
    def is_open(self) -> bool:
        return bool(self.doubt)

    def see(self, cells: Cells) -> None:
        unclear = np.flatnonzero(cells.states == AMBIGUOUS)
        if self.mark != "auto" or not (self.doubt or len(unclear) > 1):
            return
        if not self.doubt:
            record = cells.owners(unclear[:1])[0]
            self.doubt = self._decoder.detail(cells, record, OPEN_NUMBER, unclear[0] - cells.bounds[record])
        numbers = np.flatnonzero(cells.states == NUMBER)[:2000]
        owners, records = cells.owners(numbers), cells.records
        places = zip(owners.tolist(), (numbers - cells.bounds[owners]).tolist(), strict=True)
        texts = (records.joined(record, [records.plan(record).values[index].field]) for record, index in places)
        self.mark = decimal_of(texts)
        self.doubt = self.doubt if self.mark == "auto" else ""
