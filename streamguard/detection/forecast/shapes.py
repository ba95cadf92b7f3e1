"""Names a departure, by fitting a pulse, a decay and a step to the readings that are held in doubt."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.vocabulary import ADDITIVE, INNOVATIONAL, LEVEL_SHIFT, NO_KIND, PATTERN

MAX_HELD = 24
_SHIFT_POINTS = 12  # a step must last this long
_PATCH_POINTS = 8  # a longer pulse is a pattern
_MARGIN = 9.0  # the lead in squared deviations that settles the question early
_FREE_POINT = 9.0  # the price of letting one point of a pulse have a height of its own
_SIGNIFICANT = 45.0
_SPIKE = 5.0
_MISFIT = 4.0
_RATES = (0.6, 0.68, 0.75, 0.8, 0.85, 0.89, 0.92)

SHAPE = np.dtype(
    [
        ("kind", "u1"),
        ("settled", "?"),
        ("significant", "?"),  # it stands out as a whole, even if no single point does
        ("size", "f8"),
        ("rate", "f8"),  # the effect is size * rate ** i ...
        ("length", "i8"),  # ... for this many points
    ],
    align=True,
)


@step
def fit(shape: Record, held: np.ndarray, count: int, deviation: float, persistence: float) -> None:
    peak = 0.0
    for i in range(count):
        peak = max(peak, abs(held[i]["miss"]))
    unit = max(deviation, 0.06 * peak) ** 2  # a real fault follows no formula exactly
    nothing = _misfit(held, 0, count, persistence)
    step_gain, step_size = _gain(held, count, 1.0, count, persistence)
    decay_gain, decay_size, rate = 0.0, 0.0, 0.0
    for candidate in _RATES:
        gain, size = _gain(held, count, candidate, count, persistence)
        if gain > decay_gain:
            decay_gain, decay_size, rate = gain, size, candidate
    pulse_gain, pulse_size, length = -np.inf, 0.0, 1
    for candidate in range(1, max(count, 2)):
        gain, size = _gain(held, count, 1.0, candidate, persistence)
        gain = max(gain, nothing - _misfit(held, candidate, count, persistence) - _FREE_POINT * unit * (candidate - 1))
        if gain > pulse_gain:
            pulse_gain, pulse_size, length = gain, size, candidate

    best = max(pulse_gain, decay_gain, step_gain)
    if count == 1 or pulse_gain == best:
        _set(shape, ADDITIVE if length <= _PATCH_POINTS else PATTERN, pulse_size, 1.0, length)
        lead, over = best - max(decay_gain, step_gain), count > 1
    elif decay_gain == best:
        _set(shape, INNOVATIONAL, decay_size, rate, count)
        lead, over = best - max(pulse_gain, step_gain), (decay_size * rate**count) ** 2 < unit
    else:
        _set(shape, LEVEL_SHIFT, step_size, 1.0, count)
        lead, over = best - max(pulse_gain, decay_gain), count >= _SHIFT_POINTS
    shape["significant"] = count > 2 and best > _SIGNIFICANT * unit
    shape["settled"] = count == MAX_HELD or (over and lead > _MARGIN * unit)
    if count >= _SHIFT_POINTS and nothing - best > _MISFIT * unit * count and nothing - best > 0.08 * nothing:
        shape["kind"], shape["settled"], shape["length"] = PATTERN, True, 0
    elif count > 1 and best < (_SIGNIFICANT / 4 + 2 * count) * unit:
        shape["kind"], shape["settled"], shape["length"] = NO_KIND, True, 0


@step
def despike(held: np.ndarray, i: int, deviation: float) -> None:
    """Set aside a reading that stands far from both its neighbours, so that it cannot spoil the fit."""
    before, after = held[i - 1]["miss"], held[i + 1]["miss"]
    height = abs(held[i]["miss"] - (before + after) / 2)
    if (
        height > _SPIKE * deviation
        and abs(before - after) < 0.6 * height
        and (i > 1 or abs(held[i]["miss"]) > abs(before))
    ):
        held[i]["miss"], held[i]["spike"] = (before + after) / 2, True


@step
def call_spikes(shape: Record, held: np.ndarray, count: int, reach: float) -> None:
    """Settle on the plainest account: each reading that is far out is a fault of its own."""
    for i in range(count):
        held[i]["spike"] |= abs(held[i]["miss"]) > reach
    _set(shape, ADDITIVE, held[0]["miss"], 1.0, 1)
    shape["settled"], shape["significant"] = True, False


@step
def effect(shape: Record, i: int) -> float:
    return shape["size"] * shape["rate"] ** float(i) if i < shape["length"] else 0.0


@step
def _set(shape: Record, kind: int, size: float, rate: float, length: int) -> None:
    shape["kind"], shape["size"], shape["rate"], shape["length"] = kind, size, rate, length


@step
def _misfit(held: np.ndarray, first: int, count: int, persistence: float) -> float:
    """The sum of squared whitened misses from `first` on, knowing nothing of those before."""
    total, last = 0.0, 0.0
    for i in range(first, count):
        weight = 1 / (1 + first * persistence**2) if i == first else 1.0
        total += weight * (held[i]["miss"] - persistence * last) ** 2
        last = held[i]["miss"]
    return total


@step
def _gain(held: np.ndarray, count: int, rate: float, length: int, persistence: float) -> tuple[float, float]:
    """By how much the best multiple of one shape lowers the misfit, and that multiple."""
    along = norm = last_miss = last_height = 0.0
    height = 1.0
    for i in range(count):
        whitened = height - persistence * last_height
        along += whitened * (held[i]["miss"] - persistence * last_miss)
        norm += whitened * whitened
        last_miss, last_height = held[i]["miss"], height
        height = height * rate if i + 1 < length else 0.0
    return along * along / norm, along / norm
