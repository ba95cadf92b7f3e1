"""How well a method finds known incidents. Nothing is point-adjusted, and no threshold is chosen with hindsight."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics import average_precision_score

from streamguard.core.settings.methods import CLASSIC
from streamguard.monitoring.evaluation import Figures
from streamguard.monitoring.evaluation.history import History, rejudged

GRACE = 10  # readings after an incident's end in which an alert still finds it
_FALSE_ALERT_COST = 0.11  # the Numenta Anomaly Benchmark's standard profile


@dataclass
class Tally:
    """Counts that add up over series."""

    incidents: int = 0
    false_alerts: int = 0
    delays: list[int] = field(default_factory=list)  # for each incident found, in readings
    delay_seconds: list[float] = field(default_factory=list)
    labelled: int = 0
    flagged: int = 0
    flagged_rightly: int = 0
    average_precisions: list[float] = field(default_factory=list)
    nab_total: float = 0.0
    nab_windows: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def figures(self) -> Figures:
        found = len(self.delays)
        return {
            "incidents": self.incidents,
            "found": found,
            "false_alerts": self.false_alerts,
            "precision": _ratio(found, found + self.false_alerts),
            "recall": _ratio(found, self.incidents),
            "f1": _ratio(2 * found, found + self.false_alerts + self.incidents),
            "median_delay_points": np.median(self.delays) if found else np.nan,
            "median_delay_seconds": np.median(self.delay_seconds) if self.delay_seconds else np.nan,
            "point_f1": _ratio(2 * self.flagged_rightly, self.flagged + self.labelled),
            "average_precision": _ratio(sum(self.average_precisions), len(self.average_precisions)),
            "nab_score": _ratio(100 * (self.nab_total + self.nab_windows), 2 * self.nab_windows),
        }


def live_tallies(history: History) -> dict[str, Tally]:
    """The method in use first, and then each of the others with its defaults. Empty without labels."""
    if history.label is None:
        return {}
    in_use = history.settings.method
    judged = {f"{in_use} (in use)": history.rows}
    for method in ("auto", *CLASSIC):
        if method != in_use:
            judged[method] = rejudged(history, method=method, window=None, threshold=None).rows
    return {name: tally(history, history.label, rows["score"], rows["alert"] > 0) for name, rows in judged.items()}


def tally(history: History, label: np.ndarray, scores: np.ndarray, alerts: np.ndarray) -> Tally:
    starts, stops = np.flatnonzero(onsets(label)), np.flatnonzero(onsets(label[::-1])[::-1]) + 1
    at = np.flatnonzero(alerts)
    # An alert belongs to the latest incident that had begun, so that one alert never finds two.
    incident = np.searchsorted(starts, at, side="right") - 1
    timely = at < np.r_[stops + GRACE, 0][incident]
    found, first = np.unique(incident[timely], return_index=True)
    began, noticed = starts[found], at[timely][first]
    times, present = history.rows["time"], np.isfinite(history.rows["value"])
    ranks = np.nan_to_num(scores, nan=-1, posinf=1e300)[present]
    return Tally(
        len(starts),
        int((~timely).sum()),
        (noticed - began).tolist(),
        ((times[noticed] - times[began]) / 1e9).tolist() if history.cadence else [],
        int(label[present].sum()),
        int((scores > 1).sum()),
        int((label & (scores > 1)).sum()),
        [average_precision_score(label[present], ranks)] if label[present].any() else [],
        *nab(starts, stops, at, len(label)),
    )


def onsets(flags: np.ndarray) -> np.ndarray:
    """True on the first of each run of flags."""
    return flags & ~np.r_[False, flags[:-1]]


def nab(starts: np.ndarray, stops: np.ndarray, alerts: np.ndarray, length: int) -> tuple[float, int]:
    """The raw score and the number of windows. Only a window's first alert earns, and earlier earns more."""
    probation = min(int(0.15 * length), 750)
    alerts = alerts[alerts >= probation]
    window = np.searchsorted(starts, alerts, side="right") - 1
    # Before the first window, an alert is as if far beyond one.
    stop, width = np.r_[stops, -10][window], np.r_[stops - starts, 1][window]
    inside = alerts < stop
    first = np.flatnonzero(inside)[np.unique(window[inside], return_index=True)[1]]
    earned = _sigmoid((alerts - stop)[first] / width[first]).sum() / _sigmoid(np.array(-1.0))
    lost = _sigmoid(((alerts - stop + 1) / np.maximum(width - 1, 1))[~inside]).sum()
    windows = int((stops > probation).sum())
    return float(earned + _FALSE_ALERT_COST * lost - (windows - len(first))), windows


def _sigmoid(widths_past_end: np.ndarray) -> np.ndarray:
    return np.where(widths_past_end > 3, -1.0, -np.tanh(2.5 * widths_past_end))


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else np.nan
