"""All that the detector knows of one series: about 36 KB, of which most is the bins of its seasons and its envelope."""

import numpy as np

from streamguard.core.events import DEPARTURE_TRACKS
from streamguard.detection import faults, handover, meters
from streamguard.detection.alerting import assessor
from streamguard.detection.forecast import band, baseline, cycles, model, shapes, spread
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
        ("usual", usual.USUAL),
        ("alerts", assessor.ALERTS),
        ("model", model.MODEL),
        ("journal", journal.JOURNAL),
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
        ("bench", assessor.BENCH),
    ],
    align=True,
)

# Each reading uses most of what comes before the seasons' bins, and little else.
BUSY_BYTES = STATE.fields["model"][1] + model.MODEL.fields["baseline"][1] + baseline.BASELINE.fields["store"][1]  # type: ignore[index]

# How large each field that leads to an index can be. Compiled code does not check, so a snapshot is, as it loads.
_COUNT = 2**62
LIMITS = {
    "clock.interval_count": _COUNT,
    "meter.decimals": band.MOST_DECIMALS,
    "episode.track": DEPARTURE_TRACKS - 1,
    "episode.standing": DEPARTURE_TRACKS,
    "alerts.peaks.blocks": _COUNT,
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
