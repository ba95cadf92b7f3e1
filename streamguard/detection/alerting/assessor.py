"""Decides which readings deserve a person's attention.

A warning needs a reading far beyond all that the series has done, or the word of the network for habits or for shocks.
`escalation.py` decides whether it is critical.
"""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.vocabulary import CRITICAL, MARK_NORMAL, NO_ALERT, NO_TIME, NOT_ENDED, WARNING
from streamguard.detection import views as v
from streamguard.detection.alerting import (
    alarm,
    evidence,
    features,
    incident,
    peaks,
    repeats,
    suppression,
)
from streamguard.detection.alerting.accepted_faults import ACCEPTED_FAULTS
from streamguard.detection.durations import HOUR, readings
from streamguard.detection.options import matters

# The rule is slow, so it is asked only of outliers and while the views are above their usual peaks and some
# above their highest: as they rise, and otherwise now and then.
_WORTH_ASKING = 1.15
_RISE = 1.08
_ASK_EVERY = 6  # readings

_LINGERS = -1.0  # a belief that keeps an alarm on
_SENSITIVITY = 3.0  # log odds for each factor of e
_WORSE = 2.0
_AFTERMATH = 12 * HOUR
_ASTRAY = 4  # readings of an incident, in which those far outside the envelope are outliers
_FAR_OUTSIDE = 0.3  # of the range
_CRITICAL_CALM = 40  # readings
_RULE_CALM = 22
_MOST_BAND_SCORE = 100.0
_FAST_FADE, _SLOW_FADE = 0.74, 0.95
_IN_INCIDENT = 5.0  # times as strange

ALERTS = np.dtype(
    [
        ("warning", alarm.ALARM),
        ("critical", alarm.ALARM),
        ("fault", alarm.ALARM),
        ("asked_rarity", "f8"),
        ("ask_at", "i8"),
        ("fast", "f8"),  # two fading maxima of the sharp views' rarity
        ("slow", "f8"),
        ("cadence", "f8"),  # at which the peaks were learned
        ("newcomer_until", "i8"),  # while what is usual is being learned anew, ...
        ("newcomer_miss", "f8"),  # ... the rule may speak only of a larger miss than this
        ("raised", "i8"),  # the position of the last new alert
        ("incident", incident.INCIDENT),
        ("peaks", peaks.PEAKS),
        ("shocks", repeats.SHOCKS),
        ("accepted", suppression.ACCEPTED),
        ("accepted_faults", ACCEPTED_FAULTS),
    ],
    align=True,
)
# The features of the reading in hand, and whether the rule was asked about it.
RULE_INPUTS = np.dtype([("features", "f4", features.FEATURES), ("asked", "?")], align=True)


@step
def assess(alerts: Record, fitted: np.ndarray, options: Record, row: Record, work: Record, stretch: float) -> None:
    """Fill in the verdict, from the sample and the comparison. A reading is `stretch` times the model's value."""
    sample, comparison, verdict, ongoing = work["sample"], work["comparison"], work["verdict"], alerts["incident"]
    rarity, sharp = peaks.rarity(alerts["peaks"], comparison["views"])
    alerts["fast"], alerts["slow"] = max(sharp, _FAST_FADE * alerts["fast"]), max(sharp, _SLOW_FADE * alerts["slow"])
    stray, verdict["calm"] = sample["value"] - comparison["usual"], rarity < 1
    verdict["away"] = ongoing["open"] and (
        incident.is_away(ongoing, stray) or comparison["dead"] or comparison["restless"]
    )
    rising = rarity > _WORTH_ASKING and (rarity > _RISE * alerts["asked_rarity"] or row["position"] >= alerts["ask_at"])
    is_on = alarm.is_on(alerts["warning"], row["position"])
    rising = rising and (is_on or features.passes_peaks(alerts["peaks"], comparison["views"]))
    if rising or sample["score"] > 1 or comparison["far"]:
        alerts["asked_rarity"], alerts["ask_at"] = rarity, row["position"] + _ASK_EVERY
        _weigh(alerts, fitted, options, row, work, stretch)
    is_outside = comparison["views"][v.OUTSIDE] * np.sign(ongoing["size"]) > _FAR_OUTSIDE * comparison["range"]
    is_outside &= comparison["visits"] >= evidence.TRIED
    is_early = sample["steady"] < ongoing["since"] + _ASTRAY * sample["cadence"]
    verdict["sustained"] = comparison["dead"] or (verdict["away"] and is_outside and is_early)
    if verdict["begins"]:
        incident.begin(ongoing, stray, sample["steady"])
    elif ongoing["open"]:
        overdue = (
            sample["steady"] - ongoing["since"] >= options["alert_for"] and verdict["away"] and not comparison["dead"]
        )
        alarmed = alarm.is_on(alerts["warning"], row["position"])
        verdict["ended"] = incident.follow(ongoing, verdict["away"], alarmed, overdue)
        if overdue:
            incident.run_out(ongoing, sample["steady"], comparison["restless"])
    else:
        ongoing["base"] = stray if verdict["calm"] else ongoing["base"]
    verdict["strangeness"] = alerts["fast"] * alerts["slow"] * (_IN_INCIDENT if ongoing["open"] else 1.0)
    peaks.note(alerts["peaks"], comparison, sample, verdict["calm"])


