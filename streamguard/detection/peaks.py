"""What each view has reached before: its usual peak in a block of readings, and its highest few."""

import numpy as np

from streamguard.compiled import Record, lanes, rare, step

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
    ("highest", "f4", (2, _RANKS, VIEWS)),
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
    return (1 - _OTHER_SIDE) * highest[side, rank, view] + _OTHER_SIDE * highest[1 - side, rank, view] + _TINY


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
    rarities = abs(lanes.load(peaks["views"], VIEWS)) * lanes.load(peaks["per_usual"], VIEWS)
    return lanes.total(lanes.least(rarities, _RARITY_CAP)) / VIEWS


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
        if view != ignored and abs(size) > _ALIKE * peaks["highest"][1 if size < 0 else 0, 2, view]:
            return False
    return True


@step
def note(peaks: Record) -> None:
    """Make the views as they stand part of the past."""
    up, down = peaks["block"][0], peaks["block"][1]
    sizes = lanes.least(lanes.greatest(lanes.load(peaks["views"], VIEWS), -1 / _TINY), 1 / _TINY)
    lanes.store(up, lanes.greatest(lanes.load(up, VIEWS), sizes))
    lanes.store(down, lanes.greatest(lanes.load(down, VIEWS), sizes * -1))
    if peaks["count"] % BLOCK == 0:
        _close_block(peaks)


@rare
def _close_block(peaks: Record) -> None:
    block, highest = peaks["block"], peaks["highest"]
    peaks["blocks"] += 1
    for view in range(VIEWS):
        _learn_usual(peaks, view, max(block[0, view], block[1, view]))
    for side in range(2):
        peak = lanes.load(block[side], VIEWS)
        lanes.store(block[side], peak * 0)
        for rank in range(_RANKS):
            kept = lanes.load(highest[side, rank], VIEWS) * _KEPT
            lanes.store(highest[side, rank], lanes.greatest(kept, peak))
            peak = lanes.least(kept, peak)


@step
def _learn_usual(peaks: Record, view: int, peak: float) -> None:
    times = np.float64(peak) * peaks["per_usual"][view]
    if not peaks["moving_blocks"][view] or (peaks["moving_blocks"][view] < _RANKS and times > _AWAKENING):
        peaks["per_usual"][view], peaks["moving_blocks"][view] = 1 / max(peak, _TINY), peak > _TINY
    elif times > _IDLE:  # a geometric mean, which an incident barely moves
        seen = peaks["moving_blocks"][view] = min(peaks["moving_blocks"][view] + 1, _USUAL_BLOCKS)
        peaks["per_usual"][view] *= np.float32(min(times, 1 / _TINY)) ** np.float32(-1 / seen)
