"""Readings in, rows and events out. A pure function of its state and its input: no clock, no I/O."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from streamguard import groups, treatment
from streamguard.detection import Detector
from streamguard.events import EVENT, Event, named
from streamguard.records import ROW, ROWS, TIME, Output
from streamguard.series import SeriesTable
from streamguard.settings import Settings
from streamguard.stage import Judged, Stage
from streamguard.vocabulary import ALERTS, KINDS, NO_TIME, STATUSES

_WORDS = {
    name: pl.Series(name, words, ROWS[name])
    for name, words in (("kind", KINDS), ("alert", ALERTS), ("status", STATUSES))
}


@dataclass
class Learned:
    """What is known of some series: for each bank, one record for each name."""

    names: list[str]
    banks: dict[str, np.ndarray]


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.series = SeriesTable(settings.max_series)
        self.detector = Detector(settings, self.series)
        self.stages: list[Stage] = groups.stages(settings, self.series) + treatment.stages(settings, self.series)
        self.treats = bool(settings.treat or any(rule.values.get("treat") for rule in settings.rules))
        self._has_origin = False

    def process(self, readings: pl.DataFrame) -> Output:
        """Judge a table of `READINGS`."""
        self._has_origin |= "origin" in readings.columns
        rows = np.empty(len(readings), ROW)
        rows["time"] = readings["timestamp"].to_physical().fill_null(NO_TIME).to_numpy()
        rows["value"] = readings["value"].to_numpy()
        rows["origin"] = readings["origin"].to_numpy() if "origin" in readings.columns else -1
        rows["slot"] = slots = self.series.slots_of(readings["series"])
        self.series.touch(slots)
        return self._output(*self.judge(rows))

    def judge(self, rows: np.ndarray) -> Judged:
        """Judge `ROW` records of which `slot`, `time`, `value` and `origin` are set."""
        events = self.detector.judge(rows)
        for stage in self.stages:
            rows, events = stage.push(rows, events)
        return rows, events

    def finish(self, flush: bool = True) -> Output:
        """The end of the input: open events as they stand and, with `flush`, the rows that still wait."""
        slots = self._slots(self.series.slots)
        rows, events = self._flush(slots if flush else slots[:0])
        return self._output(rows, np.concatenate([events, self.detector.open_events(slots)]))

    def overdue(self, names: list[str], silent_seconds: np.ndarray) -> list[Event]:
        """The open `gap` event of each of these series for which that long a silence is one. Changes nothing."""
        return named(self.detector.overdue(self._slots(names), silent_seconds), self.series.names)

    def export(self, names: Iterable[str] | None = None) -> Learned:
        known = [name for name in (self.series.slots if names is None else names) if name in self.series.slots]
        slots = self._slots(known)
        return Learned(known, {name: bank.records[slots] for name, bank in self.series.banks.items()})

    def restore(self, learned: Learned) -> None:
        """Take in records that have today's layouts."""
        slots = np.array([self.series.slot(name) for name in learned.names], np.int64)
        for name, records in learned.banks.items():
            self.series.banks[name].records[slots] = records

    def forget(self, names: Iterable[str]) -> None:
        """Drop series that another worker has taken over."""
        self.series.remove(names)

    def _slots(self, names: Iterable[str]) -> np.ndarray:
        return np.array([self.series.slots[name] for name in names], np.int64)

    def _flush(self, slots: np.ndarray) -> Judged:
        rows, events = np.empty(0, ROW), np.empty(0, EVENT)
        for stage in self.stages:
            passed, released = stage.push(rows, events), stage.flush(slots)
            rows, events = np.concatenate([passed[0], released[0]]), np.concatenate([passed[1], released[1]])
        return rows, events

    def _output(self, rows: np.ndarray, events: np.ndarray) -> Output:
        times = np.ascontiguousarray(rows["time"]).view("datetime64[ns]")  # NO_TIME is numpy's NaT
        columns = [pl.Series("timestamp", times).cast(TIME), self.series.names_of(rows["slot"])]
        columns += [_numbers(rows, name) for name in ("value", "expected", "lower", "upper", "score")]
        columns += [pl.Series("outlier", rows["score"] > 1)]
        columns += [words.gather(rows[name].astype(np.uint32)) for name, words in _WORDS.items()]
        if self.treats:
            columns += [_numbers(rows, "clean"), pl.Series("treated", rows["treated"].copy())]
        if self._has_origin:
            columns += [pl.Series("origin", rows["origin"].copy())]
        return Output(pl.DataFrame(columns), named(events, self.series.names))


def _numbers(rows: np.ndarray, name: str) -> pl.Series:
    return pl.Series(name, rows[name].copy(), nan_to_null=True)
