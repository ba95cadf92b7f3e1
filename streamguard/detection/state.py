"""All that the detector knows of one series: about 25 KB, of which half is the seasons' bins."""

import numpy as np

from streamguard.detection import (
    alerts,
    band,
    baseline,
    clock,
    context,
    cycles,
    episodes,
    faults,
    journal,
    meters,
    model,
    shapes,
    spread,
    sustained,
    views,
)

STATE = np.dtype(
    [
        ("point", clock.POINT),
        ("clock", clock.CLOCK),
        ("repeats", faults.REPEATS),
        ("meter", meters.METER),
        ("episode", episodes.EPISODE),
        ("context", context.CONTEXT),
        ("sustained", sustained.SUSTAINED),
        ("alerts", alerts.ALERTS),
        ("sight", views.SIGHT),
        ("model", model.MODEL),
        ("journal", journal.JOURNAL),
        ("cycles", cycles.CYCLES),
    ],
    align=True,
)

# Each reading uses all that comes before the seasons' bins, and little else.
BUSY_BYTES = STATE.fields["model"][1] + model.MODEL.fields["baseline"][1] + baseline.BASELINE.fields["store"][1]  # type: ignore[index]

# How large each field that leads to an index can be. Compiled code does not check, so a snapshot is, as it loads.
_COUNT = 2**62
LIMITS = {
    "clock.interval_count": _COUNT,
    "meter.decimals": band.MOST_DECIMALS,
    "sight.blocks": _COUNT,
    "model.count": _COUNT,
    "model.held_count": shapes.MAX_HELD - 1,
    "model.shape.length": shapes.MAX_HELD,
    "model.spread_changed": 0,
    "model.spread.hour": spread.HALF_HOURS - 1,
    "model.baseline.seasons.bins": baseline.MOST_BINS,
    "model.baseline.seasons.open_bin": baseline.MOST_BINS - 1,
    "model.baseline.seasons.first_bin": baseline.DAY_BINS + baseline.WEEK_BINS,
    "journal.waiting": 0,
    "cycles.count": cycles.HISTORY - 1,
}
