"""From records to readings and rejects."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.core.records import TIME, Batch, Reject
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.decoding.cells import Cells, read_cells
from streamguard.formats.decoding.known_series import NO_KNOWN_SERIES, KnownSeries
from streamguard.formats.decoding.records import Records
from streamguard.formats.decoding.running_ids import RunningIds
from streamguard.formats.decoding.series_index import Extracted, SeriesIndex
from streamguard.formats.kernels import faults
from streamguard.formats.kernels.numerals import NUMBER, TEXT
from streamguard.formats.kernels.times import DAY_FIRST, EITHER_FIRST, LOCAL
from streamguard.formats.planning.fields import TOTALS, word_of
from streamguard.formats.planning.number_formats import read_number
from streamguard.formats.planning.plan import Value

YEAR_LAST = re.compile(r"(?<![\d:./-])\d\d?([-/. ]) ?\d\d?\1 ?(\d+)")
_DENIALS = ("false", "no", "n", "f", "normal", "ok", "good")


class Decoded(NamedTuple):
    batch: Batch
    cells: Cells
    extracted: Extracted

    def for_each_reading(self, number_of: Callable[[Value], int]) -> np.ndarray:
        """A number that depends on the field from which the reading came."""
        plan_table, plans = self.cells.records.plan_table, self.cells.records.plans[self.extracted.records]
        numbers: list[int] = []
        firsts = np.zeros(len(plan_table.plans), np.int64)
        for plan in np.flatnonzero(np.bincount(plans)).tolist():
            firsts[plan] = len(numbers)
            numbers += map(number_of, plan_table.plans[plan].values)
        return np.array(numbers, np.int64)[
            firsts[plans] + self.extracted.indexes - self.cells.bounds[self.extracted.records]
        ]


class Decoder:
    def __init__(
        self,
        settings: Settings,
        source: str,
        known: KnownSeries = NO_KNOWN_SERIES,
        stateless: bool = False,
        live: bool = False,
    ) -> None:
        """`live` input cannot be surveyed beforehand, so running ids are found as it is read."""
        self.settings = settings
        self.source = source
        self.date_order = settings.date_order
        self._year_last: bool | None = None
        self.known, self._stateless = known, stateless
        self._index: SeriesIndex | None = None
        self._ids = RunningIds(known) if live else None

    def begun(self) -> KnownSeries:
        """The series that have had a number."""
        return self._index.begun() if self._index else NO_KNOWN_SERIES

    def start_over(self) -> None:
        self._index = None
        self._ids = self._ids and RunningIds(self.known)

    def read(self, records: Records) -> Cells:
        """Parse the cells. The first date like 01/02/2024 fixes the order of day and month, or is an error."""
        cells = read_cells(records, self.date_order)
        if self.date_order != "auto":
            return cells
        if self._year_last is None and (text := first_time(cells)) is not None:
            self._year_last = bool(YEAR_LAST.search(text))
        if not self._year_last or cells.found.max() < DAY_FIRST:
            return cells
        record = int(np.argmax(cells.found >= DAY_FIRST))
        if cells.found[record] >= EITHER_FIRST:
            raise StreamguardError(f"{self.source}: {self.detail(cells, record, cells.faults[record])}")
        self.date_order = "dmy" if cells.found[record] == DAY_FIRST else "mdy"
        return self.read(records)

    def decode(self, cells: Cells, stamps: np.ndarray | None = None, positions: np.ndarray | None = None) -> Decoded:
        """`stamps` stand in for missing times, and `positions` for line numbers in rejects."""
        records, index = cells.records, self._index
        if index is None or index.nearly_full or index.plan_table is not records.plan_table:
            index = self._index = SeriesIndex(records.plan_table, self.settings, self.known, self._stateless)
        _find_totals(cells)
        if stamps is None:
            stamps = np.full(len(cells.times), NO_TIME)
        else:
            np.copyto(cells.times, stamps, where=cells.times == NO_TIME)
        later = _to_utc(cells)
        if self._ids:
            self._ids.blank(cells)
        extracted, bad_values = index.extract(cells, later, stamps)
        columns = [
            pl.Series("timestamp", extracted.times.view("datetime64[ns]")).cast(TIME),  # NO_TIME is numpy's NaT
            index.names[extracted.series],  # `gather` would go through the query engine
            pl.Series("value", extracted.values, nan_to_null=True),
        ]
        batch = Batch(pl.DataFrame(columns))
        if len(extracted.times) < len(cells.values):
            _find_all_text(cells, bad_values)
        if len(bad := np.flatnonzero(cells.faults > faults.SKIPPED)):
            places = records.lines(bad) if positions is None else positions[bad]
            for record, position in zip(bad.tolist(), places.tolist(), strict=True):
                batch.rejects.append(self._reject(cells, record, position, bad_values[record]))
        return Decoded(batch, cells, extracted)

    def _reject(self, cells: Cells, record: int, position: int, bad_value: int) -> Reject:
        fault = cells.faults[record]
        reason = faults.REJECTS[fault][0]
        raw = cells.records.raw(record)[: faults.MAX_KEPT if reason == "too_large" else None]
        return Reject(self.source, position, reason, self.detail(cells, record, fault, bad_value), raw)

    def detail(self, cells: Cells, record: int, fault: int, bad_value: int = 0) -> str:
        records, sentence = cells.records, faults.REJECTS[fault][1]
        if fault == faults.WRONG_COLUMNS:
            return sentence.format(found=records.counts[record], wanted=records.plan(record).widths[-1])
        if "{text}" not in sentence:
            return sentence.format(syntax=records.syntax, encoding=self.settings.encoding)
        plan = records.plan(record)
        is_number = fault in (faults.NOT_A_NUMBER, faults.OPEN_NUMBER)
        fields = [plan.values[bad_value].field] if is_number else plan.timing.fields
        text = records.joined(record, fields)
        return sentence.format(text=quoted(text), field=quoted(fields[0].name), zone=plan.timing.zone)


def first_time(cells: Cells) -> str | None:
    """The first readable time, as it was written."""
    dated = np.flatnonzero(
        ((cells.faults == faults.NO_FAULT) & (cells.times != NO_TIME)) | (cells.found >= EITHER_FIRST)
    )
    return cells.records.joined(dated[0], cells.records.plan(dated[0]).timing.fields) if len(dated) else None


def quoted(text: str) -> str:
    """Input, made safe to show in a sentence."""
    shown = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[:80])
    return f'"{shown}{"..." * (len(text) > 80)}"'


def with_labels(decoded: Decoded) -> pl.DataFrame:
    """The readings, and `label` if their plans have one."""
    records, extracted = decoded.cells.records, decoded.extracted
    cells = decoded.for_each_reading(lambda value: value.label.cell if value.label else -1)
    if not (cells >= 0).any():
        return decoded.batch.readings
    labels = np.zeros(len(cells), bool)
    for cell in np.unique(cells[cells >= 0]).tolist():
        texts = records.texts(extracted.records[cells == cell], cell)
        labels[cells == cell] = texts.is_in([text for text in texts.unique() if _marks_incident(text.strip('" \t'))])
    return decoded.batch.readings.with_columns(label=labels)


def _marks_incident(text: str) -> bool:
    value, state = read_number(text)
    return value != 0 if state == NUMBER else state == TEXT and text.lower() not in _DENIALS


def _find_totals(cells: Cells) -> None:
    """Reject a spreadsheet's row of totals. It has no time, and a word like `Total` for its series."""
    timeless = np.flatnonzero((cells.times == NO_TIME) & (cells.faults == faults.NO_FAULT))
    plan = cells.records.plan(timeless[0]) if len(timeless) else None
    if plan and any(each.samples for each in plan.timing.fields):
        for record in timeless.tolist():
            if any(word_of(cells.records.text(record, each.cell)) in TOTALS for each in plan.naming):
                cells.faults[record] = faults.BAD_TIME


