"""Decides which departures deserve a person's attention.

A warning needs a departure that is large beside what this series usually does. A critical alert needs one that is
beyond what it has ever done, in many views at once.
"""

import numpy as np

from streamguard.compiled import Record, step
from streamguard.detection import peaks, views
from streamguard.vocabulary import CRITICAL, NO_ALERT, WARNING

_YOUNG = 160.0  # readings in which there are too few peaks to compare with, and the band alone decides
_YOUNG_SCORE = 1.55
_ECHO_LIMIT = 1000.0  # times the record miss
_SUSTAINED = 3.9  # the rarity of a running mean that counts as a departure, though each reading is inside the band
_SUSTAINED_YOUTH = 60.0
_CRITICAL_SCORE = 1.18
_CRITICAL_NOVELTY = 1.02
_EXPERIENCE = 0.065  # a long history offers more chances to break a record
_WARNING_RARITY = 2.4
_RECORD_MISS = 2.0
_W_STRAY = 0.32
_W_RARITY = 0.19
_W_NOVELTY = 0.22
_W_RANGE = 0.27

# After an alarm its bar is raised, and sinks again. Sizes are logarithms of ratios.
_HOLD = 16.0  # calm readings that end an incident
_CALM = 0.25
_BAR_STEP = 0.4
_BAR_SHARE = 0.3
_BAR_MEMORY = 90.0
_CERTAIN = 10.0

_LIFT_CONTEXT = 6.0
_LIFT_LEVEL = 1.65
_LIFT_STRAY = 1.3
_LIFT_READINGS = 24.0
_CONTEXT_GAIN = 2.7
_YOUNG_GAIN = 1.6
_YOUNG_CAP = 12.0
_FAST_FADE = 0.74
_SLOW_FADE = 0.95

_ALARM = np.dtype([("bar", "f8"), ("raised", "i8"), ("until", "i8")])
_FAULT = 0  # the other two alarms are numbered by their severity

ALERTS = np.dtype(
    [
        ("sight", views.SIGHT),
        ("peaks", peaks.PEAKS),
        ("alarms", _ALARM, 3),
        ("echoes", "f8", 2),  # the mean rarity of late, fading fast and slowly
        ("stirred", "i8"),  # readings for which that has been high
    ],
    align=True,
)


@step
def assess(
    alerts: Record, model: Record, options: Record, row: Record, value: float, stretch: float, in_event: bool
) -> int:
    """Weigh a reading in the light of those before it. Lifts the row's score, and returns the alert that it is due."""
    sight, past, band_score = alerts["sight"], alerts["peaks"], row["score"]
    seen, outlook = sight["views"], model["outlook"]
    limit = _ECHO_LIMIT * max(peaks.record(past, seen, views.MISS, 3), 4 * outlook["deviation"])
    views.observe(sight, model, value, limit)
    severity = NO_ALERT
    if sight["count"] < _YOUNG:
        severity = admit(alerts, WARNING, row["position"]) if band_score > _YOUNG_SCORE else NO_ALERT
    else:
        sustained = _sustained(alerts, options, stretch)
        if sustained or band_score > 1:
            severity = _severity(alerts, options, row["position"], band_score, sustained)
    _lift(alerts, options, row, stretch, severity != NO_ALERT, in_event)
    peaks.note(past, seen, sight["count"])
    return severity


@step
def admit(alerts: Record, severity: int, position: int) -> int:
    """The alert for a reading that surely deserves this severity: none if it is more of an incident that is known."""
    warns = _sounds(alerts["alarms"][WARNING], _CERTAIN, position, 0.0)
    critical = severity == CRITICAL and _sounds(alerts["alarms"][CRITICAL], _CERTAIN, position, 0.0)
    return CRITICAL if critical else WARNING if warns else NO_ALERT


@step
def admit_fault(alerts: Record, position: int) -> int:
    return WARNING if _sounds(alerts["alarms"][_FAULT], _CERTAIN, position, 0.0) else NO_ALERT


@step
def _matters(options: Record, size: float) -> bool:
    return abs(size) > options["min_deviation"] and (options["up"] if size > 0 else options["down"])


