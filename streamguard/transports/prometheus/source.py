"""The pages of some queries as a source."""

import contextlib
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any

from streamguard.core.records import Batch
from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.transports.prometheus.api import Server
from streamguard.transports.prometheus.pages import Closed, Pages

_IDLE = 0.2  # seconds


class Follower:
    """Asks on a thread of its own, so that a slow server holds up neither the health checks nor a signal."""

    def __init__(self, url: str, settings: Settings, notes: dict[str, Any], vitals: Vitals, stop: Event) -> None:
        self._vitals, self._stop, self._closed = vitals, stop, Event()
        self._pages = Pages(Server(url, settings.prometheus), settings, notes, self._closed)
        self._ready: Queue[Batch | Exception | None] = Queue(1)
        self._thread = Thread(target=self._fetch, name="prometheus", daemon=True)

    def read(self) -> Batch | None:
        if self._stop.is_set():
            return None
        if self._thread.ident is None:  # only now are the outputs known to be good
            self._thread.start()
        try:
            found = self._ready.get(timeout=_IDLE)
        except Empty:
            found = Batch(caught_up=self._pages.idle)
        self._vitals.connected = self._pages.outage.cause is None
        if isinstance(found, Exception):
            raise found
        return found

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(Empty):
            self._ready.get_nowait()
        if self._thread.is_alive():
            self._thread.join(1.0)  # a request that hangs is left behind

    def _fetch(self) -> None:
        try:
            for batch in self._pages:
                self._ready.put(batch)
            self._ready.put(None)
        except Closed:
            pass
        except Exception as failure:
            self._ready.put(failure)
