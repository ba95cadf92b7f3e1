"""The sentence that tells a person what happened in an event."""

import math
from typing import Any

from streamguard.core.vocabulary import (
    BY_CODE,
    BY_COURSE,
    BY_DWELL,
    BY_ENVELOPE,
    BY_LOGBOOK,
    BY_MEAN,
    BY_RANGE,
    BY_REACH,
    BY_RULE,
    BY_UNREST,
    NO_CAUSE,
    NO_TIME,
    WHOLE_INPUT,
)

_UNITS = (("days", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_ENDINGS = {
    "expired": "; the alert has run out, and the series is not back",
    "normal": "; marked as normal",
    "maintenance": "; ended by maintenance",
    "retired": "; the series was retired",
    "replaced": "; the sensor was replaced",
}


def of(event: Any) -> str:
    if event.kind == "gap":
        return _gap(event)
    ending = _ENDINGS.get(event.ended, "") if event.closed and event.severity else ""
    return _story(event) + ending


def _story(event: Any) -> str:
    value, lasted = f"{event.value:.10g}", _length(event)
    match event.kind:
        case "out_of_range" | "limit":
            return _breach(event) + _for(event, "; lasted")
        case "stuck":
            return f"stayed at exactly {value} for {lasted}, which this series does not normally do"
        case "variance_change":
            times = f"{event.rate:,.1f} times as large" if event.rate > 1 else f"{event.rate:.0%} of what it was"
            return f"the noise became {times}"
        case "innovational":
            fading = f"faded over {lasted}" if event.closed else "fading"
            return f"{_evidence(event)}; {fading}, by {1 - event.rate:.0%} a point"
        case "level_shift":
            moved = "rose" if event.magnitude > 0 else "fell"
            came_back = event.closed and event.severity and event.ended == "back"
            stay = f"for {lasted}" if came_back else "and stayed"
            return f"{_evidence(event)}; the level {moved} by {_rounded(abs(event.magnitude))} {stay}"
        case "pattern":
            return f"{_evidence(event)}; unlike its usual pattern" + _for(event, " for")
        case "joint":
            return _seen(event, "was implied by the rest of its group") + _for(event, "; lasted")
    return _evidence(event) + _for(event, "; lasted")


def _breach(event: Any) -> str:
    value = f"{event.value:.10g}"
    if event.cause == BY_LOGBOOK:
        return f"{value} is called faulty in the logbook"
    if event.cause != BY_RULE:
        return f"{value} is an error code" if event.cause == BY_CODE else f"{value} is outside the valid range"
    side, bound, end = ("above", event.high, "maximum") if event.magnitude > 0 else ("below", event.low, "minimum")
    name = "limit" if event.kind == "limit" else f"valid {end}"
    return f"{value} is {abs(event.magnitude):.6g} {side} the {name} of {bound:.10g}"


def _evidence(event: Any) -> str:
    """The reading at the event's peak, and the comparison that raised its alert."""
    is_outside = not event.lower <= event.value <= event.upper
    if is_outside or math.isnan(event.usual):
        peak = _seen(event)
    else:
        value, usual = _apart(event.value, event.usual)
        peak = f"{value} where about {usual} is usual at this time"
    cause = _cause(event)
    if not cause:
        return peak
    return f"{peak}; {cause}" if event.seen != event.value or is_outside else cause


def _cause(event: Any) -> str:
    """As it stood at the alert."""
    if event.cause == NO_CAUSE or math.isnan(event.seen):
        return ""
    seen, low, high = _apart(event.seen, event.low, event.high)
    if event.cause == BY_RANGE:
        return f"{seen} is beyond its normal range, {low} to {high}"
    if event.cause == BY_COURSE or (event.cause == BY_ENVELOPE and low == high):
        return f"{seen} where about {low} is usual at this time"
    if event.cause == BY_DWELL:
        side = "above" if event.seen > 0 else "below"
        return f"it had been {side} its mean of {event.low:.4g} for {counted(int(abs(event.seen)), 'reading')}"
    if event.cause == BY_REACH and event.seen < event.low:
        return f"it rose no higher than {seen} of late, when by this time it usually reaches {low}"
    if event.cause == BY_REACH:
        return f"it fell no lower than {seen} of late, when by this time it usually comes down to {high}"
    what = {BY_MEAN: "its running mean was ", BY_UNREST: "its mean step was "}.get(event.cause, "")
    return f"{what}{seen} where {low} to {high} is usual at this time"


def _apart(*numbers: float) -> list[str]:
    """With two digits of the smallest distance from the first."""
    gaps = [abs(number - numbers[0]) for number in numbers if 0 < abs(number - numbers[0]) < math.inf]
    decimals = max(1 - math.floor(math.log10(min(gaps))), 0) if gaps else 12
    return [f"{round(number, decimals) + 0.0:.12g}" for number in numbers]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('s') else 's'}"


def _rounded(size: float) -> str:
    return f"{float(f'{size:.3g}'):,.12g}"


def _gap(event: Any) -> str:
    if event.series == WHOLE_INPUT:
        return "all input stopped"
    if not event.points:
        return "not a gap after all: readings were delayed, or one had a wrong time"
    return f"no readings for {_length(event)}, where about {event.points:,} were due"


def _seen(event: Any, verb: str = "was expected") -> str:
    """With enough digits to tell the edges of the band apart, and no more."""
    width = event.upper - event.lower
    if not 0 < width < math.inf:
        return (
            f"{event.value:.6g}"
            if math.isnan(event.expected)
            else f"{event.value:.6g} where {event.expected:.6g} {verb}"
        )
    if width < 1e-9 * abs(event.expected) or width < 1e-20:
        return f"{event.value:.12g} where {event.expected:.12g} {verb}"
    decimals = 1 - math.floor(math.log10(width))
    value, expected, lower, upper = (
        f"{round(number, max(decimals, 0)) + 0.0:.12g}"
        for number in (event.value, event.expected, event.lower, event.upper)
    )
    return f"{value} where {expected} ({lower} to {upper}) {verb}"


def _for(event: Any, words: str) -> str:
    return f"{words} {_length(event)}" if event.points > 1 else ""


def _length(event: Any) -> str:
    """Each point stands for one interval, the last one too."""
    if event.start_time == NO_TIME or event.end_time <= event.start_time or event.points < 2:
        return counted(event.points, "point")
    seconds = (event.end_time - event.start_time) / 1e9 * event.points / (event.points - 1)
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), _UNITS[-1])
    return f"{seconds / size:,.0f} {unit}" if seconds >= 10 * size else f"{seconds / size:.2g} {unit}"