@step
def score(verdict: Record, band_score: float, outlier: bool) -> float:
    """An outlier's score is above 1, and no other is. On each side, strange times rank above ordinary ones."""
    strangeness = verdict["strangeness"]
    if outlier:
        lifted = max(1.001 + strangeness, min(band_score, _MOST_BAND_SCORE))
    else:
        lifted = max(band_score, min(strangeness / (strangeness + 1), 0.9999)) if band_score else 0.0
    return np.ceil(lifted * 1e4) / 1e4  # upwards, which keeps it on its side of 1


@step
def clear(verdict: Record) -> None:
    verdict["severity"], verdict["ended"], verdict["view"] = NO_ALERT, NOT_ENDED, v.MISS
    verdict["is_new"] = verdict["begins"] = verdict["away"] = verdict["calm"] = False


@step
def admit(alerts: Record, severity: int, position: int) -> int:
    """The alert for a reading that surely deserves this severity: none if it is more of an incident that is known."""
    return alarm.admit(alerts, severity, position, _RULE_CALM)


@step
def admit_fault(alerts: Record, position: int) -> int:
    return WARNING if alarm.trips(alerts["fault"], position, _RULE_CALM) else NO_ALERT


@step
def dismiss(alerts: Record) -> None:
    """End the incident, as a person has answered it."""
    alerts["incident"]["open"] = False


@rare
def _weigh(alerts: Record, fitted: np.ndarray, options: Record, row: Record, work: Record, stretch: float) -> None:
    sample, comparison, verdict = work["sample"], work["comparison"], work["verdict"]
    position, views = row["position"], comparison["views"]
    belief, critical = evidence.weigh(alerts, fitted, position, _SENSITIVITY * np.log(options["sensitivity"]), work)
    far = comparison["far"] and (options["sensitivity"] >= 1 or abs(comparison["beyond"]) * options["sensitivity"] > 1)
    far |= evidence.is_odd_day(comparison, sample, options["sensitivity"])
    if not (belief > 0 or far or critical):
        if belief > _LINGERS and alarm.is_on(alerts["warning"], position):
            _hold(alerts, position, _calm(sample))
        return
    flagged, stray = sample["score"] > 1, sample["value"] - comparison["usual"]
    verdict["view"] = evidence.most_telling(work["rule_inputs"], comparison, flagged)
    size = max(abs(sample["miss"]), abs(stray), abs(views[v.LONG_STRAY]))
    if row["mark"] == MARK_NORMAL:
        suppression.accept(alerts["accepted"], belief, size)
    if far and suppression.has_precedents(alerts["accepted"], size):  # its views are clipped, so it always looks new
        critical = False
    is_news = matters(
        options, stretch * (sample["miss"] if flagged else evidence.signed_size(views, verdict["view"], stray))
    )
    if not is_news or suppression.covers(alerts["accepted"], belief, size, far):
        return
    if flagged and incident.is_return(alerts["incident"], sample["miss"]):
        return
    if _sound(alerts, position, belief > 0 or far, critical, size, work):
        moment = position if row["time"] == NO_TIME else row["time"]
        suppression.remember(alerts["accepted"], moment, verdict["is_new"], belief, size)


@step
def _sound(alerts: Record, position: int, warns: bool, critical: bool, size: float, work: Record) -> bool:
    """Make one alert of an incident's many causes. False if this cause comes to nothing."""
    sample, verdict, ongoing = work["sample"], work["verdict"], alerts["incident"]
    leaps = work["comparison"]["far"] and abs(sample["miss"]) > 0.5 * work["comparison"]["range"]
    flagged, is_on, calm = sample["score"] > 1 or leaps, alarm.is_on(alerts["warning"], position), _calm(sample)
    is_larger = size > _WORSE * suppression.latest_size(alerts["accepted"])
    # In an incident only a fresh shock is another, and while its alarm is on only a far larger one.
    is_fresh = not ongoing["open"] or (flagged and _is_fresh(ongoing, sample, work["comparison"]["usual"]))
    is_worse = flagged and is_larger and position >= alerts["raised"] + calm
    is_new = is_fresh and (not is_on or is_worse)
    is_wake = ongoing["since"] > 0 and sample["steady"] < ongoing["since"] + _AFTERMATH
    if is_wake and not (flagged or is_larger or critical or work["comparison"]["far"]):
        is_new = False  # the last incident's running means have yet to settle
    if not flagged and incident.is_more_of_the_last(ongoing, sample, work["comparison"], is_larger):
        is_new = critical = False
    may_be_critical = is_new or verdict["away"] or (flagged and is_fresh)
    if critical and may_be_critical and (alarm.trips(alerts["critical"], position, _CRITICAL_CALM) or is_worse):
        verdict["severity"] = CRITICAL
    elif is_new and warns:
        verdict["severity"] = WARNING
    elif is_new:
        return False
    verdict["is_new"], verdict["begins"] = is_new, is_new and not ongoing["open"]
    alerts["raised"] = position if is_new else alerts["raised"]
    _hold(alerts, position, calm)
    return True


@step
def _calm(sample: Record) -> int:
    """The readings without a cause that end an alarm."""
    return int(readings(sample, HOUR / 2, 6, 30))


@step
def _hold(alerts: Record, position: int, calm: int) -> None:
    alarm.hold(alerts["warning"], position, calm)
    if alarm.is_on(alerts["critical"], position):  # an incident escalates once
        alarm.hold(alerts["critical"], position, calm)


@step
def _is_fresh(ongoing: Record, sample: Record, usual: float) -> bool:
    """Whether an outlier has taken the series further from its usual course."""
    stray = sample["value"] - usual - ongoing["base"]
    return abs(stray) > abs(stray - sample["miss"])
