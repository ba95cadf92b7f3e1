"""The live page's observer: records recent rows and events, and runs the server's tasks on the loop."""

import logging
import socket
import time
from collections.abc import Callable, Mapping

import numpy as np

from streamguard.core.ports import ControlStore
from streamguard.core.records import Batch, Output
from streamguard.core.settings.metrics import Address
from streamguard.core.vitals import Vitals
from streamguard.core.vocabulary import WHOLE_INPUT
from streamguard.monitoring.web.access import AccessControl
from streamguard.monitoring.web.app import Text, application
from streamguard.monitoring.web.event_store import EventStore
from streamguard.monitoring.web.loop_executor import LoopExecutor
from streamguard.monitoring.web.recent import LONG_RINGS, Recent
from streamguard.monitoring.web.server import Server
from streamguard.monitoring.web.views import Views
from streamguard.pipeline.engine import Engine

_TIDY_EVERY = 1.0  # seconds
_KEPT_FRESH = 200  # open alerts


class LivePage:
    def __init__(
        self, engine: Engine, vitals: Vitals, control: Callable[[], ControlStore], texts: Mapping[str, Text]
    ) -> None:
        """The page is up while state is restored, so the `control` comes later."""
        settings, self._engine = engine.settings, engine
        assert settings.web
        access = AccessControl(settings)
        self._server = Server(settings.web)
        self._executor, self._event_store, self._recent = LoopExecutor(), EventStore(), Recent(engine.series)
        self._views = Views(engine, vitals, control, self._executor, self._event_store, self._recent)
        self._newcomers: list[str] = []  # they may have been restored with open events
        self._has_lost_series, self._next_tidy = False, 0.0
        engine.series.on_add.append(lambda _, name: self._newcomers.append(name))
        engine.series.on_remove.append(self._remove)
        self._server.serve(application(self._views, self._executor, access, texts))
        vitals.page = settings.web_url or f"http://{_reachable(self._server.address)}"
        logging.getLogger("streamguard").info("The live page is at %s/", vitals.page)

    def see(self, batch: Batch, output: Output) -> None:
        slots = self._engine.series.slots
        alerting = [event.series for event in output.events if event.severity and not event.closed]
        for name in alerting[: LONG_RINGS // 10] if len(slots) > LONG_RINGS else ():
            if name in slots:
                self._recent.lengthen(slots[name])
        self._recent.take(output.records)
        self._event_store.take(output.events)
        if time.monotonic() >= self._next_tidy:
            self._next_tidy = time.monotonic() + _TIDY_EVERY
            self._tidy()
        self._views.caught_up = batch.caught_up
        self._executor.run_pending()

    def close(self) -> None:
        self._executor.run_pending()
        self._server.close()

    def _tidy(self) -> None:
        slots = self._engine.series.slots
        if self._has_lost_series:
            self._event_store.keep_only(slots, WHOLE_INPUT)
        # An open event grows without new records, so ask the engine.
        if names := slots.keys() & [*self._newcomers, *self._event_store.alerting(_KEPT_FRESH)]:
            self._event_store.take(self._engine.open_events(names))
        self._newcomers.clear()
        self._has_lost_series = False

    def _remove(self, _slots: np.ndarray) -> None:
        self._has_lost_series = True


def _reachable(address: Address) -> Address:
    return address._replace(host=socket.gethostname()) if address.host in ("0.0.0.0", "::") else address
