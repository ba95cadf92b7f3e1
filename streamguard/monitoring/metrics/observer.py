"""The observer that keeps the metrics up to date, and answers /metrics, /healthz and /readyz."""

import logging
import time
from http import HTTPStatus

from streamguard.core.records import Batch, Output
from streamguard.core.vitals import Vitals
from streamguard.monitoring.metrics.run_text import RunText
from streamguard.monitoring.metrics.series_text import SeriesText
from streamguard.monitoring.metrics.server import Page, Server
from streamguard.monitoring.metrics.summary import Summary
from streamguard.pipeline.engine import Engine


class MetricsObserver:
    def __init__(self, engine: Engine, vitals: Vitals) -> None:
        settings = engine.settings
        self._vitals = vitals
        self._stall_after = settings.stall_after
        self._started = False
        self._summary = Summary(engine)
        self._series_text = SeriesText(settings.alert_hold)
        self.pages: dict[str, Page] = {
            "/metrics": self._metrics,
            "/healthz": lambda: _verdict(self._stall()),
            "/readyz": lambda: _verdict(self._unreadiness()),
        }
        # The live page serves these too.
        is_apart = settings.metrics and (settings.metrics != settings.web or not settings.metrics.port)
        self._server = Server(settings.metrics, self.pages) if settings.metrics and is_apart else None
        if self._server:
            self.url = f"http://{self._server.address}"
            logging.getLogger("streamguard").info("Serving metrics at %s/metrics", self.url)

    def see(self, batch: Batch, output: Output) -> None:
        self._summary.take(batch, output, time.time())
        self._started = True
        vitals = self._vitals
        # A loop that turns has still made no progress if it reads nothing while input waits, or may be waiting.
        idle = vitals.connected and not vitals.restoring and not any(vitals.lag.values())
        if len(batch.readings) or batch.rejects or batch.caught_up or idle:
            vitals.progressed()

    def close(self) -> None:
        if self._server:
            self._server.close()

    def _metrics(self) -> tuple[HTTPStatus, bytes]:
        view = self._summary.view()
        run = RunText(view, self._vitals, healthy=not self._stall(), ready=not self._unreadiness())
        return HTTPStatus.OK, run.render() + self._series_text.render(view, time.time())

    def _stall(self) -> str | None:
        seconds = time.monotonic() - self._vitals.last_progress
        return f"no progress for {seconds:.0f} s" if seconds > self._stall_after else None

    def _unreadiness(self) -> str | None:
        if self._vitals.restoring:
            return "restoring state"
        return None if self._started else "starting"


def _verdict(fault: str | None) -> tuple[HTTPStatus, bytes]:
    return (HTTPStatus.SERVICE_UNAVAILABLE, f"{fault}\n".encode()) if fault else (HTTPStatus.OK, b"ok\n")
