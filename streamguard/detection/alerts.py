"""Decides which departures deserve a person's attention.

A warning needs a departure that is large beside what this series usually does. A critical alert needs one that is
beyond what it has ever done. Both need an outlier, or a running mean that is far out though each reading is not.
"""

import numpy as np

from streamguard.compiled import Record, step
from streamguard.detection import alarm, peaks
from streamguard.detection.options import matters
from streamguard.detection.views import LEVEL, LONG_LEVEL, LONG_MISS, LONG_OFF_WEEK, MISS, OFF_DAY, OFF_WEEK
from streamguard.vocabulary import CRITICAL, NO_ALERT, WARNING

_YOUNG = 170.0  # readings in which there are too few peaks to compare with, and the band alone decides
_YOUNG_SCORE = 1.5
_WANDER = 1.0
_MOST_WANDER = 16.0
_SECOND = 2.0
_YOUTH = 55.0  # a usual peak that rests on few readings must be exceeded by more

# How many times its usual peak a running mean must be. Healthy noise stays below; a level wanders the most.
_SUSTAINED_MISS = 3.65
_SUSTAINED_STRAY = 3.05
_SUSTAINED_LEVEL = 16.0

_WARNING_SIZE = 2.8
_W_STRAY = 0.44
_W_RANGE = 0.37
_W_RARITY = 0.19
_ABOVE_NOISE = 2.4
_CATCH_UP = 160.0
_RECORD_MISS = 2.0  # on a clean sensor, a miss this many times its largest is an incident, however small
_BLATANT = 100.0
_BLATANT_RANGE = 1.0
_W_CRIT = 0.5
_CALM = 0.25  # an incident goes on while its size is within this of the threshold, as a logarithm

_CRITICAL_SCORE = 1.13
_CRITICAL_NOVELTY = 1.05
_EXPERIENCE = 0.04  # a long history offers more chances to break a record
_SEASONAL = 0.2  # a series that usually strays by less than this share of its swing is ruled by its seasons
_SEASONAL_STRAY = 4.7
_SEASONAL_NOVELTY = 1.26

ALERTS = np.dtype(
    [("warning", alarm.ALARM), ("critical", alarm.ALARM), ("fault", alarm.ALARM), ("excused_until", "i8")]
)


@step
def assess(alerts: Record, sight: Record, options: Record, row: Record, noise: float, stretch: float) -> int:
    """The alert that a reading is due, once the views have taken it in."""
    position, score, count = row["position"], row["score"], sight["count"]
    if count < _YOUNG:
        return admit(alerts, WARNING, position) if score > _YOUNG_SCORE else NO_ALERT
    sustained = _sustained(sight, options, stretch) if position >= alerts["excused_until"] else 0.0
    if score <= 1 and not sustained:
        return NO_ALERT
    novelty = _novelty(sight) if sustained or score > _CRITICAL_SCORE else -1.0
    if novelty > 0 and alarm.sounds(alerts["critical"], novelty, position):
        alarm.hold(alerts["warning"], position)
        severity = CRITICAL
    else:
        severity = NO_ALERT
    # The usual peaks are slow to follow a change of spread, so a mean must stand out from today's noise too.
    if score > 1 or sustained > _ABOVE_NOISE * noise:
        size = _size(sight, score) + np.log(options["sensitivity"])
        if size > -_CALM and alarm.sounds(alerts["warning"], size, position):
            severity = WARNING
    return severity


@step
def admit(alerts: Record, severity: int, position: int) -> int:
    """The alert for a reading that surely deserves this severity: none if it is more of an incident that is known."""
    warns = alarm.trips(alerts["warning"], position)
    critical = severity == CRITICAL and alarm.trips(alerts["critical"], position)
    return CRITICAL if critical else WARNING if warns else NO_ALERT


@step
def excuse(alerts: Record, position: int) -> None:
    """An incident has proved to be a wider spread. Until the peaks have caught up, its running means are no news."""
    if alarm.is_on(alerts["critical"], position):
        alerts["excused_until"] = position + int(_CATCH_UP)


@step
def _sustained(sight: Record, options: Record, stretch: float) -> float:
    """The size of the largest running mean that is far out, or 0."""
    # A smooth series that wanders has shown little of itself, even in many readings.
    wander = min(max(_WANDER * (sight["range"] / (sight["unrest"] + 1e-30)) ** 2, 1.0), _MOST_WANDER)
    largest, scale = 0.0, options["sensitivity"] / (1 + _YOUTH * wander / sight["count"])
    for view, needed in (
        (LONG_MISS, _SUSTAINED_MISS),
        (LONG_OFF_WEEK, _SUSTAINED_STRAY * (_SECOND if sight["second_day"] else 1.0)),
        (LONG_LEVEL, _SUSTAINED_LEVEL),
    ):
        if peaks.rarity(sight, view) * scale > needed and matters(options, sight["views"][view] * stretch):
            largest = max(largest, abs(sight["views"][view]) * (2.0 if view == LONG_MISS else 1.0))
    return largest


@step
def _size(sight: Record, score: float) -> float:
    """How far the departure exceeds that of a warning, as a logarithm: a weighted mean of three ways to be large."""
    miss = abs(sight["views"][MISS])
    stray = (_log(peaks.rarity(sight, OFF_DAY)) + _log(peaks.rarity(sight, OFF_WEEK))) / 2
    size = _W_STRAY * stray + _W_RANGE * _log(miss / (sight["range"] + 1e-30)) + _W_RARITY * _log(sight["rarity"])
    size -= np.log(_WARNING_SIZE)
    if score > 1:
        size = max(
            size,
            _log(miss / peaks.record(sight, MISS, 0) / _RECORD_MISS),
            min(_log(score / _BLATANT), _log(miss / (sight["range"] + 1e-30) / _BLATANT_RANGE)),
        )
    return size


@step
def _novelty(sight: Record) -> float:
    """How far the departure exceeds that of a critical alert, as a logarithm."""
    experience = np.log(min(max(sight["count"], 400), 16_000) / 1000)
    novelty = _log(peaks.mean_novelty(sight) / _CRITICAL_NOVELTY) - _EXPERIENCE * experience
    novelty += _W_CRIT * min(
        _log(max(abs(sight["views"][MISS]), abs(sight["views"][OFF_WEEK])) / (sight["range"] + 1e-30)), 0.0
    )
    if novelty > 0 and peaks.is_routine(sight):
        novelty = -1.0
    seasonal = peaks.usual(sight, LONG_OFF_WEEK) < _SEASONAL * peaks.usual(sight, LEVEL)
    if seasonal and peaks.rarity(sight, LONG_OFF_WEEK) > _SEASONAL_STRAY * (1 + _YOUTH / sight["count"]):
        # A holiday or a storm is smooth: it shows against the season, and in no other view.
        return max(novelty, _log(peaks.novelty(sight, LONG_OFF_WEEK) / _SEASONAL_NOVELTY))
    return novelty


@step
def _log(ratio: float) -> float:
    return np.log(min(max(ratio, 0.2), 50.0))
