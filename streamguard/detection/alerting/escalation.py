"""Decides whether a reading deserves a critical alert: whether the series has not done the like before.

The network for novelty has few incidents to learn from, so three plainer kinds of evidence are added to its log odds.
"""

from streamguard.core.compiled import Record, step
from streamguard.detection.alerting import features, rule
from streamguard.detection.alerting import peaks as past_peaks
from streamguard.detection.durations import DAY, YEAR

_HABIT_WEIGHT, _HABIT_DOUBT = 0.5, -4.0  # that network knows a first weekend, and a job that is merely late
_RECORD_WEIGHT = 2.0
_NOTHING_LASTS = -2.0  # for a reading inside its band, with no lasting departure behind it
_LEAST_MARGIN = 0.6
_SHOWN = 600  # readings for each unit of wander, before a smooth departure can be critical
_BLATANT_SCORE, _BLATANT_RANGES = 8.0, 5.0
_WILD = 10.0  # ranges beyond the range


@step
def is_critical(network: Record, peaks: Record, work: Record, habit: float, lift: float) -> bool:
    """`habit` is the belief of the network for habits, and `lift` the user's sensitivity, both in log odds."""
    sample, comparison, inputs = work["sample"], work["comparison"], work["rule_inputs"]["features"]
    is_outlier, margin = sample["score"] > 1, features.record_margin(peaks, comparison["views"])
    if margin < _LEAST_MARGIN or not _knows_enough(comparison, sample):
        return False
    if not is_outlier and comparison["readings"] <= _SHOWN * past_peaks.wander(peaks):
        return False
    is_unlike = features.is_unlike_before(inputs, is_outlier)
    if is_unlike and sample["score"] > _BLATANT_SCORE and abs(comparison["beyond"]) > _BLATANT_RANGES:
        return True  # the fit has few such readings
    belief = rule.ask(network, inputs) + lift + (0.0 if is_unlike else _NOTHING_LASTS)
    belief += _HABIT_WEIGHT * min(max(habit - _HABIT_DOUBT, -4.0), 1.0)
    return belief + _RECORD_WEIGHT * min(margin - 1, 0.5) > 0


@step
def _knows_enough(comparison: Record, sample: Record) -> bool:
    """A first morning is not critical, nor a daily series' first winter, nor the first small move of a constant."""
    has_seen_year = sample["cadence"] < DAY / 2 or comparison["readings"] * sample["cadence"] > YEAR
    has_moved = comparison["high"] > comparison["low"] or abs(comparison["beyond"]) > _WILD
    return comparison["grown"] and has_seen_year and has_moved
