"""Looks on from the loop for the live page, and runs its errands."""

import logging
import socket
import time
from collections.abc import Callable, Mapping

import numpy as np

from streamguard.core.ports import Board
from streamguard.core.records import Batch, Output
from streamguard.core.settings.metrics import Address
from streamguard.core.vitals import Vitals
from streamguard.core.vocabulary import WHOLE_INPUT
from streamguard.monitoring.web.app import Text, application
from streamguard.monitoring.web.desk import Desk
from streamguard.monitoring.web.feed import Feed
from streamguard.monitoring.web.guard import Guard
from streamguard.monitoring.web.recent import LONG_RINGS, Recent
from streamguard.monitoring.web.server import Server
from streamguard.monitoring.web.views import Views
from streamguard.pipeline.engine import Engine

_TIDY_EVERY = 1.0  # seconds
_KEPT_FRESH = 200  # open alerts


class LivePage:
    def __init__(self, engine: Engine, vitals: Vitals, board: Callable[[], Board], texts: Mapping[str, Text]) -> None:
        """The page is up while state is restored, so the `board` comes later."""
        settings, self._engine = engine.settings, engine
        assert settings.web
        guard = Guard(settings)
        self._server = Server(settings.web)
        self._desk, self._feed, self._recent = Desk(), Feed(), Recent(engine.series)
        self._views = Views(engine, vitals, board, self._desk, self._feed, self._recent)
        self._newcomers: list[str] = []  # they may have been restored with open events
        self._has_lost_series, self._next_tidy = False, 0.0
        engine.series.on_add.append(lambda _, name: self._newcomers.append(name))
        engine.series.on_remove.append(self._remove)
        self._server.serve(application(self._views, self._desk, guard, texts))
        vitals.page = settings.web_url or f"http://{_reachable(self._server.address)}"
        logging.getLogger("streamguard").info("The live page is at %s/", vitals.page)

    def see(self, batch: Batch, output: Output) -> None:
        slots = self._engine.series.slots
        alerting = [event.series for event in output.events if event.severity and not event.closed]
        for name in alerting[: LONG_RINGS // 10] if len(slots) > LONG_RINGS else ():
            if name in slots:
                self._recent.lengthen(slots[name])
        self._recent.take(output.records)
        self._feed.take(output.events)
        if time.monotonic() >= self._next_tidy:
            self._next_tidy = time.monotonic() + _TIDY_EVERY
            self._tidy()
        self._views.caught_up = batch.caught_up
        self._desk.serve()

    def close(self) -> None:
        self._desk.serve()
        self._server.close()

    def _tidy(self) -> None:
        slots = self._engine.series.slots
        if self._has_lost_series:
            self._feed.keep_only(slots, WHOLE_INPUT)
        # No record tells how an open event grows.
        if names := slots.keys() & [*self._newcomers, *self._feed.alerting(_KEPT_FRESH)]:
            self._feed.take(self._engine.open_events(names))
        self._newcomers.clear()
        self._has_lost_series = False

    def _remove(self, _slots: np.ndarray) -> None:
        self._has_lost_series = True


def _reachable(address: Address) -> Address:
    return address._replace(host=socket.gethostname()) if address.host in ("0.0.0.0", "::") else address
