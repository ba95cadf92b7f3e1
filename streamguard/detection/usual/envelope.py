"""The lowest and highest that a few signals have been in each half hour of working days and of days of rest.

A signal is compared with the widest of the half hours around its own, which forgives a habit that is early or late.
"""

import numpy as np

from streamguard.core.compiled import Record, lanes, step
from streamguard.detection.usual import calendar
from streamguard.detection.usual.calendar import DAY_SLOTS

# VALUE is the reading, MEAN its running mean, and UNREST that of the size of its changes. REACH is the lowest reading
# of the last two hours on the high side, and the highest on the low side: it shows a dip or a job that did not come.
VALUE, MEAN, UNREST, REACH = range(4)
SIGNALS = 4
BOUNDS = 2 * SIGNALS  # the highs, then the lows with their signs changed, so that all are maxima
_NOTHING = -1e38
_FADE = 0.03  # of a bound's distance from the day's own, at each visit
_TRIED = 4  # visits, from which the highest is taken for an accident, and the second highest counts
_REACH_SLOTS = 4

ENVELOPE = np.dtype(
    [
        ("signals", "f4", BOUNDS),
        ("seen", "f4", BOUNDS),  # in the half hour under way
        ("bounds", "f4", BOUNDS),  # what holds for that half hour
        ("visits", "i8"),  # earlier days behind those bounds
        ("recent", "f4", (2, _REACH_SLOTS)),  # the value's bounds in the last half hours
    ],
    align=True,
)
BINS = np.dtype([("ranks", "f4", (DAY_SLOTS, 2, BOUNDS)), ("visits", "u1", DAY_SLOTS)], align=True)


@step
def observe(envelope: Record, value: float, mean: float, unrest: float, outside: np.ndarray, first: int) -> None:
    """Take in a reading, and store from `first` on how far each signal is above or below its bounds."""
    signals, seen, bounds = envelope["signals"], envelope["seen"], envelope["bounds"]
    highs = lanes.of((np.float32(value), np.float32(mean), np.float32(unrest), signals[REACH]))
    lows = lanes.of((np.float32(-value), np.float32(-mean), np.float32(-unrest), signals[SIGNALS + REACH]))
    for side, own in ((0, highs), (SIGNALS, lows)):
        lanes.store(signals, own, side)
        lanes.store(seen, lanes.greatest(lanes.load(seen, SIGNALS, side), own), side)
    above = lanes.greatest(highs - lanes.load(bounds, SIGNALS), 0.0)
    below = lanes.greatest(lows - lanes.load(bounds, SIGNALS, SIGNALS), 0.0)
    lanes.store(outside, (above - below) * (1.0 if envelope["visits"] else 0.0), first)


@step
def width(envelope: Record) -> float:
    return abs(np.float64(envelope["bounds"][VALUE]) + envelope["bounds"][SIGNALS + VALUE])


@step
def turn(envelope: Record, bins: Record, last: int, now: int, leeway: int) -> None:
    """Go on to another half hour. It is read before the last is learned, so that today never vouches for itself."""
    envelope["visits"] = read(bins, now, leeway, envelope["bounds"])
    if last:
        _learn(envelope["seen"], bins, calendar.day_slot(last))
        _look_back(envelope)
    _clear(envelope["seen"])


@step
def read(bins: Record, half_hour: int, leeway: int, bounds: np.ndarray) -> int:
    """Fill in the bounds for a half hour, and return the number of visits behind them."""
    _clear(bounds)
    for near in range(half_hour - leeway, half_hour + leeway + 1):
        slot = calendar.day_slot(near)
        if bins["visits"][slot]:
            _widen(bounds, bins["ranks"][slot, int(bins["visits"][slot] >= _TRIED)])
    return bins["visits"][calendar.day_slot(half_hour)]


@step
def _learn(bounds: np.ndarray, bins: Record, slot: np.uintp) -> None:
    seen, ranks, visits = lanes.load(bounds, BOUNDS), bins["ranks"][slot], bins["visits"][slot]
    first = lanes.load(ranks[0], BOUNDS) if visits else seen
    second = lanes.load(ranks[1], BOUNDS) if visits > 1 else lanes.least(first, seen)
    first, second = first + (seen - first) * _FADE, second + (seen - second) * _FADE
    lanes.store(ranks[0], lanes.greatest(first, seen))
    lanes.store(ranks[1], lanes.greatest(second, lanes.least(first, seen)))
    bins["visits"][slot] = min(visits + 1, 255)


@step
def _look_back(envelope: Record) -> None:
    for side in range(2):
        recent = envelope["recent"][side]
        farthest = latest = envelope["seen"][side * SIGNALS + VALUE]
        for i in range(_REACH_SLOTS - 1, 0, -1):
            recent[i] = recent[i - 1]
            farthest = max(farthest, recent[i])
        recent[0], envelope["signals"][(1 - side) * SIGNALS + REACH] = latest, -farthest


@step
def _clear(bounds: np.ndarray) -> None:
    for i in range(BOUNDS):
        bounds[i] = _NOTHING


@step
def _widen(bounds: np.ndarray, other: np.ndarray) -> None:
    lanes.store(bounds, lanes.greatest(lanes.load(bounds, BOUNDS), lanes.load(other, BOUNDS)))
