"""Aligns a group's members in time. Each one's rows queue up, and the oldest of each make a frame."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.series.waiting import is_in_turn, paced, peek, take
from streamguard.core.vocabulary import NO_TIME
from streamguard.detection.groups.judge import judge
from streamguard.detection.groups.layout import ROWS_OUT, UNALIGNED, Work

_LONG_ALONE = 500  # frames


@step
def tick(clock: Record, row: Record) -> None:
    time, elapsed = row["time"], float(row["time"]) - float(clock["time"])
    if clock["started"] and elapsed > 0:
        clock["age"] += elapsed * 1e-9 * (1 if clock["age"] else row["position"])  # it may be older than its group
        clock["pace"] = paced(clock["pace"], elapsed)
        # Settles at the lowest tenth of the steps.
        clock["stride"] = min(max(elapsed, 0.75 * clock["stride"]), 1.03 * clock["stride"] or elapsed)
    clock["time"], clock["started"], clock["idle"] = time, True, False


@step
def advance(group: Record, roster: np.ndarray, work: Work, now: float, all_out: bool) -> None:
    """Judge each frame that is complete, or that may wait no longer; with `all_out`, every frame."""
    seats, patience = work.seats[: group["size"]], work.queued.shape[1] - 1
    for i in range(len(seats)):
        seats[i]["slot"] = roster[i]
    while True:
        time, longest = _oldest(seats, work)
        group["awaited"] = 0
        if longest == 0:
            return
        stride, pace = _fastest(seats, work.members)
        group["awaited"] = 0 if all_out else _last_awaited(seats, work, time, stride)
        group["deadline"] = float(time) + patience * pace if pace else np.inf
        if group["awaited"] and longest <= patience and now <= group["deadline"]:
            return
        if group["awaited"]:
            for seat in seats:
                work.members[seat["slot"]]["clock"]["idle"] |= _is_awaited(seat["slot"], work, time, stride)
        group["frames"] += 1
        if _gather(seats, work, time, stride) > 1:
            group["lone"] = 0
            judge(group, seats, work)
        elif len(seats) > 1:
            group["lone"] += 1
            work.tally[UNALIGNED] = roster[0] + 1 if group["lone"] == _LONG_ALONE else work.tally[UNALIGNED]


@step
def hand_on(slot: int, cursors: np.ndarray, queued: np.ndarray, rows: np.ndarray, tally: np.ndarray) -> None:
    take(cursors, queued, slot, rows, tally[ROWS_OUT])
    tally[ROWS_OUT] += 1


@step
def _oldest(seats: np.ndarray, work: Work) -> tuple[int, int]:
    """The time of the oldest row that waits, and the length of the longest queue."""
    time, longest = 2**63 - 1, 0
    for seat in seats:
        count = work.cursors[seat["slot"]]["count"]
        if count:
            time, longest = min(time, peek(work.cursors, work.queued, seat["slot"], 0)["time"]), max(longest, count)
    return time, longest


@step
def _fastest(seats: np.ndarray, members: np.ndarray) -> tuple[float, float]:
    """The stride and the pace of the member that reports most often, or 0 while none is known."""
    stride = pace = np.inf
    for seat in seats:
        clock = members[seat["slot"]]["clock"]
        if clock["pace"] and not clock["idle"]:
            stride, pace = min(stride, clock["stride"]), min(pace, clock["pace"])
    return (stride, pace) if pace < np.inf else (0.0, 0.0)


@step
def _last_awaited(seats: np.ndarray, work: Work, time: int, stride: float) -> int:
    for i in range(len(seats) - 1, -1, -1):
        if _is_awaited(seats[i]["slot"], work, time, stride):
            return i + 1
    return 0


@step
def _is_awaited(slot: int, work: Work, time: int, stride: float) -> bool:
    """A slow member is waited for only when its next reading is due."""
    clock = work.members[slot]["clock"]
    if work.cursors[slot]["count"] or clock["idle"]:
        return False
    return time == NO_TIME or float(time) - float(clock["time"]) >= 0.9 * clock["stride"] - stride


@step
def _gather(seats: np.ndarray, work: Work, time: int, stride: float) -> int:
    """Move the frame's rows to the output, and count them."""
    present = 0
    for seat in seats:
        slot, seat["row"] = seat["slot"], -1
        if not work.cursors[slot]["count"]:
            continue
        clock, own = work.members[slot]["clock"], peek(work.cursors, work.queued, slot, 0)["time"]
        offset = float(own) - float(time)
        # Sensors polled one after another fill the whole step. A reading that follows a lost one is not of those.
        polled = offset < 0.95 * stride and float(own) - float(clock["framed"]) < 1.5 * clock["stride"]
        if own == time or offset < stride / 2 or polled:
            seat["row"], clock["framed"], present = work.tally[ROWS_OUT], own, present + 1
            hand_on(slot, work.cursors, work.queued, work.rows, work.tally)
            while work.cursors[slot]["count"] and not is_in_turn(peek(work.cursors, work.queued, slot, 0)):
                hand_on(slot, work.cursors, work.queued, work.rows, work.tally)
    return present
