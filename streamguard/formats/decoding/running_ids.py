"""Decides in a stream whether an `id` field names series, or is a running id: one that never repeats."""

import logging
from collections.abc import Container

import numpy as np

from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.decoding.cells import Cells
from streamguard.formats.kernels.faults import NO_FAULT
from streamguard.formats.planning.fields import Field
from streamguard.formats.planning.plan import Plan

_HOUR = 3600 * 10**9
_DAY = 24 * _HOUR
_FEW, _MANY, _MORE_THAN_DEVICES = 20, 1000, 100_000
_MAX_TRIALS = 32

log = logging.getLogger("streamguard")


class RunningIds:
    """Each record's name depends only on the records before it, however they are batched."""

    def __init__(self, known: Container[str]) -> None:
        self._known = known
        self._trials: dict[tuple[str, ...], _Trial] = {}

    def blank(self, cells: Cells) -> None:
        """Empty the cells that are running ids, as an empty tag is no part of a name."""
        records = cells.records
        for key, numbers in records.plan_table.ids.items():
            trial = self._trials.get(key)
            if trial and trial.is_over and not trial.is_running:
                continue
            rows = np.flatnonzero(np.isin(records.plans, numbers) & (cells.faults == NO_FAULT))
            if not len(rows) or (not trial and len(self._trials) == _MAX_TRIALS):
                continue
            places = np.zeros(len(rows), np.int64)
            for number in np.unique(records.plans[rows]).tolist():
                names = [each.name for each in records.plan_table.plans[number].naming]
                places[records.plans[rows] == number] = names.index(key[0])
            places += cells.names.bounds[rows]
            trial = trial or self._trials.setdefault(key, self._trial(cells, int(rows[0]), key[0]))
            running = places if trial.is_over else places[trial.verdicts(cells, rows, places)]
            cells.names.ends[running] = cells.names.starts[running]

    def _trial(self, cells: Cells, record: int, name: str) -> "_Trial":
        """Start from the decision of an earlier run, which shows in the names of the known series."""
        plan = cells.records.plan(record)
        field = next(each for each in plan.ids if each.name == name)
        texts = [cells.records.text(record, each.cell) for each in plan.naming]
        without = ["" if each is field else text for each, text in zip(plan.naming, texts, strict=True)]
        trial = _Trial(field, plan)
        if any(series in self._known for series in plan.series_names(without)):
            trial.is_running = True
        if any(series in self._known for series in plan.series_names(texts)) and texts != without:
            trial.is_running = False
        return trial


class _Trial:
    """The evidence on one id field. Each of many devices is new once too, so "running" is undone if ids repeat."""

    def __init__(self, field: Field, plan: Plan) -> None:
        self.is_running, self.is_over = plan.likely_runs(field), False
        self._name, self._has_sender = field.name, plan.names_sender
        self._times: dict[int, int] = {}  # at which each id was first seen
        self._latest: dict[int, int] = {}  # time, for each set of other names
        self._repeats = self._clashes = self._rises = self._number = 0
        self._began = NO_TIME

    def verdicts(self, cells: Cells, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Whether it is a running id, in each of these records."""
        data, names = cells.records.data, cells.names
        verdicts = np.zeros(len(rows), bool)
        for index, (record, place) in enumerate(zip(rows.tolist(), places.tolist(), strict=True)):
            if self.is_over:
                verdicts[index:] = self.is_running
                break
            span = slice(names.bounds[record], names.bounds[record + 1])
            bounds = zip(names.starts[span].tolist(), names.ends[span].tolist(), strict=True)
            texts = [bytes(data[start:end]) for start, end in bounds]
            self._see(texts.pop(place - span.start), hash(tuple(texts)), int(cells.times[record]))
            verdicts[index] = self.is_running
        return verdicts

    def _see(self, text: bytes, others: int, time: int) -> None:
        if (first := self._times.get(key := hash((text, others)))) is not None:
            self._repeats += time != first or time == NO_TIME  # or else it is the same message
            if self._repeats > 1:
                self._settle(False, is_over=True)
            return
        self._times[key], self._repeats = time, 0
        self._clashes += time != NO_TIME and time <= self._latest.get(others, NO_TIME)
        self._latest[others] = time
        number = int(text) if text.isdigit() and len(text) < 20 else 0
        self._rises, self._number = self._rises + (number > self._number), number
        self._began = time if self._began == NO_TIME else self._began
        count, span = len(self._times), time - self._began
        if count >= _MORE_THAN_DEVICES:
            self._settle(True, is_over=True)
        elif count >= _FEW and self._clashes <= count / 10:  # without it, the times would be those of series
            is_evident = count >= _MANY and (span >= _HOUR or self._rises >= 0.9 * count)
            if is_evident or self._has_sender or span >= _DAY:
                self._settle(True, is_over=span >= _DAY and count >= 10 * _FEW)

    def _settle(self, is_running: bool, is_over: bool) -> None:
        if is_running != self.is_running:
            found = "never repeats, so it is no tag" if is_running else "repeats, so it is a tag"
            option = "--ignore-field" if is_running else "--tag-field"
            log.warning('The field "%s" %s from here on; %s says so from the start.', self._name[:80], found, option)
        self.is_running, self.is_over = is_running, is_over
        if is_over:
            self._times, self._latest = {}, {}
