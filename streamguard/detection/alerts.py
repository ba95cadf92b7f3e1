"""Decides which departures deserve a person's attention.

A warning needs a departure that is large beside what this series usually does. A critical alert needs one that is
beyond what it has ever done. Both need an outlier, or a running mean that is far out though each reading is not.
"""

import numpy as np

from streamguard.compiled import Record, rare, step
from streamguard.detection import alarm, peaks, sustained
from streamguard.detection.views import LEVEL, LONG_OFF_WEEK, MISS, OFF_DAY, OFF_WEEK, SCALED_MISS
from streamguard.vocabulary import CRITICAL, NO_ALERT, WARNING

_YOUNG = 170.0  # readings in which there are too few peaks to compare with, and the band alone decides
_YOUNG_SCORE = 1.3

# A departure's size is a geometric mean of three ratios, with these weights.
_STRAY_WEIGHT = 0.46  # its distance from the seasons, to the usual one
_RANGE_WEIGHT = 0.33  # its miss, to the series' whole swing
_RARITY_WEIGHT = 0.19  # all views, to their usual peaks
_WARNING_SIZE = 3.05
_CALM = 0.2  # an incident goes on while its size is within this of that, as a logarithm
_ABOVE_NOISE = 2.4  # the usual peaks are slow to follow a change of spread, so a mean must beat today's noise too
_RECORD_MISS = 1.8  # on a clean sensor, a miss this many times its largest is an incident, however small
_BLATANT_SCORE = 100.0

_CRITICAL_SCORE = 1.23
_CRITICAL_MISS = 8.0  # times the largest miss so far, whatever the other views say
_CRITICAL_NOVELTY = 1.08
_EXPERIENCE = 0.025  # a long history offers more chances to break a record
_SEASONAL = 0.2  # a series that usually strays by less than this share of its swing is ruled by its seasons
_SEASONAL_STRAY = 4.7
_SEASONAL_SWINGS = 1.2
_SEASONAL_NOVELTY = 1.26

ALERTS = np.dtype([("warning", alarm.ALARM), ("critical", alarm.ALARM), ("fault", alarm.ALARM)])


@step
def assess(alerts: Record, sight: Record, row: Record, lasting: float, sensitivity: float) -> int:
    """The alert that a reading is due. `lasting` is the size of any sustained departure, in mean errors."""
    position, score, severity = row["position"], row["score"], NO_ALERT
    if sight["count"] < _YOUNG:
        return admit(alerts, WARNING, position) if score > _YOUNG_SCORE else NO_ALERT
    if lasting or score > _CRITICAL_SCORE:
        novelty = _novelty(sight)
        if novelty > 0 and alarm.sounds(alerts["critical"], novelty, position):
            alarm.hold(alerts["warning"], position)
            severity = CRITICAL
    if lasting > _ABOVE_NOISE or score > 1:
        size = _size(sight, score) + np.log(sensitivity)
        if size > -_CALM and alarm.sounds(alerts["warning"], size, position):
            severity = WARNING
    return severity


@step
def admit(alerts: Record, severity: int, position: int) -> int:
    """The alert for a reading that surely deserves this severity: none if it is more of an incident that is known."""
    warns = alarm.trips(alerts["warning"], position)
    critical = severity == CRITICAL and alarm.trips(alerts["critical"], position)
    return CRITICAL if critical else WARNING if warns else NO_ALERT


@rare
def _size(sight: Record, score: float) -> float:
    """How far the departure exceeds that of a warning, as a logarithm."""
    stray = (_log(peaks.rarity(sight, OFF_DAY)) + _log(peaks.rarity(sight, OFF_WEEK))) / 2
    swings = _log(_in_swings(sight, MISS))
    size = _STRAY_WEIGHT * stray + _RANGE_WEIGHT * swings + _RARITY_WEIGHT * _log(sight["rarity"]) - _log(_WARNING_SIZE)
    if score <= 1:
        return size
    return max(size, _log(_in_records(sight) / _RECORD_MISS), min(_log(score / _BLATANT_SCORE), swings))


@rare
def _novelty(sight: Record) -> float:
    """How far the departure exceeds that of a critical alert, as a logarithm."""
    novelty = _log(peaks.mean_novelty(sight) / _CRITICAL_NOVELTY)
    novelty -= _EXPERIENCE * _log(min(max(sight["count"], 400), 16_000) / 1000)
    # A record counts for less if it is small beside the series' swing.
    novelty += _log(min(max(_in_swings(sight, MISS), _in_swings(sight, OFF_WEEK)), 1.0))
    if novelty > 0 and peaks.is_routine(sight, SCALED_MISS):
        novelty = 0.0
    novelty = max(novelty, _log(_in_records(sight) / _CRITICAL_MISS))
    seasonal = peaks.usual(sight, LONG_OFF_WEEK) < _SEASONAL * peaks.usual(sight, LEVEL)
    if (
        seasonal
        and _in_swings(sight, LONG_OFF_WEEK) > _SEASONAL_SWINGS
        and peaks.rarity(sight, LONG_OFF_WEEK) > _SEASONAL_STRAY * sustained.caution(sight["count"])
    ):
        # A holiday or a storm is smooth: it shows against the season, and in no other view.
        return max(novelty, _log(peaks.novelty(sight, LONG_OFF_WEEK) / _SEASONAL_NOVELTY))
    return novelty


@step
def _in_records(sight: Record) -> float:
    return abs(sight["views"][MISS]) / peaks.record(sight, MISS, 0)


@step
def _in_swings(sight: Record, view: int) -> float:
    return abs(sight["views"][view]) / (sight["range"] + 1e-30)


@step
def _log(ratio: float) -> float:
    return np.log(min(max(ratio, 0.2), 50.0))
