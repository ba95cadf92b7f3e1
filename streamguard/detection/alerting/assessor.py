"""Decides which readings deserve a person's attention.

A warning needs a reading far beyond all that the series has done, or the word of the network for habits or for shocks.
A critical alert needs one that is grave.
"""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.vocabulary import CRITICAL, MARK_NORMAL, NO_ALERT, NO_TIME, NOT_ENDED, WARNING
from streamguard.detection import views as v
from streamguard.detection.alerting import alarm, features, gravity, incident, pardons, peaks, repeats, rule
from streamguard.detection.alerting.rule import HABIT, NOVELTY, SHOCK
from streamguard.detection.durations import DAY, HOUR, readings
from streamguard.detection.options import matters

# The rule is slow, so it is asked only of outliers and while the views are above their usual peaks and some
# above their highest: as they rise, and otherwise now and then.
_WORTH_ASKING = 1.15
_RISE = 1.08
_ASK_EVERY = 6  # readings

_LINGERS = -1.0  # a belief that keeps an alarm on
_DOUBTS = -4.0  # and one from which a shock is remembered, in case it is a habit
_FORESEEN = 0.5  # a score up to which a reading inside the envelope is no shock
_SENSITIVITY = 3.0  # log odds for each factor of e
_SLOWNESS = 0.6  # and for each that the cadence is above an hour
_TRIED = 8  # visits to a time of day, from which its envelope is taken at its word
_WORSE = 2.0
_AFTERMATH = 12 * HOUR
_ASTRAY = 4  # readings of an incident, in which those far outside the envelope are outliers
_FAR_OUTSIDE = 0.3  # of the range
_CRITICAL_CALM = 40  # readings
_RULE_CALM = 22
_MOST_BAND_SCORE = 100.0
_NEW_PACE = 4.0
NEWCOMER_SECONDS = 8 * DAY  # in which the envelope sees each kind of day
_FAST_FADE, _SLOW_FADE = 0.74, 0.95
_IN_INCIDENT = 5.0  # times as strange
_TELLING = (v.MISS, v.BEYOND, v.OUTSIDE, v.MEAN_OUTSIDE, v.UNREST_OUTSIDE, v.REACH_OUTSIDE, v.STRAY, v.DWELL)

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
        ("pardons", pardons.PARDONS),
    ],
    align=True,
)
# Room to work in.
BENCH = np.dtype([("features", "f4", features.FEATURES), ("asked", "?")], align=True)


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
    is_outside &= comparison["visits"] >= _TRIED
    is_early = sample["steady"] < ongoing["since"] + _ASTRAY * sample["cadence"]
    verdict["astray"] = comparison["dead"] or (verdict["away"] and is_outside and is_early)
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
    belief, grave = _believe(alerts, fitted, position, _SENSITIVITY * np.log(options["sensitivity"]), work)
    far = comparison["far"] and (options["sensitivity"] >= 1 or abs(comparison["beyond"]) * options["sensitivity"] > 1)
    far |= _is_odd_day(comparison, sample, options["sensitivity"])
    if not (belief > 0 or far or grave):
        if belief > _LINGERS and alarm.is_on(alerts["warning"], position):
            _hold(alerts, position, _calm(sample))
        return
    flagged, stray = sample["score"] > 1, sample["value"] - comparison["usual"]
    verdict["view"] = _most_telling(work["bench"], comparison, flagged)
    size = max(abs(sample["miss"]), abs(stray), abs(views[v.LONG_STRAY]))
    if row["mark"] == MARK_NORMAL:
        pardons.grant(alerts["pardons"], belief, size)
    grave &= not (far and pardons.has_precedents(alerts["pardons"], size))  # the views of such a reading are cut short
    is_news = matters(options, stretch * (sample["miss"] if flagged else _lean(views, verdict["view"], stray)))
    if not is_news or pardons.covers(alerts["pardons"], belief, size, far):
        return
    if flagged and incident.is_return(alerts["incident"], sample["miss"]):
        return
    if _sound(alerts, position, belief > 0 or far, grave, size, work):
        moment = position if row["time"] == NO_TIME else row["time"]
        pardons.remember(alerts["pardons"], moment, verdict["is_new"], belief, size)