def _find_all_text(cells: Cells, bad_values: np.ndarray) -> None:
    """A record with nothing but text is a fault, unless its syntax allows for text fields."""
    others = np.concatenate([[0], np.cumsum(cells.states != TEXT)])[cells.bounds]
    suspects = np.flatnonzero((others[1:] == others[:-1]) & (cells.faults == faults.NO_FAULT))
    plans = cells.records.plans[suspects]
    for number in np.unique(plans).tolist() if len(suspects) else ():
        if not any(value.field.declared for value in cells.records.plan_table.plans[number].values):
            cells.faults[suspects[plans == number]], bad_values[suspects[plans == number]] = faults.NOT_A_NUMBER, 0


def _to_utc(cells: Cells) -> np.ndarray:
    """Move local times to UTC. Returns the later instant that each may mean: in a fixed zone, `times` itself."""
    if cells.found.max(initial=0) < LOCAL:
        return cells.times
    local = cells.found >= LOCAL
    zone = cells.records.plan(int(np.argmax(local))).timing.zone
    if isinstance(zone, int):
        cells.times -= local * (zone * 60 * 10**9)
    if isinstance(zone, int) or zone == "UTC":
        return cells.times
    time = pl.col("time")
    passes = pl.DataFrame({"time": np.where(local, cells.times, 0).view("datetime64[ns]")}).select(
        time.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
        .to_physical()
        .fill_null(NO_TIME)
        .alias(which)
        for which in ("earliest", "latest")
    )
    cells.times, later = (np.where(local, column.to_numpy(), cells.times) for column in passes)
    cells.faults[local & (cells.times == NO_TIME) & (cells.faults == faults.NO_FAULT)] = faults.NO_SUCH_TIME
    return later
