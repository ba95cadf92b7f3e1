"""Pages through range queries: first the stored steps, then each new step once its samples are in."""

import functools
import logging
from collections.abc import Callable, Iterator
from datetime import datetime
from threading import Event
from typing import Any, TypeVar

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.records import Batch
from streamguard.core.settings import Settings
from streamguard.core.settings.servers import Query
from streamguard.pipeline.state import Receipt
from streamguard.transports.network import Outage
from streamguard.transports.prometheus import promql
from streamguard.transports.prometheus.api import MOST_STEPS, Matrix, Server, Trouble
from streamguard.transports.prometheus.readings import Reader

T = TypeVar("T")

_EARLIEST = 30 * 86_400_000  # how far back `--from earliest` looks; the API does not say where a store begins
_PAGE_POINTS = 200_000  # of all series together, which bounds memory
_FEW_STEPS, _FEW_PAGES = 100, 4
_PAUSES = (0.25, 5.0)  # seconds between tries: the first and the longest
_HINTS = {401: "; check the [prometheus] settings", 404: "; check the path in its address"}


class Closed(Exception):
    """The run has ended."""


class Pages:
    def __init__(self, server: Server, settings: Settings, notes: dict[str, Any], closed: Event) -> None:
        self.outage = Outage(server.name)
        self.idle = False  # every step so far has been handed out
        self._server, self._settings, self._closed = server, settings, closed
        self._queries = list(dict.fromkeys(settings.query))
        self._step = self._window = round(settings.step * 1000)
        offset = min(max(settings.step, 2), 30) if settings.query_offset is None else settings.query_offset
        self._offset = round(offset * 1000)
        self._reader = Reader(settings, notes.get("counters", {}), lambda: self._patiently(server.types))
        self._saved: dict[str, int] = notes.get("done", {})
        self._done: dict[Query, int] = {}  # the last step that was read
        self._widths: dict[Query, int] = {}  # how many series each last had
        self._most_steps = MOST_STEPS

    def __iter__(self) -> Iterator[Batch]:
        end = self._begin()
        while (newest := end if self._settings.stop_at_end else self._await_step()) > min(self._done.values()):
            for query in self._queries:
                self._skip_ahead(query, newest)
            first = min(self._done.values()) + self._step
            steps = max(_PAGE_POINTS // (sum(self._widths.values()) or 1), 1)
            last = min(first + (min(steps, self._most_steps) - 1) * self._step, newest)
            batch = self._reader.batch([(query, self._read(query, last)) for query in self._queries])
            self._most_steps = min(self._most_steps + self._most_steps // 8 + 1, MOST_STEPS)  # the strain may pass
            done = self._saved | {_key(query): step for query, step in self._done.items()}
            batch.position = Receipt({"prometheus": {"done": done, "counters": self._reader.counters}})
            batch.caught_up = newest - first <= 2 * self._step
            yield batch

    def _begin(self) -> int:
        """Try each query, so that a mistake ends the run at once. Returns the newest step."""
        self._window -= self._ranges_are_closed()
        newest, start = self._newest(), self._settings.from_
        if isinstance(start, datetime):
            first = round(self._settings.instant(start) * 1000)
        else:
            first = self._earliest(newest) if start == "earliest" else newest
        for query in self._queries:
            try:
                found = self._try(promql.fresh(query.expression, self._window), newest)
            except Trouble as trouble:
                raise SettingsError(f"{self._server.name} refuses {query.expression}: {trouble}.") from None
            # A lone result without labels may be a scalar, which cannot be counted.
            self._widths[query] = int(len(found) == 1 and not found[0]["metric"])
            self._done[query] = self._saved.get(_key(query), max(first, 1) - 1) // self._step * self._step
            if not found:
                self._reader.say_once(f"At present nothing matches {_key(query)}.")
        how = ", from where the last run ended" if self._saved else ", its stored ones first" * (first < newest)
        logging.getLogger("streamguard").info(
            "Reading %s in steps of %g s%s.", self._server.name, self._step / 1e3, how
        )
        return newest

    def _earliest(self, newest: int) -> int:
        """A time before which nothing is stored, by bisection. With long steps a few pages cover it all anyway."""
        empty_until, filled_by = newest - _EARLIEST, newest
        while filled_by - empty_until > _FEW_PAGES * MOST_STEPS * self._step:
            middle = (empty_until + filled_by) // 2
            if self._patiently(functools.partial(self._server.is_empty, empty_until, middle)):
                empty_until = middle
            else:
                filled_by = middle
        return empty_until

    def _ranges_are_closed(self) -> bool:
        """Before version 3 a range includes its left end, and this subquery has two points instead of one."""
        try:
            found = self._try("count_over_time(vector(1)[1s:1s])", self._server.now() // 1000 * 1000)
        except Trouble as trouble:
            if trouble.status in (400, 422):  # the queries themselves will show whether that matters
                return False
            hint = _HINTS.get(trouble.status or 0, "")
            raise StreamguardError(f"Cannot read {self._server.name}: {trouble}{hint}.") from None
        return any(value == "2" for series in found for _, value in series.get("values", ()))

    def _try(self, expression: str, at: int) -> Matrix:
        return self._patiently(
            lambda: self._server.query_range(expression, at, at, self._step), lambda trouble: trouble.is_mistake
        )

    def _newest(self) -> int:
        return (self._server.now() - self._offset) // self._step * self._step

    def _await_step(self) -> int:
        while (newest := self._newest()) <= min(self._done.values()):
            self.idle = True
            self._pause(0.1)
        self.idle = False
        return newest

    def _skip_ahead(self, query: Query, newest: int) -> None:
        """Move a query that has no series on to its next sample. Counts are cheap to send, however many there are."""
        expression = f"count({promql.fresh(query.expression, self._window)}\n)"
        while not self._widths[query] and newest - self._done[query] > _FEW_STEPS * self._step:
            first = self._done[query] + self._step
            last = min(first + (self._most_steps - 1) * self._step, newest - self._step)
            counts = [pair for series in self._range(expression, first, last) for pair in series.get("values", ())]
            self._done[query] = round(counts[0][0] * 1000) - self._step if counts else last
            self._widths[query] = max((int(float(count)) for _, count in counts), default=0)

    def _read(self, query: Query, last: int) -> Matrix:
        if (first := self._done[query] + self._step) > last:
            return []
        matrix = self._range(promql.fresh(query.expression, self._window), first, last)
        self._done[query] = last
        self._widths[query] = len({frozenset(series["metric"].items()) for series in matrix})
        return matrix

    def _range(self, expression: str, first: int, last: int) -> Matrix:
        """What is too much for the server is asked for in halves."""
        steps = (last - first) // self._step + 1
        try:
            matrix = self._patiently(
                lambda: self._server.query_range(expression, first, last, self._step),
                lambda trouble: trouble.is_ambiguous or (trouble.asks_too_much and steps > 1),
            )
        except Trouble as trouble:
            if steps == 1:
                self._reader.say_once(f"Passing over steps that cannot be evaluated: {trouble}.")
                return []
            if not trouble.is_ambiguous:
                self._most_steps = min(self._most_steps, steps // 2)
            middle = first + steps // 2 * self._step
            return self._range(expression, first, middle - self._step) + self._range(expression, middle, last)
        for warning in self._server.warnings:
            self._reader.say_once(f"{self._server.name} warns: {warning}.")
        return matrix

    def _patiently(self, ask: Callable[[], T], gives_up: Callable[[Trouble], bool] = lambda _: False) -> T:
        pause = 0.0
        while True:
            self._pause(pause)
            try:
                answer = ask()
            except Trouble as trouble:
                if gives_up(trouble):
                    raise
                self.outage.begin(str(trouble))
                pause = min(max(2 * pause, _PAUSES[0]), _PAUSES[1])
            else:
                self.outage.end()
                return answer

    def _pause(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise Closed


def _key(query: Query) -> str:
    return query.name or query.expression
