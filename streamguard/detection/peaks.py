"""What each view has reached before: its usual peak in a block of readings, and its highest few."""

import numpy as np

from streamguard.compiled import Record, step

VIEWS = 16
BLOCK = 32  # readings
_RARITY_CAP = 9.0  # no one view decides
_NOVELTY_CAP = 4.2
_RANKS = 4  # the record to beat is the fourth highest, so that three past incidents do not blind the monitor
_USUAL_BLOCKS = 128
_KEPT = 0.999  # of a peak after each block
_OTHER_SIDE = 0.24  # a series that has risen far may fall somewhat
_AWAKENING = 1000.0  # times the usual peak: the first blocks were of a sensor at rest
_IDLE = 0.001  # and this is a sensor at rest now
_ALIKE = 1.15  # a peak up to this many times another is the like of it
_TINY = 1e-30

FIELDS = [
    ("count", "i8"),
    ("blocks", "i8"),
    ("rarity", "f8"),  # the mean over the views
    ("views", "f8", VIEWS),
    ("block", "f4", (2, VIEWS)),  # the peaks so far in this block, up and down
    ("highest", "f4", (2, VIEWS, _RANKS)),
    ("per_usual", "f4", VIEWS),
    ("moving_blocks", "u1", VIEWS),
]


@step
def usual(peaks: Record, view: int) -> float:
    return 1 / peaks["per_usual"][view]


@step
def record(peaks: Record, view: int, rank: int) -> float:
    """One of the highest peaks on the side where the view now is."""
    side, highest = 1 if peaks["views"][view] < 0 else 0, peaks["highest"]
    rank = min(rank, _RANKS - 1, max(peaks["blocks"] - 1, 0) // 2)
    return (1 - _OTHER_SIDE) * highest[side, view, rank] + _OTHER_SIDE * highest[1 - side, view, rank] + _TINY


@step
def rarity(peaks: Record, view: int) -> float:
    """How many times its usual peak a view now is."""
    return abs(peaks["views"][view]) * peaks["per_usual"][view]


@step
def novelty(peaks: Record, view: int) -> float:
    """How many times the record to beat a view now is."""
    return abs(peaks["views"][view]) / record(peaks, view, _RANKS)


@step
def mean_rarity(peaks: Record) -> float:
    total = 0.0
    for view in range(VIEWS):
        total += min(rarity(peaks, view), _RARITY_CAP)
    return total / VIEWS


@step
def mean_novelty(peaks: Record) -> float:
    total = 0.0
    for view in range(VIEWS):
        total += min(novelty(peaks, view), _NOVELTY_CAP)
    return total / VIEWS


@step
def is_routine(peaks: Record, ignored: int) -> bool:
    """Whether every other view has been about this far out, on this same side, three times before."""
    for view in range(VIEWS):
        size = peaks["views"][view]
        if view != ignored and abs(size) > _ALIKE * peaks["highest"][1 if size < 0 else 0, view, 2]:
            return False
    return True


@step
def note(peaks: Record) -> None:
    """Make the views as they stand part of the past."""
    block = peaks["block"]
    for view in range(VIEWS):
        size = np.float32(min(max(peaks["views"][view], -1 / _TINY), 1 / _TINY))
        block[0, view], block[1, view] = max(block[0, view], size), max(block[1, view], -size)
    if peaks["count"] % BLOCK == 0:
        peaks["blocks"] += 1
        for view in range(VIEWS):
            _close_block(peaks, view)


@step
def _close_block(peaks: Record, view: int) -> None:
    block, highest = peaks["block"], peaks["highest"]
    peak = max(block[0, view], block[1, view])
    times = np.float64(peak) * peaks["per_usual"][view]
    if not peaks["moving_blocks"][view] or (peaks["moving_blocks"][view] < _RANKS and times > _AWAKENING):
        peaks["per_usual"][view], peaks["moving_blocks"][view] = 1 / max(peak, _TINY), peak > _TINY
    elif times > _IDLE:  # a geometric mean, which an incident barely moves
        seen = peaks["moving_blocks"][view] = min(peaks["moving_blocks"][view] + 1, _USUAL_BLOCKS)
        peaks["per_usual"][view] *= times ** (-1 / seen)
    for side in range(2):
        peak, block[side, view] = block[side, view], 0
        for rank in range(_RANKS):
            kept = np.float32(_KEPT * highest[side, view, rank])
            highest[side, view, rank], peak = max(kept, peak), min(kept, peak)
