"""Turns the readings of a counter or of a dial into a plain series, and forecasts of that back."""

import numpy as np

from streamguard.compiled import Record, step

METER = np.dtype(
    [
        ("started", "?"),
        ("dropped", "?"),  # the counter fell, and the next reading tells whether it was reset
        ("reading", "f8"),
        ("steady", "f8"),
        ("earlier_reading", "f8"),
        ("earlier_steady", "f8"),
        ("offset", "f8"),  # a reading is offset + stretch * the plain value
        ("stretch", "f8"),
    ],
    align=True,
)


@step
def aim(meter: Record, point: Record, cadence: float) -> None:
    """Choose the reading that a counter's next one counts from. After a doubtful one, the next one decides."""
    value = point["value"]
    if meter["dropped"]:
        glitch = not value < meter["earlier_reading"]
    else:
        glitch = meter["earlier_reading"] <= value < meter["reading"]
    if glitch:
        meter["reading"], meter["steady"], meter["dropped"] = meter["earlier_reading"], meter["earlier_steady"], False
    elapsed = point["steady"] - meter["steady"]
    meter["offset"], meter["stretch"] = meter["reading"], elapsed / cadence if elapsed > 0 else 1.0


@step
def count(meter: Record, point: Record) -> float:
    """A counter's gain in one cadence, or NaN for its first reading and for a fall."""
    gain = (point["value"] - meter["offset"]) / meter["stretch"] if meter["started"] else np.nan
    meter["dropped"] = gain < 0
    meter["earlier_reading"] = meter["reading"] if meter["started"] else point["value"]
    meter["earlier_steady"] = meter["steady"]
    meter["reading"], meter["steady"], meter["started"] = point["value"], point["steady"], True
    return gain if gain >= 0 else np.nan
