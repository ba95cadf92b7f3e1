"""Observers for a person: readable events, a progress bar, and the counts behind the closing summary."""

import logging
import os
import shutil
import sys
import time
from collections import Counter

from streamguard.cli.screen import printable, say, show_status
from streamguard.core.events import Event
from streamguard.core.reasons import counted
from streamguard.core.records import Batch, Output

log = logging.getLogger("streamguard")

_COLOURS = {"critical": "1;31", "warning": "33", None: "2"}
_REJECTS_SHOWN = 5


def event_line(event: Event, note: str = "") -> str:
    start = event.start
    when = start.replace("T", " ") if isinstance(start, str) else f"point {start}"
    severity = f"{event.severity or '-':8}"
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        severity = f"\x1b[{_COLOURS[event.severity]}m{severity}\x1b[0m"
    return f"{when}  {severity}  {event.kind:15}  {printable(f'{event.series}: {event.reason}')}{note}"


class EventLines:
    """Live, a line for each piece of news. Otherwise one for each event, once it has its last word."""

    def __init__(self, live: bool) -> None:
        self._live = live
        self._open: dict[str, Event] = {}

    def see(self, batch: Batch, output: Output) -> None:
        lines = [line for event in output.events if (line := self._line(event))]
        if lines:
            say("\n".join(lines), sys.stdout)

    def close(self) -> None:
        if self._open and not self._live:
            say("\n".join(event_line(event, " (still open)") for event in self._open.values()), sys.stdout)

    def _line(self, event: Event) -> str | None:
        earlier = self._open.pop(event.id, None)
        if not event.closed:
            self._open[event.id] = event
        if not self._live:
            return event_line(event) if event.closed else None
        if earlier is None:
            return event_line(event)
        is_news = (earlier.kind, earlier.severity) != (event.kind, event.severity)
        if event.closed and (is_news or event.points > 1):
            return event_line(event, " (ended)")
        return event_line(event, " (revised)") if is_news else None


class Progress:
    """A bar for a replay that takes long enough to need one."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._due = self._began + 0.5
        self._rows = 0
        self._share: float | None = None

    def see(self, batch: Batch, output: Output) -> None:
        self._rows += len(batch.readings)
        if batch.position and batch.position.total:
            self._share = min(batch.position.done / batch.position.total, 1)
        if (now := time.monotonic()) >= self._due:
            self._due = now + 0.1
            show_status(self._line(now - self._began)[: shutil.get_terminal_size().columns - 1])

    def close(self) -> None:
        show_status("")

    def _line(self, seconds: float) -> str:
        pace = f"{counted(self._rows, 'reading')}, {self._rows / seconds:,.0f} a second"
        if not self._share:
            return pace
        left = seconds * (1 - self._share) / self._share
        return f"[{'#' * round(20 * self._share):.<20}] {self._share:4.0%}  {pace}, {left:.0f} s left"


class RunSummary:
    """Counts what the run did. Rejects that go to no sink are told of here, the first few."""

    def __init__(self, shows_rejects: bool) -> None:
        self._shows_rejects = shows_rejects
        self._began = time.monotonic()
        self.readings = self._outliers = 0
        self.rejects: Counter[str] = Counter()
        self._kinds: Counter[str] = Counter()
        self._severities: Counter[str | None] = Counter()
        self._open: dict[tuple[str, int], Event] = {}

    def see(self, batch: Batch, output: Output) -> None:
        self.readings += len(batch.readings)
        self._outliers += int(output.rows["outlier"].sum())
        for event in output.events:
            self._count(event)
        if batch.rejects:
            self._tell_of_rejects(batch)
            self.rejects.update(reject.reason for reject in batch.rejects)

    def close(self) -> None:
        pass

    def summary(self, series: int) -> str:
        seconds = time.monotonic() - self._began
        alerts = Counter({severity: number for severity, number in self._severities.items() if severity})
        found = [counted(self._outliers, "outlier"), _split(self._kinds, "event"), _split(alerts, "alert")]
        rejected = f"; {_split(self.rejects, 'reject')}" if self.rejects else ""
        read = f"{counted(self.readings, 'reading')} of {counted(series, 'series')} in {seconds:,.1f} s"
        return f"{read}: {', '.join(found)}{rejected}."

    def _count(self, event: Event) -> None:
        """Each event counts once, as its last record has it."""
        earlier = self._open.pop((event.series, event.track), None)
        if earlier and earlier.key == event.key:
            self._kinds[earlier.kind] -= 1
            self._severities[earlier.severity] -= 1
        self._kinds[event.kind] += 1
        self._severities[event.severity] += 1
        if not event.closed:
            self._open[event.series, event.track] = event

    def _tell_of_rejects(self, batch: Batch) -> None:
        room = _REJECTS_SHOWN - self.rejects.total()
        if self._shows_rejects and room >= 0:
            for reject in batch.rejects[:room]:
                log.warning("Rejected %s:%d (%s): %s", reject.source, reject.position, reject.reason, reject.detail)
            if len(batch.rejects) > room:
                log.warning("Further rejects are only counted; --rejects FILE keeps them all.")


def _split(counts: Counter[str], noun: str) -> str:
    parts = ", ".join(f"{number:,} {word}" for word, number in counts.most_common() if number)
    return counted(counts.total(), noun) + (f" ({parts})" if parts else "")
