"""From a query's result to readings: labels become tags, and a counter gets a name that says so."""

import functools
import itertools
import logging
from collections.abc import Callable
from operator import itemgetter

import numpy as np
import polars as pl

from streamguard.core.records import READINGS, Batch, Reject
from streamguard.core.settings import Settings, matches
from streamguard.core.settings.servers import COUNTER_ENDINGS, COUNTER_RULES, TYPE_TAG, Query
from streamguard.core.tags import join_name
from streamguard.formats.kernels.faults import LONG_NAME, MAX_NAME, REJECTS
from streamguard.transports.prometheus import promql
from streamguard.transports.prometheus.api import Matrix

_NAMES = 1 << 18  # whose verdicts are cached
_MOST_WARNINGS = 20


class Reader:
    def __init__(self, settings: Settings, counters: dict[str, bool], types: Callable[[], dict[str, str]]) -> None:
        """`counters` says which metrics are. Each is decided once, as a server forgets types while a target is down."""
        self.counters = counters
        self._types = types
        self._watches = functools.lru_cache(_NAMES)(settings.watches)
        self._said: set[str] = set()

    def batch(self, results: list[tuple[Query, Matrix]]) -> Batch:
        """The readings of one page, in the order of time."""
        self._decide({_metric(query, series["metric"]) for query, matrix in results for series in matrix})
        names, pairs, rejects = [], [], []
        for query, matrix in results:
            for series in matrix:
                name, values = self._name(query, series["metric"]), series.get("values")
                if not values:
                    self.say_once(f"Native histograms are no readings: use histogram_quantile in {query.expression}.")
                elif len(name.encode()) > MAX_NAME:
                    rejects.append(Reject("prometheus", int(values[0][0]), *REJECTS[LONG_NAME], name.encode()))
                elif self._watches(name):
                    names.append(name)
                    pairs.append(values)
        return Batch(self._distinct(_table(names, pairs)), rejects)

    def say_once(self, message: str) -> None:
        if message not in self._said and len(self._said) < _MOST_WARNINGS:
            self._said.add(message)
            logging.getLogger("streamguard").warning("%s", message)

    def _decide(self, metrics: set[str | None]) -> None:
        if new := [metric for metric in metrics if metric and metric not in self.counters]:
            types = self._types()
            self.counters = self.counters | {metric: _is_counter(metric, types.get(metric)) for metric in new}

    def _name(self, query: Query, labels: dict[str, str]) -> str:
        tags = {label: value for label, value in labels.items() if label != "__name__"}
        measurement = query.name or labels.get("__name__") or promql.as_name(query.expression)
        name, metric = join_name(measurement, tags), _metric(query, labels)
        if TYPE_TAG in tags or (query.name and not metric):
            return name
        is_counter = bool(metric and self.counters[metric])
        if is_counter == _reads_as_counter(name):
            return name
        return join_name(measurement, tags | {TYPE_TAG: "counter" if is_counter else "gauge"})

    def _distinct(self, table: pl.DataFrame) -> pl.DataFrame:
        distinct = table.unique(["timestamp", "series"], keep="first", maintain_order=True)
        if len(distinct) < len(table):
            name = table.filter(table.select("timestamp", "series").is_duplicated())["series"][0].partition("{")[0]
            self.say_once(f"Several results are named {name}, and only the first is read: write NAME = EXPR for each.")
        return distinct.sort("timestamp", "series")


def _metric(query: Query, labels: dict[str, str]) -> str | None:
    return labels.get("__name__") or promql.summed(query.expression)


def _is_counter(metric: str, declared: str | None) -> bool:
    """The parts of a histogram or a summary are declared under the name of the whole, so they go by their endings."""
    if declared in ("counter", "gauge"):
        return declared == "counter"
    return metric.endswith("_total" if declared else COUNTER_ENDINGS)


@functools.lru_cache(_NAMES)
def _reads_as_counter(name: str) -> bool:
    return next((counter for pattern, counter in reversed(COUNTER_RULES.items()) if matches(name, pattern)), False)


def _table(names: list[str], pairs: list[list[list]]) -> pl.DataFrame:
    flat = list(itertools.chain.from_iterable(pairs))
    seconds = np.fromiter(map(itemgetter(0), flat), float, len(flat))
    owners = np.repeat(np.arange(len(names)), np.fromiter(map(len, pairs), int))
    columns = {
        "timestamp": np.rint(seconds * 1000).astype(np.int64) * 10**6,
        "series": pl.Series(names, dtype=pl.String).gather(owners),
        "value": pl.Series(np.fromiter(map(float, map(itemgetter(1), flat)), float, len(flat)), nan_to_null=True),
    }
    return pl.DataFrame(columns).cast(READINGS)