@step
def _sustained(alerts: Record, options: Record, stretch: float) -> bool:
    seen, needed = alerts["sight"]["views"], _SUSTAINED * (1 + _SUSTAINED_YOUTH / alerts["sight"]["count"])
    for view in (views.LONG_MISS, views.LONG_OFF_WEEK):
        if peaks.rarity(alerts["peaks"], seen, view) * options["sensitivity"] > needed:
            if _matters(options, seen[view] * stretch):
                return True
    return False


@step
def _severity(alerts: Record, options: Record, position: int, band_score: float, sustained: bool) -> int:
    sight, past, alarms = alerts["sight"], alerts["peaks"], alerts["alarms"]
    seen = sight["views"]
    novelty, miss = _log(peaks.novelty(past, seen)), abs(seen[views.MISS])
    stray = (_log(peaks.rarity(past, seen, views.OFF_DAY)) + _log(peaks.rarity(past, seen, views.OFF_WEEK))) / 2
    size = _W_STRAY * stray + _W_RARITY * _log(peaks.mean_rarity(past, seen)) + _W_NOVELTY * novelty
    size += _W_RANGE * _log(miss / (sight["range"] + 1e-30)) - np.log(_WARNING_RARITY)
    if band_score > 1:
        size = max(size, _log(miss / peaks.record(past, seen, views.MISS, 0) / _RECORD_MISS))
    novelty -= np.log(_CRITICAL_NOVELTY) + _EXPERIENCE * np.log(min(max(sight["count"], 400), 16_000) / 1000)
    critical = False
    if novelty > 0 and (sustained or band_score > _CRITICAL_SCORE):
        critical = _sounds(alarms[CRITICAL], novelty, position, 1.0)
    size += np.log(options["sensitivity"])
    warns = size > -_CALM and _sounds(alarms[WARNING], size, position, 1.0)
    if critical:
        alarms[WARNING]["until"] = position + _HOLD
    return CRITICAL if critical else WARNING if warns else NO_ALERT


@step
def _sounds(alarm: Record, excess: float, position: int, raises: float) -> bool:
    """Whether this is news: no incident is under way, and it is larger than what is left of the last one."""
    bar = alarm["bar"] * np.exp((alarm["raised"] - position) / _BAR_MEMORY)
    ongoing = position < alarm["until"]
    if ongoing or excess > bar:
        alarm["until"] = position + _HOLD
    if excess > 0:
        alarm["bar"], alarm["raised"] = max(bar, raises * (_BAR_STEP + _BAR_SHARE * min(excess, 2.0))), position
    return excess > bar and not ongoing


@step
def _lift(alerts: Record, options: Record, row: Record, stretch: float, alerted: bool, in_event: bool) -> None:
    """Raise the score by how unusual the series has been of late, so that scores rank incidents as people would."""
    past, seen, echoes = alerts["peaks"], alerts["sight"]["views"], alerts["echoes"]
    now = peaks.mean_rarity(past, seen) if past["blocks"] else min(_YOUNG_GAIN * row["score"], _YOUNG_CAP)
    echoes[0], echoes[1] = max(now, _FAST_FADE * echoes[0]), max(now, _SLOW_FADE * echoes[1])
    context = echoes[0] * echoes[1]
    alerts["stirred"] = alerts["stirred"] + 1 if context > _LIFT_CONTEXT else 0
    stray = seen[views.OFF_WEEK] * stretch
    astray = (
        0 < alerts["stirred"] <= _LIFT_READINGS
        and in_event
        and peaks.rarity(past, seen, views.LEVEL) * options["sensitivity"] > _LIFT_LEVEL
        and peaks.rarity(past, seen, views.OFF_WEEK) * options["sensitivity"] > _LIFT_STRAY
        and _matters(options, stray)
    )
    lift = max(_CONTEXT_GAIN * context * options["sensitivity"] - 1, 0.0)
    if row["score"] > 1 or astray or alerted:
        row["score"] = max(row["score"], 1.001 + lift)
    elif row["score"] > 0:
        row["score"] = max(row["score"], lift / (1 + lift))


@step
def _log(ratio: float) -> float:
    return np.log(min(max(ratio, 0.2), 50.0))
