"""What each view has reached before: its usual peak in a block of readings, and its highest few."""

import numpy as np

from streamguard.compiled import Record, step
from streamguard.detection.views import VIEWS

BLOCK = 32  # readings
_RANKS = 4  # the record to beat is the fourth highest, so that three past incidents do not blind the monitor
_USUAL_BLOCKS = 128
_KEPT = 0.999  # of a peak after each block
_OTHER_SIDE = 0.3  # a series that has risen far may fall somewhat
_RARITY_CAP = 12.0  # no one view decides
_NOVELTY_CAP = 3.0
_TINY = 1e-30

PEAKS = np.dtype(
    [
        ("blocks", "i8"),
        ("block", "f4", (2, VIEWS)),  # up and down
        ("highest", "f4", (2, VIEWS, _RANKS)),
        ("per_usual", "f4", VIEWS),
        ("moving_blocks", "u1", VIEWS),
    ],
    align=True,
)


@step
def rarity(peaks: Record, views: np.ndarray, view: int) -> float:
    """How many times its usual peak a view now is."""
    return abs(views[view]) * peaks["per_usual"][view]


@step
def mean_rarity(peaks: Record, views: np.ndarray) -> float:
    total = 0.0
    for view in range(VIEWS):
        total += min(rarity(peaks, views, view), _RARITY_CAP)
    return total / VIEWS


@step
def record(peaks: Record, views: np.ndarray, view: int, rank: int) -> float:
    """One of the highest peaks on the side where the view now is."""
    side, highest = 1 if views[view] < 0 else 0, peaks["highest"]
    rank = min(rank, max(peaks["blocks"] - 1, 0) // 2)
    return (1 - _OTHER_SIDE) * highest[side, view, rank] + _OTHER_SIDE * highest[1 - side, view, rank] + _TINY


@step
def novelty(peaks: Record, views: np.ndarray) -> float:
    """How many times its record each view now is, on average."""
    total = 0.0
    for view in range(VIEWS):
        total += min(abs(views[view]) / record(peaks, views, view, _RANKS - 1), _NOVELTY_CAP)
    return total / VIEWS


@step
def note(peaks: Record, views: np.ndarray, count: int) -> None:
    block = peaks["block"]
    for view in range(VIEWS):
        size = np.float32(min(max(views[view], -1 / _TINY), 1 / _TINY))
        block[0, view], block[1, view] = max(block[0, view], size), max(block[1, view], -size)
    if count % BLOCK == 0:
        peaks["blocks"] += 1
        for view in range(VIEWS):
            _close_block(peaks, view)


@step
def _close_block(peaks: Record, view: int) -> None:
    block, highest = peaks["block"], peaks["highest"]
    peak = max(block[0, view], block[1, view])
    if not peaks["moving_blocks"][view]:
        peaks["per_usual"][view] = 1 / max(peak, _TINY)
    if peak > _TINY:  # a geometric mean, which an incident barely moves
        seen = peaks["moving_blocks"][view] = min(peaks["moving_blocks"][view] + 1, _USUAL_BLOCKS)
        peaks["per_usual"][view] *= (np.float64(peak) * peaks["per_usual"][view]) ** (-1 / seen)
    for side in range(2):
        peak, block[side, view] = block[side, view], 0
        for rank in range(_RANKS):
            kept = np.float32(_KEPT * highest[side, view, rank])
            highest[side, view, rank], peak = max(kept, peak), min(kept, peak)
