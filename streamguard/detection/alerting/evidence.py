"""What the alert rule makes of one reading: its log odds for a warning, and the view that speaks most for it."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.detection import views as v
from streamguard.detection.alerting import escalation, features, peaks, repeats, rule
from streamguard.detection.alerting.rule import HABIT, NOVELTY, SHOCK
from streamguard.detection.durations import DAY, HOUR, readings

_DOUBTS = -4.0  # a belief from which a shock is remembered, in case it is a habit
_FORESEEN = 0.5  # a score up to which a reading inside the envelope is no shock
_SLOWNESS = 0.6  # and for each that the cadence is above an hour
TRIED = 8  # visits to a time of day, from which its envelope is taken at its word
_NEW_PACE = 4.0
NEWCOMER_SECONDS = 8 * DAY  # in which the envelope sees each kind of day
_TELLING = (v.MISS, v.BEYOND, v.OUTSIDE, v.MEAN_OUTSIDE, v.UNREST_OUTSIDE, v.REACH_OUTSIDE, v.STRAY, v.DWELL)


@step
def weigh(alerts: Record, fitted: np.ndarray, position: int, lift: float, work: Record) -> tuple[float, bool]:
    """The log odds for a warning, and whether the reading is critical."""
    rule_inputs, sample, comparison = work["rule_inputs"], work["sample"], work["comparison"]
    if not 1 / _NEW_PACE < sample["cadence"] / alerts["cadence"] < _NEW_PACE:
        _change_pace(alerts, position, sample)
    is_unproven = position < alerts["newcomer_until"] and abs(sample["miss"]) <= alerts["newcomer_miss"]
    if not alerts["peaks"]["blocks"] or is_unproven or _is_last_digit(comparison, sample):
        return -np.inf, False
    inputs, views, is_outlier = rule_inputs["features"], comparison["views"], sample["score"] > 1
    features.describe(alerts["peaks"], comparison, sample, inputs)
    belief = habit = rule.ask(fitted[HABIT], inputs)
    rule_inputs["asked"] = True
    if sample["score"] > _FORESEEN or views[v.OUTSIDE] or views[v.MEAN_OUTSIDE]:
        shock = rule.ask(fitted[SHOCK], inputs)
        if not repeats.is_habit(alerts["shocks"], sample, position, is_outlier and shock > _DOUBTS):
            belief = max(belief, shock)
    if comparison["visits"] >= TRIED and features.is_broken_habit(inputs):  # whatever the networks make of it
        belief = max(belief, 1.0)
    # People count alerts by the week, so a slow series, which has few readings in one, can alert on less evidence.
    belief += lift + _SLOWNESS * np.log(min(max(sample["cadence"] / HOUR, 1.0), 24.0))
    return belief, escalation.is_critical(fitted[NOVELTY], alerts["peaks"], work, habit, lift)


@step
def _change_pace(alerts: Record, position: int, sample: Record) -> None:
    """Means and unrest at one cadence say little of another."""
    if alerts["cadence"]:
        alerts["newcomer_until"] = position + int(readings(sample, NEWCOMER_SECONDS, 200, 12_000))
        alerts["newcomer_miss"] = 2 * peaks.record(alerts["peaks"], v.MISS)
        peaks.forget(alerts["peaks"])
    alerts["cadence"] = sample["cadence"]


@step
def _is_last_digit(comparison: Record, sample: Record) -> bool:
    """Whether a coarse sensor has only flickered by a step or two."""
    step_size, stray = comparison["resolution"], abs(sample["value"] - comparison["usual"])
    is_coarse = 1.5 * step_size < comparison["range"] and abs(sample["miss"]) < 2.5 * step_size
    return is_coarse and stray < 2.5 * step_size and abs(comparison["views"][v.LONG_STRAY]) < 0.6 * step_size


@step
def is_odd_day(comparison: Record, sample: Record, sensitivity: float) -> bool:
    """A daily reading cannot be early or late, so one that is far from all days of its kind needs no further proof."""
    is_far = abs(comparison["views"][v.OUTSIDE]) * min(sensitivity, 1.0) > 0.5 * comparison["range"]
    return is_far and sample["score"] > 1 and sample["cadence"] > DAY / 2 and comparison["visits"] >= TRIED


@step
def most_telling(rule_inputs: Record, comparison: Record, flagged: bool) -> int:
    """Of the views that can be put in words, the one that is furthest beyond its own past."""
    if comparison["far"] or not rule_inputs["asked"]:
        return v.BEYOND
    best, most = v.STRAY, 0.0
    for view in _TELLING:
        size = rule_inputs["features"][features.OVER_FIFTH + view] * (flagged or view != v.MISS)
        best, most = (view, size) if size > most else (best, most)
    return best


@step
def signed_size(views: np.ndarray, view: int, stray: float) -> float:
    """The signed size of a departure that shows in this view, in the series' units."""
    return views[view] if view == v.REACH_OUTSIDE or view == v.UNREST_OUTSIDE else stray
