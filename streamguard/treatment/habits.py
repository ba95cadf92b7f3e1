"""Remembers a series' last few pulses, to know one that is a habit: a nightly job, or a kettle."""

import numpy as np

from streamguard.core.compiled import Record, rare
from streamguard.core.vocabulary import NO_TIME

_REMEMBERED = 8
_ENOUGH = 2  # earlier pulses of the same kind
_DAY, _LEEWAY = 86_400.0, 900.0  # seconds
_MOST_DAYS = 14  # so that a weekly job counts
_SIMILAR, _SAME = 2.0, 1.08  # ratios of two heights

PULSE = np.dtype([("peak", "f8"), ("time", "i8"), ("length", "i8")], align=True)
HABITS = np.dtype([("count", "i8"), ("pulses", PULSE, _REMEMBERED)], align=True)


@rare
def remember(habits: Record, pulse: Record) -> None:
    habits["pulses"][habits["count"] % _REMEMBERED] = pulse
    habits["count"] += 1


@rare
def is_scheduled(habits: Record, value: float, base: float, time: int) -> bool:
    """Pulses of about this height came at this time of day before."""
    found = 0
    for pulse in habits["pulses"]:
        if pulse["length"] and pulse["time"] != NO_TIME and _is_alike(pulse, value, base, _SIMILAR):
            seconds = (float(time) - float(pulse["time"])) * 1e-9
            days = np.rint(seconds / _DAY)
            found += 1 <= days <= _MOST_DAYS and abs(seconds - days * _DAY) <= _LEEWAY
    return found >= _ENOUGH


@rare
def is_known_level(habits: Record, value: float, base: float) -> bool:
    """The series has been at this very level before, each time for more than one reading."""
    found = 0
    for pulse in habits["pulses"]:
        found += pulse["length"] > 1 and _is_alike(pulse, value, base, _SAME)
    return found >= _ENOUGH


@rare
def _is_alike(pulse: Record, value: float, base: float, ratio: float) -> bool:
    return 1 / ratio < (value - base) / (pulse["peak"] - base) < ratio
