"""All that the detector knows of one series: what it has from its first reading, and what it learns later."""

from typing import Any

import numpy as np

from streamguard.core.events import DEPARTURE_TRACKS
from streamguard.detection import faults, handover, meters
from streamguard.detection.alerting import assessor
from streamguard.detection.forecast import band, baseline, cycles, model, shapes, spread, warm_up
from streamguard.detection.naming import episodes, journal, noise
from streamguard.detection.timing import clock
from streamguard.detection.usual import model as usual

STATE = np.dtype(
    [
        ("point", clock.POINT),
        ("clock", clock.CLOCK),
        ("repeats", faults.REPEATS),
        ("meter", meters.METER),
        ("episode", episodes.EPISODE),
        ("noise", noise.NOISE),
        ("first", warm_up.FIRST_READINGS),
        ("journal", journal.JOURNAL),
    ],
    align=True,
)

# What it learns from the end of its warm-up. Most of this is the bins of its seasons and its envelope.
LEARNED = np.dtype(
    [
        ("usual", usual.USUAL),
        ("alerts", assessor.ALERTS),
        ("model", model.MODEL),
        ("cycles", cycles.CYCLES),
        ("usual_bins", usual.BINS),
    ],
    align=True,
)

# What the parts hand each other for the reading in hand. Each thread has one.
WORK = np.dtype(
    [
        ("sample", handover.SAMPLE),
        ("finding", handover.FINDING),
        ("comparison", handover.COMPARISON),
        ("verdict", handover.VERDICT),
        ("rule_inputs", assessor.RULE_INPUTS),
    ],
    align=True,
)


def _offset(layout: np.dtype, *path: str) -> int:
    fields: Any = layout.fields
    return fields[path[0]][1] + _offset(layout[path[0]], *path[1:]) if path else 0


# Each reading uses most of what comes before the first readings and before the seasons' bins, and little else.
BUSY_STATE_BYTES = _offset(STATE, "first", "readings")
BUSY_LEARNED_BYTES = _offset(LEARNED, "model", "baseline", "store")

# How large each field that leads to an index can be. Compiled code does not check, so a snapshot is, as it loads.
_COUNT = 2**62
LIMITS = {
    "clock.interval_count": _COUNT,
    "meter.decimals": band.MOST_DECIMALS,
    "episode.track": DEPARTURE_TRACKS - 1,
    "episode.standing": DEPARTURE_TRACKS,
    "alerts.peaks.blocks": _COUNT,
    "first.count": warm_up.WARM_UP,
    "model.count": _COUNT,
    "model.held_count": shapes.MAX_HELD - 1,
    "model.shape.length": shapes.MAX_HELD,
    "model.spread_changed": 2,
    "model.spread.hour": spread.HALF_HOURS - 1,
    "model.baseline.seasons.bins": baseline.MOST_BINS,
    "model.baseline.seasons.open_bin": baseline.MOST_BINS - 1,
    "model.baseline.seasons.first_bin": baseline.DAY_BINS + baseline.WEEK_BINS,
    "journal.waiting": 0,
    "cycles.count": cycles.HISTORY - 1,
}
