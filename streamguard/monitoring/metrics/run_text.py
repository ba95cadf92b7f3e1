"""The metrics of the run as a whole, in Prometheus's text format."""

import math
import time
from collections.abc import Iterator, Mapping

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamguard import __version__
from streamguard.core.vitals import Attempts, Vitals
from streamguard.core.vocabulary import STATUSES
from streamguard.monitoring.metrics.summary import View


class RunText(Collector):
    def __init__(self, view: View, vitals: Vitals, healthy: bool, ready: bool) -> None:
        self._view, self._vitals, self._healthy, self._ready = view, vitals, healthy, ready

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield _gauge("build_info", "1, with the version as a label.", {__version__: 1}, "version")
        yield _gauge("start_time_seconds", "When the run began.", self._vitals.started)
        yield _gauge("healthy", "1 while /healthz passes.", self._healthy)
        yield _gauge("ready", "1 while /readyz passes.", self._ready)
        yield _gauge(
            "page_info", "1, with the address of the live page.", {url: 1 for url in [self._vitals.page] if url}, "url"
        )
        yield from _stream(self._view)
        yield from _source(self._vitals)
        yield from _keeping(self._vitals)
        yield from ProcessCollector(registry=None).collect()


def _stream(view: View) -> Iterator[Metric]:
    statuses = dict(zip(STATUSES, view.tally["statuses"].tolist(), strict=True))
    yield _counter("measurements", "Measurements judged.", sum(statuses.values()))
    yield _counter("rows", "The same measurements, by the status of their row.", statuses, "status")
    yield _counter("outliers", "Measurements with a score above 1.", view.tally["outliers"])
    yield _counter("treated", "Measurements that a treatment changed.", view.tally["treated"])
    yield _counter("events", "Events that have closed, by their final kind.", view.events, "kind")
    yield _counter("alerts", "Alerts raised or escalated.", view.alerts, "severity")
    yield _counter("rejected", "Lines or messages that could not be read.", view.rejects, "reason")
    yield _counter("evicted_series", "Series forgotten at the cap on series.", view.evicted)
    yield _gauge("series", "Series known.", view.series)
    yield _gauge("exported_series", "Series that have gauges.", len(view.names))
    yield _gauge("overflow_series", "Series that the cap on exported series left out.", view.tally["turned_away"])
    yield _gauge("caught_up", "1 while no backlog is waiting.", view.behind_since is None)
    behind = 0 if view.behind_since is None else time.time() - view.behind_since
    yield _gauge("backlog_seconds", "How long the run has gone without catching up.", behind)


def _source(vitals: Vitals) -> Iterator[Metric]:
    yield _gauge("source_connected", "1 while the source can be reached.", vitals.connected)
    lag = GaugeMetricFamily("streamguard_consumer_lag", "Messages waiting to be read.", labels=["topic", "partition"])
    for (topic, partition), waiting in vitals.lag.items():
        lag.add_metric([topic, str(partition)], waiting)
    yield lag
    yield _counter("rebalances", "Changes of this worker's partitions.", vitals.rebalances)
    yield _counter("strays", "Readings that came on another partition than the rest of their series.", vitals.strays)
    yield _counter("offset_resets", "Saved positions that the broker no longer had.", vitals.offset_resets)


def _keeping(vitals: Vitals) -> Iterator[Metric]:
    yield from _attempts("commit", vitals.commits)
    yield from _attempts("snapshot", vitals.snapshots)
    yield _gauge("snapshot_bytes", "The size of the latest snapshot.", vitals.snapshot_bytes)
    yield from _attempts("reload", vitals.reloads)
    yield from _attempts("notification", vitals.notifications)
    yield from _attempts("report", vitals.reports)
    figures = {name: value for name, value in vitals.report_figures.items() if math.isfinite(value)}
    yield _gauge("report_figure", "The headline figures of the latest report.", figures, "figure")


def _attempts(job: str, attempts: Attempts) -> Iterator[Metric]:
    outcomes = {"success": attempts.successes, "failure": attempts.failures}
    yield _counter(f"{job}s", f"Attempts at a {job}.", outcomes, "outcome")
    yield _counter(f"{job}_seconds", f"Time spent on {job}s that succeeded.", attempts.seconds)
    yield _gauge(f"{job}_failing", f"1 if the latest {job} failed.", attempts.failing)
    if attempts.last_success:
        yield _gauge(f"last_{job}_timestamp_seconds", f"When a {job} last succeeded.", attempts.last_success)


def _counter(name: str, about: str, values: float | Mapping[str, float], label: str = "") -> Metric:
    return _filled(CounterMetricFamily(f"streamguard_{name}", about, labels=[label]), values)


def _gauge(name: str, about: str, values: float | Mapping[str, float], label: str = "") -> Metric:
    return _filled(GaugeMetricFamily(f"streamguard_{name}", about, labels=[label]), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: float | Mapping[str, float]) -> Metric:
    if isinstance(values, Mapping):
        for word, value in values.items():
            family.add_metric([word], value)
    else:
        family.add_metric([], values)
    return family
