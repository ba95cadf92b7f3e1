"""Runs series through the detector, and sorts what its alert rule is told into incidents and ordinary stretches."""

from dataclasses import dataclass

import numpy as np

from streamguard.core.records import ROW
from streamguard.core.series import SeriesTable
from streamguard.core.settings import Settings
from streamguard.detection import Detector
from streamguard.detection.alerting import rule
from tools.fit.corpus import DUE, EITHER, Series, at_holes, runs

_LEVELS = 255  # a feature is kept in a byte
_PLACES = {True: (0, 1, 3), False: (0, 1, 2)}  # by rank, the readings that stand for an incident, and for a stretch


def _judged(series: Series, fitted: np.ndarray, trace: bool) -> tuple[np.ndarray, np.ndarray | None]:
    table, rows = SeriesTable(1), np.zeros(len(series.values), ROW)
    detector = Detector(Settings(), table, threaded=False)
    detector.alert_rule = fitted
    rows["slot"], rows["time"], rows["value"] = table.slot("series"), series.seconds * 10**9, series.values
    return rows, detector.trace(rows) if trace else detector.judge(rows)[:0]


def judged(series: Series, fitted: np.ndarray) -> np.ndarray:
    """The rows that the detector gives under these networks."""
    return _judged(series, fitted, trace=False)[0]


@dataclass
class Examples:
    """The readings at which the rule was asked, in bags. Of a bag, only the reading that is most believed counts."""

    features: np.ndarray
    bags: np.ndarray  # of each reading, in order
    due: np.ndarray  # these three are of each bag
    owners: np.ndarray  # the series that it came from
    forced: np.ndarray  # it alerts whatever the rule says

    def inputs(self, readings: np.ndarray | slice) -> np.ndarray:
        return self.features[readings] * np.float32(1 / _LEVELS)

    def peaks(self, beliefs: np.ndarray) -> np.ndarray:
        """For each bag, a few of its most believed readings."""
        order = np.lexsort((-beliefs, self.bags))
        firsts, counts = np.unique(self.bags, return_index=True, return_counts=True)[1:]
        places = np.where(self.due[:, None], _PLACES[True], _PLACES[False])
        return order[firsts[:, None] + np.minimum(places, counts[:, None] - 1)]


def examples(corpus: list[Series], owners: int | None = None) -> Examples:
    """`owners` is the number of different series, where the corpus has them several times over."""
    features, keys, forced, silent = [], [], [], rule.assemble({})
    for number, series in enumerate(corpus):
        rows, told = _judged(series, silent, trace=True)
        bags = _bags(series)
        asked = np.flatnonzero(~np.isnan(told[:, 0]) & (bags != 0))
        features.append((told[asked] * _LEVELS + 0.5).astype(np.uint8))
        keys.append(np.column_stack([np.full(len(asked), number), bags[asked]]))
        forced.append(np.isin(bags[asked], bags[rows["alert"] > 0]))
    keys = np.concatenate(keys)
    is_first = np.r_[True, np.diff(keys, axis=0).any(axis=1)]
    due, owner = keys[is_first, 1] > 0, keys[is_first, 0] % (owners or len(corpus))
    return Examples(np.concatenate(features), np.cumsum(is_first) - 1, due, owner, np.concatenate(forced)[is_first])


def _bags(series: Series) -> np.ndarray:
    """For each reading: above 0 in an incident, below 0 in an ordinary stretch, and 0 where either answer will do."""
    calm = int(np.clip(1800 / series.cadence, 6, 30))
    bags = -1 - np.arange(len(series.values)) // (3 * calm)
    bags[(series.truth == EITHER) | at_holes(series)] = 0
    incidents = runs(series.truth == DUE)
    for _, stop in incidents:
        bags[stop : stop + 2 * calm] = 0  # its alarm is still on
    for number, (start, stop) in enumerate(incidents):
        bags[start:stop] = number + 1
    return bags
