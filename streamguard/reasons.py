"""The sentence that tells a person what happened in an event."""

import math
from typing import Any

from streamguard.vocabulary import NO_TIME, WHOLE_INPUT

_UNITS = (("days", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def of(event: Any) -> str:
    if event.kind == "gap":
        return _gap(event)
    value, seen, lasted = f"{event.value:.10g}", _seen(event), _length(event)
    match event.kind:
        case "out_of_range":
            return f"{value} is outside the valid range, or an error code" + _for(event, "; lasted")
        case "stuck":
            return f"stayed at exactly {value} for {lasted}, which this series does not normally do"
        case "variance_change":
            times = f"{event.rate:.2g} times as large" if event.rate > 1 else f"{event.rate:.0%} of what it was"
            return f"the noise became {times}"
        case "innovational":
            fading = f"faded over {lasted}" if event.closed else "fading"
            return f"{seen}; {fading}, by {1 - event.rate:.0%} a point"
        case "level_shift":
            moved = "rose" if event.magnitude > 0 else "fell"
            return f"{seen}; the level {moved} by {_size(event)} and stayed"
        case "pattern" if event.lower <= event.value <= event.upper:
            side = "above" if event.magnitude > 0 else "below"
            return f"drifted about {_size(event)} {side} its usual course, by steps that were each small" + _for(
                event, ", for"
            )
        case "pattern":
            return f"{seen}; unlike its usual pattern" + _for(event, " for")
        case "joint":
            return _seen(event, "was implied by the rest of its group") + _for(event, "; lasted")
    return seen + _for(event, "; lasted")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('s') else 's'}"


def _size(event: Any) -> str:
    return f"{float(f'{abs(event.magnitude):.3g}'):,.12g}"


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