@step
def _sound(alerts: Record, position: int, warns: bool, grave: bool, size: float, work: Record) -> bool:
    """Make one alert of an incident's many causes. False if this cause comes to nothing."""
    sample, verdict, ongoing = work["sample"], work["verdict"], alerts["incident"]
    leaps = work["comparison"]["far"] and abs(sample["miss"]) > 0.5 * work["comparison"]["range"]
    flagged, is_on, calm = sample["score"] > 1 or leaps, alarm.is_on(alerts["warning"], position), _calm(sample)
    is_larger = size > _WORSE * pardons.latest_size(alerts["pardons"])
    # In an incident only a fresh shock is another, and while its alarm is on only a far larger one.
    is_fresh = not ongoing["open"] or (flagged and _is_fresh(ongoing, sample, work["comparison"]["usual"]))
    is_worse = flagged and is_larger and position >= alerts["raised"] + calm
    is_new = is_fresh and (not is_on or is_worse)
    is_wake = ongoing["since"] > 0 and sample["steady"] < ongoing["since"] + _AFTERMATH
    if is_wake and not (flagged or is_larger or grave or work["comparison"]["far"]):
        is_new = False  # the last incident's running means have yet to settle
    if not flagged and incident.is_more_of_the_last(ongoing, sample, work["comparison"], is_larger):
        is_new = grave = False
    may_be_grave = is_new or verdict["away"] or (flagged and is_fresh)
    if grave and may_be_grave and (alarm.trips(alerts["critical"], position, _CRITICAL_CALM) or is_worse):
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
def _believe(alerts: Record, fitted: np.ndarray, position: int, lift: float, work: Record) -> tuple[float, bool]:
    """The log odds for a warning, and whether the reading is grave."""
    bench, sample, comparison = work["bench"], work["sample"], work["comparison"]
    if not 1 / _NEW_PACE < sample["cadence"] / alerts["cadence"] < _NEW_PACE:
        _change_pace(alerts, position, sample)
    is_unproven = position < alerts["newcomer_until"] and abs(sample["miss"]) <= alerts["newcomer_miss"]
    if not alerts["peaks"]["blocks"] or is_unproven or _is_last_digit(comparison, sample):
        return -np.inf, False
    told, views, is_outlier = bench["features"], comparison["views"], sample["score"] > 1
    features.describe(alerts["peaks"], comparison, sample, told)
    belief = habit = rule.ask(fitted[HABIT], told)
    bench["asked"] = True
    if sample["score"] > _FORESEEN or views[v.OUTSIDE] or views[v.MEAN_OUTSIDE]:
        shock = rule.ask(fitted[SHOCK], told)
        if not repeats.is_habit(alerts["shocks"], sample, position, is_outlier and shock > _DOUBTS):
            belief = max(belief, shock)
    # Alerts are borne by the week, so a series that is slower than most that the rule knows can afford more doubt.
    if comparison["visits"] >= _TRIED and features.is_broken_habit(told):  # whatever the networks make of it
        belief = max(belief, 1.0)
    belief += lift + _SLOWNESS * np.log(min(max(sample["cadence"] / HOUR, 1.0), 24.0))
    return belief, gravity.is_grave(fitted[NOVELTY], alerts["peaks"], work, habit, lift)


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
def _is_odd_day(comparison: Record, sample: Record, sensitivity: float) -> bool:
    """A daily reading cannot be early or late, so one that is far from all days of its kind needs no further proof."""
    is_far = abs(comparison["views"][v.OUTSIDE]) * min(sensitivity, 1.0) > 0.5 * comparison["range"]
    return is_far and sample["score"] > 1 and sample["cadence"] > DAY / 2 and comparison["visits"] >= _TRIED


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


@step
def _most_telling(bench: Record, comparison: Record, flagged: bool) -> int:
    """Of the views that can be put in words, the one that is furthest beyond its own past."""
    if comparison["far"] or not bench["asked"]:
        return v.BEYOND
    best, most = v.STRAY, 0.0
    for view in _TELLING:
        size = bench["features"][features.OVER_FIFTH + view] * (flagged or view != v.MISS)
        best, most = (view, size) if size > most else (best, most)
    return best


@step
def _lean(views: np.ndarray, view: int, stray: float) -> float:
    """The signed size of a departure that shows in this view, in the series' units."""
    return views[view] if view == v.REACH_OUTSIDE or view == v.UNREST_OUTSIDE else stray
