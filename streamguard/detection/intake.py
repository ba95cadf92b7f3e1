"""What every method does first with a row: its place in time, gaps, error codes and freezes."""

import numpy as np

from streamguard.core.compiled import Record, inlined
from streamguard.core.vocabulary import (
    DUPLICATE,
    LATE,
    MAINTENANCE,
    MARK_NORMAL,
    MISSING,
    OK,
    OUT_OF_RANGE,
)
from streamguard.detection import faults, meters
from streamguard.detection.options import may_alert
from streamguard.detection.screen import screen
from streamguard.detection.timing import clock, gaps


@inlined
def admit(state: Record, options: Record, row: Record, zone: np.ndarray) -> bool:
    """Let the clock have the row. True if it is in its turn, and so becomes the point in hand."""
    own_clock, point = state["clock"], state["point"]
    screen(own_clock, options, row)
    if own_clock["withdrawn"]:
        gaps.withdraw(state["journal"])
    if row["status"] == LATE or row["status"] == DUPLICATE:
        return False
    point["time"], point["position"], point["spike"] = row["time"], row["position"], False
    point["value"] = row["value"] if row["status"] == OK and row["kind"] != OUT_OF_RANGE else np.nan
    clock.stamp(own_clock, point, zone)
    if zone.shape[0] > 2 and not own_clock["allowance"] and (own_clock["leapt"] or row["status"] == MISSING):
        own_clock["allowance"] = clock.allowance(own_clock, zone)
    gaps.follow(state["journal"], own_clock, row, may_alert(options, row, own_clock["steady"]))
    if row["status"] == OK:
        clock.hear(own_clock, row)
    elif row["status"] == MAINTENANCE:
        clock.excuse(own_clock, row["time"])
    return row["status"] != MAINTENANCE


@inlined
def inspect(
    state: Record, options: Record, row: Record, covered: tuple[float, float], standing: float
) -> tuple[bool, bool]:
    """Give the point the value that the model follows. Returns whether the reading is usable, and whether stuck."""
    may_be_code = row["status"] == OK and options["is_plain"] and row["mark"] != MARK_NORMAL
    if may_be_code and faults.is_sentinel(row["value"], covered):
        row["kind"], state["point"]["value"] = OUT_OF_RANGE, np.nan
    meters.make_plain(state["meter"], state["point"], options, clock.cadence(state["clock"]), standing)
    usable = row["status"] == OK and row["kind"] != OUT_OF_RANGE
    return usable, usable and is_stuck(state, options)


@inlined
def is_stuck(state: Record, options: Record) -> bool:
    return not options["counter"] and faults.count_repeat(state["repeats"], state["point"])
