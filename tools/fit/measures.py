"""How well a rule does, on the rows that the whole detector gives under it."""

import numpy as np

from streamguard.core.vocabulary import CRITICAL
from streamguard.monitoring.evaluation.scores import Tally, nab
from tools.fit.corpus import DUE, HEALTHY, Series, at_holes, runs
from tools.fit.habits import DAY

SETTLED = 14 * DAY


def counts(series: Series, rows: np.ndarray) -> tuple[int, int, int]:
    """Incidents with an alert, those without, and false alerts."""
    alerts = rows["alert"] > 0
    found = [alerts[start:stop].any() for start, stop in runs(series.truth == DUE)]
    return sum(found), len(found) - sum(found), int((alerts & (series.truth == HEALTHY) & ~at_holes(series)).sum())


def f1(corpus: list[Series], rows: list[np.ndarray]) -> float:
    hits, misses, false = np.sum([counts(*each) for each in zip(corpus, rows, strict=True)], axis=0)
    return 2 * hits / max(2 * hits + misses + false, 1)


def caught(corpus: list[Series], rows: list[np.ndarray]) -> float:
    hits, misses, _ = np.sum([counts(*each) for each in zip(corpus, rows, strict=True)], axis=0)
    return hits / (hits + misses)


def weekly(corpus: list[Series], rows: list[np.ndarray], severity: int = 1) -> float:
    """Alerts of this severity or more in a week of one healthy series, from its third week on."""
    alerts = weeks = 0.0
    for series, own in zip(corpus, rows, strict=True):
        counted = (series.truth == HEALTHY) & (series.seconds >= series.seconds[0] + SETTLED)
        alerts += (own["alert"][counted] >= severity).sum()
        weeks += counted.sum() * series.cadence / (7 * DAY)
    return alerts / weeks


def nab_score(corpus: list[Series], rows: list[np.ndarray]) -> float:
    """Of critical alerts, by the standard profile of the Numenta Anomaly Benchmark."""
    whole = Tally()
    for series, own in zip(corpus, rows, strict=True):
        starts, stops = runs(series.truth == DUE).T
        total, windows = nab(starts, stops, np.flatnonzero(own["alert"] == CRITICAL), len(own))
        whole += Tally(nab_total=total, nab_windows=windows)
    return whole.figures()["nab_score"]
