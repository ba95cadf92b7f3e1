"""What can be said of a reading without a forecast."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.vocabulary import (
    MAINTENANCE,
    MARK_FAULTY,
    MARK_MAINTENANCE,
    MISSING,
    NO_ALERT,
    NO_KIND,
    OK,
    OUT_OF_RANGE,
)
from streamguard.detection import faults
from streamguard.detection.timing import clock

BROKEN_RULE = 1000.0  # the score of a reading that is wrong whatever the forecast


@step
def screen(own_clock: Record, options: Record, row: Record) -> None:
    """Clear the row, and give it what needs no forecast: its position, its status, and whether it is in range."""
    value = row["value"] = row["clean"] = row["value"] if np.isfinite(row["value"]) else np.nan
    row["expected"] = row["lower"] = row["upper"] = row["score"] = np.nan
    row["kind"], row["alert"], row["treated"], row["position"] = NO_KIND, NO_ALERT, False, own_clock["seen"]
    own_clock["seen"] += 1
    row["status"] = clock.admit(own_clock, row["time"], value)
    row["doubt"] = 0.0
    if row["status"] == OK and row["mark"] == MARK_MAINTENANCE:
        row["status"] = MAINTENANCE
    elif row["status"] == OK and np.isnan(value):
        row["status"] = MISSING
    elif faults.out_of_range(options, value) or (row["mark"] == MARK_FAULTY and not np.isnan(value)):
        # However late it comes, and however often.
        row["kind"], row["score"] = OUT_OF_RANGE, BROKEN_RULE
