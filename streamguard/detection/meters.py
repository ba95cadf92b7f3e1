"""Turns the readings of a counter or of a dial into a plain series."""

import numpy as np

from streamguard.core.compiled import Record, step

METER = np.dtype(
    [
        ("started", "?"),
        ("in_doubt", "?"),  # the counter fell, and its next reading tells whether it was reset
        ("fell", "?"),  # these two describe the reading in hand
        ("resumed", "?"),
        ("reading", "f8"),
        ("steady", "f8"),
        ("earlier_reading", "f8"),
        ("earlier_steady", "f8"),
        ("offset", "f8"),  # a reading is offset + stretch * the plain value
        ("stretch", "f8"),
        ("decimals", "i8"),  # with which the last forecast was written
    ],
    align=True,
)


@step
def make_plain(meter: Record, point: Record, options: Record, cadence: float, near: float) -> None:
    """Give the point the value that the model follows: a counter's gain, or a dial's angle unwound towards `near`."""
    meter["offset"], meter["stretch"], meter["fell"], meter["resumed"] = 0.0, 1.0, False, False
    if options["counter"]:
        _aim(meter, point, cadence)
        if not np.isnan(point["value"]):
            point["value"] = _count(meter, point)
    elif options["turn"] and not np.isnan(near):
        point["value"] += options["turn"] * np.rint((near - point["value"]) / options["turn"])


@step
def as_reading(meter: Record, options: Record, plain: float) -> float:
    reading = meter["offset"] + meter["stretch"] * plain
    return reading % options["turn"] if options["turn"] else reading


@step
def _aim(meter: Record, point: Record, cadence: float) -> None:
    """Choose the reading that a counter's next one counts from. After a doubtful one, the next one decides."""
    value = point["value"]
    if meter["in_doubt"]:
        glitch = value >= meter["earlier_reading"]
    else:
        glitch = meter["earlier_reading"] <= value < meter["reading"]
    meter["resumed"] = glitch or (meter["in_doubt"] and not np.isnan(value))
    if glitch:
        meter["reading"], meter["steady"] = meter["earlier_reading"], meter["earlier_steady"]
    elapsed = point["steady"] - meter["steady"]
    meter["offset"] = meter["reading"] if meter["started"] else np.nan
    meter["stretch"] = elapsed / cadence if elapsed > 0 and meter["started"] else 1.0


@step
def _count(meter: Record, point: Record) -> float:
    """A counter's gain in one cadence. It has none at its first reading, at a fall, or just after one."""
    gain = (point["value"] - meter["offset"]) / meter["stretch"]
    meter["fell"] = meter["in_doubt"] = gain < 0
    meter["earlier_reading"] = meter["reading"] if meter["started"] else point["value"]
    meter["earlier_steady"] = meter["steady"]
    meter["reading"], meter["steady"], meter["started"] = point["value"], point["steady"], True
    return np.nan if meter["fell"] or meter["resumed"] else gain
