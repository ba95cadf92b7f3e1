"""Writes the forecast, its band and the score into a row, in the reading's own units and under the user's settings."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.detection import meters
from streamguard.detection.screen import BROKEN_RULE

MOST_DECIMALS = 22  # a float holds no higher power of ten exactly
_LATE_DEVIATIONS = 8.0
_POWERS = 10.0 ** np.arange(MOST_DECIMALS + 1)


@step
def guess(row: Record, options: Record, meter: Record, plain: float) -> None:
    row["expected"] = meters.as_reading(meter, options, plain)


@step
def draw(
    row: Record, options: Record, meter: Record, outlook: Record, value: float, covered: tuple[float, float]
) -> None:
    """`value` is the reading as the model sees it, if the model can use it. `covered` is the series' range so far."""
    plain, width = outlook["expected"], meter["stretch"] / options["sensitivity"]
    below, above = plain - outlook["lower"], outlook["upper"] - plain
    if covered[0] >= 0 > plain and not options["turn"]:  # what has never been below 0 is taken to stop there
        plain, below = 0.0, below - plain
    # However long a hole was, the series is not thought to have gone further than twice its range.
    most = max(2 * (covered[1] - covered[0]), outlook["usual_width"])
    guess(row, options, meter, plain)
    below = max(min(below, most) * width, options["min_deviation"])
    above = max(min(above, most) * width, options["min_deviation"])
    row["lower"], row["upper"] = row["expected"] - below, row["expected"] + above
    if not np.isnan(value):
        row["score"] = _score((value - plain) * meter["stretch"], below, above, options)
    elif meter["fell"]:
        row["score"] = _score(row["value"] - row["expected"], below, above, options)
    elif meter["resumed"]:  # no one knows how far the counter ran while it was in doubt
        row["score"], row["lower"], row["upper"] = 0.0, min(row["lower"], row["value"]), max(row["upper"], row["value"])
    _shorten(row, meter, options["turn"])


@step
def late_score(value: float, centre: float, low: float, high: float, deviation: float, options: Record) -> float:
    """For a reading with no forecast, the band is what is usual for its time, and as much again on each side."""
    margin = max(high - low, _LATE_DEVIATIONS * deviation)
    below = max((centre - low + margin) / options["sensitivity"], options["min_deviation"])
    above = max((high - centre + margin) / options["sensitivity"], options["min_deviation"])
    return np.ceil(_score(value - centre, below, above, options) * 1e4) / 1e4


@step
def _shorten(row: Record, meter: Record, turn: float) -> None:
    """Keep four digits of the band's width. More would say nothing, and make a fifth of the output."""
    width, decimals = row["upper"] - row["lower"], meter["decimals"]  # which seldom change
    while decimals > 0 and width * _POWERS[np.uintp(decimals - 1)] >= 1000:
        decimals -= 1
    while decimals < MOST_DECIMALS and width * _POWERS[np.uintp(decimals)] < 1000:
        decimals += 1
    meter["decimals"], scale = decimals, _POWERS[np.uintp(decimals)]
    if not width * scale >= 1000 or abs(row["expected"]) * scale > 1e15:
        return
    expected = np.rint(row["expected"] * scale) / scale
    row["expected"] = 0.0 if expected == turn else expected
    # Outwards, so that a reading outside the band as written is surely an outlier.
    row["lower"], row["upper"] = np.floor(row["lower"] * scale) / scale, np.ceil(row["upper"] * scale) / scale


@step
def _score(miss: float, below: float, above: float, options: Record) -> float:
    if miss == 0:
        return 0.0
    return min(max(miss / above if options["up"] else 0.0, -miss / below if options["down"] else 0.0), BROKEN_RULE)
