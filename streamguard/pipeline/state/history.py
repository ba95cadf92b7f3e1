"""Warms a live run from files: `--history`."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from threading import Event

import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.core.reasons import counted
from streamguard.core.records import Batch, Output
from streamguard.core.vitals import Vitals
from streamguard.formats.files import read_files
from streamguard.pipeline.engine import Engine

_log = logging.getLogger("streamguard")
_SAMPLE = 100  # live readings among which some series of the history should be


class History:
    """A series that the engine already knows is left alone, so each is learned once however often a run restarts."""

    def __init__(self, engine: Engine, stop: Event, vitals: Vitals, past: dict[str, dict[str, int]]) -> None:
        """`past` becomes the engine's `in_history`, and is kept up to date."""
        engine.in_history = past
        self._engine, self._stop, self._vitals, self._past = engine, stop, vitals, past
        self._unconfirmed: set[str] = set()
        self._sampled = 0

    def learn(self) -> list[str]:
        """Teach the engine the series that are new to it, and return their names."""
        return self._teach(self._engine)

    def learn_aside(self) -> Engine:
        """A separate engine that has learned every series. It has no cap, as it holds all workers' series."""
        spare = Engine(replace(self._engine.settings, max_series=2**31))
        self._teach(spare)
        return spare

    def _teach(self, engine: Engine) -> list[str]:
        vitals = self._vitals
        if not engine.settings.history:
            return []
        was_restoring, vitals.restoring = vitals.restoring, True
        is_new: dict[str, bool] = {}
        readings = 0
        for table in self._tables():
            names = table["series"].unique(maintain_order=True).to_list()
            is_new |= {name: name not in engine.series.slots for name in names if name not in is_new}
            table = table.filter(pl.col("series").is_in([name for name in names if is_new[name]]))
            engine.learn(table)
            readings += len(table)
            vitals.progressed()
        vitals.restoring = was_restoring
        learned = [name for name, new in is_new.items() if new and name in engine.series.slots]
        if self._stop.is_set():  # half a history must not be saved, and taken for the whole
            engine.forget(learned)
            return []
        engine.settle(learned)
        for event in engine.open_events(learned):
            self._past.setdefault(event.series, {})[event.id] = event.end_position
        self._unconfirmed.update(learned)
        if learned:
            _log.info(
                "Learned %s of %s from the history.", counted(readings, "reading"), counted(len(learned), "series")
            )
        else:
            _log.info("The history has no series that is new to this run, so nothing was learned from it.")
        return learned

    def news(self, batch: Batch, output: Output) -> Output:
        """The output without the events that lie wholly in the history. One that goes on in live readings is kept."""
        if self._unconfirmed and len(batch.readings):
            self._compare_names(batch.readings["series"])
        if not self._past:
            return output
        events = []
        for event in output.events:
            is_history = self._engine.is_history(event)
            if event.closed or not is_history:
                self._release(event.series, event.id)
            if not is_history:
                events.append(event)
        # An open event grows without new records, so ask the engine whether one has gone on.
        heard = batch.readings["series"]
        names = self._engine.series.slots.keys() & heard.filter(heard.is_in(list(self._past))).unique().to_list()
        events += [event for event in self._engine.open_events(sorted(names)) if self._release(event.series, event.id)]
        return output._replace(events=events)

    def _release(self, series: str, event_id: str) -> bool:
        """Stop holding back an event. Returns whether it was held."""
        was_held = self._past.get(series, {}).pop(event_id, None) is not None
        if was_held and not self._past[series]:
            del self._past[series]
        return was_held

    def _tables(self) -> Iterator[pl.DataFrame]:
        settings = replace(self._engine.settings, format="auto")  # --format describes the live source
        for batch in _checked(read_files(settings.history, settings)):
            if self._stop.is_set():
                return
            yield batch.readings

    def _compare_names(self, live: pl.Series) -> None:
        """Warn if no live series is in the history. An export often names sensors differently from the live source."""
        self._sampled += len(live)
        if not self._unconfirmed.isdisjoint(live.unique()):
            self._unconfirmed = set()
        elif self._sampled >= _SAMPLE:
            _log.warning(
                "So far no live series is in the history: it has names such as %r, and the source has %r.",
                min(self._unconfirmed)[:80],
                live[0][:80],
            )
            self._unconfirmed = set()


def _checked(batches: Iterator[Batch]) -> Iterator[Batch]:
    readings, rejects, example = 0, 0, ""
    for batch in batches:
        if batch.rejects and not example:
            example = ", such as {0.source}:{0.position}: {0.detail}".format(batch.rejects[0])
        readings, rejects = readings + len(batch.readings), rejects + len(batch.rejects)
        yield batch
    if rejects:
        _log.warning("Passed over %s in the history%s", counted(rejects, "unreadable record"), example)
    if not readings:
        raise StreamguardError("The history has no readings.")
