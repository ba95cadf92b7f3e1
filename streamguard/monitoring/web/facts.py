"""What the monitor knows of a series, and the settings in force, in plain words."""

import math
from typing import Any

import numpy as np

from streamguard.core.events import Event
from streamguard.core.reasons import counted
from streamguard.core.settings import Settings, matches
from streamguard.core.settings.loading import declared, key_of
from streamguard.core.settings.reference import as_typed
from streamguard.core.vocabulary import NO_TIME, WARMUP

_ALWAYS = ("method", "sensitivity", "direction", "alerts")
_DAY = 86_400 * 10**9
_REACH = _DAY // 12  # a reading widens the usual range of the times of day within this of its own
_UNITS = (("week", 604_800), ("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
_STAGES = (  # from so many seconds on
    (14 * 86_400, "Mature: it has seen each day of the week more than once."),
    (2 * 86_400, "Growing: it has seen the daily course, but not yet each day of the week twice."),
    (0, "Young: it has yet to see a daily course twice."),
)


def hide_widened(rows: dict[str, np.ndarray], events: list[Event]) -> None:
    """The usual range is as learned by now. Leave out an edge where an incident has itself moved it."""
    times = rows["time"]
    alerts = [event for event in events if event.severity and event.kind != "gap" and event.start_time != NO_TIME]
    is_calm = np.ones(len(times), bool)
    for event in alerts:
        is_calm &= (times < event.start_time) | (times > event.end_time)
    for event in alerts:
        side = 1 if event.value > event.usual else -1
        least = side * event.usual + abs(event.value - event.usual) / 10
        farthest = np.fmax.reduce(side * rows["value"][is_calm], initial=least)
        is_near = (times - event.start_time + _REACH) % _DAY <= event.end_time - event.start_time + 2 * _REACH
        for name, instead in (("usual_low", np.nan), ("usual_high", np.nan), ("usual", event.usual)):
            rows[name][is_near & (side * rows[name] > farthest)] = instead


def in_words(known: dict[str, Any], rows: dict[str, np.ndarray]) -> dict[str, str]:
    """`known` is the detector's description; `rows` are the recent ones, with their usual range."""
    readings, cadence, is_timed = counted(known["readings"], "reading"), known["cadence"], known["is_timed"]
    length = _length if is_timed else lambda count: counted(round(count), "reading")
    cycles = " and ".join(f"every {length(each).removeprefix('1 ')}" for each in sorted(known["seasons"]))
    stage = next(words for least, words in _STAGES if known["age"] >= least)
    usual, low, high = (rows[name][-1] if len(rows[name]) else np.nan for name in ("usual", "usual_low", "usual_high"))
    about = "Not known yet." if np.isnan(usual) else f"About {float(f'{usual:.4g}'):.12g}."
    words = {
        "Cadence": f"A reading every {_length(cadence).removeprefix('1 ')}." if cadence else "Not known yet.",
        "Seasons": f"It repeats {cycles}." if cycles else "None has been found.",
        "Maturity": f"{readings} over {_length(known['age'])}. {stage}" if is_timed else f"{readings}.",
        "Usual now": f"From {_edges(low, high)}." if low <= high else about,
    }
    if not is_timed:
        words |= {"Cadence": "Its readings have no times, so they are counted."}
        del words["Usual now"]
    if WARMUP in rows["status"][-1:]:
        words["Maturity"] = f"{readings}. It is warming up, and judges nothing yet."
    return words


def _length(seconds: float) -> str:
    unit, size = next((pair for pair in _UNITS if seconds >= 0.98 * pair[1]), _UNITS[-1])
    number = f"{float(f'{seconds / size:.2g}'):g}"
    return f"{number} {unit}{'' if number == '1' else 's'}"


def _edges(low: float, high: float) -> str:
    """With enough digits to tell them apart."""
    decimals = max(1 - math.floor(math.log10(high - low)), 0) if 0 < high - low < math.inf else 6
    return f"{round(low, decimals):.12g} to {round(high, decimals):.12g}"


def settings_of(name: str, settings: Settings) -> list[dict[str, Any]]:
    """Those of a series that matter most or are not the default, each with the rule that sets it. None is a secret."""
    own, rules = settings.for_series(name), [rule for rule in settings.rules if matches(name, rule.match)]
    return [
        {
            "name": key_of(key),
            "value": as_typed(key, getattr(own, key)),
            "about": about.help,
            "rule": next((rule.match for rule in reversed(rules) if key in rule.values), None),
        }
        for key, about in declared().items()
        if key in _ALWAYS or (about.per_series and getattr(own, key) != getattr(Settings, key))
    ]
