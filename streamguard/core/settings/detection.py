"""Settings of the detector."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamguard.core.settings.declare import EACH, READERS, boolean, count, duration, number, period, positive, setting

_YEAR = 365.2425 * 86_400


class Season(NamedTuple):
    """The length of a cycle, in points or in seconds. With both at 0 the series has none."""

    points: int = 0
    seconds: float = 0.0


def season(text: Any) -> Season:
    if isinstance(text, Season):
        return text
    word = str(text).strip().lower()
    if word == "none":
        return Season()
    try:
        if long := re.fullmatch(r"([\d.]+)\s*(M|(?i:mo|y))", str(text).strip()):
            return Season(seconds=positive(long[1]) * _YEAR / (1 if word.endswith("y") else 12))
        return Season(seconds=period(word)) if word[-1:].isalpha() else Season(points=count(word))
    except ValueError:
        raise ValueError("expected a number of points such as 24, a duration such as 1d, 12M or 1y, or none") from None


@dataclass(frozen=True, kw_only=True)
class Detection:
    sensitivity: float = setting(
        1.0, "Above 1 flags and alerts more readily, below 1 less; 2 halves the band.", parse=positive, **EACH
    )
    direction: str = setting("both", "Flag rises, falls or both.", choices=("both", "up", "down"), **EACH)
    min_deviation: float = setting(
        0.0, "The smallest departure that matters, in the series' units.", parse=number, metavar="SIZE", **EACH
    )
    valid_min: float | None = setting(None, "Readings below this are out of range.", parse=number, **EACH)
    valid_max: float | None = setting(None, "Readings above this are out of range.", parse=number, **EACH)
    error_code: tuple[float, ...] = setting(
        (), "A value that the sensor sends when it fails.", parse=number, metavar="VALUE", repeatable=True, **EACH
    )
    season: Season | None = setting(
        None, "The cycle, in points (24) or time (1d, 1y), or none. Default: found in the data.", parse=season, **EACH
    )
    counter: bool = setting(False, "The series is a running total that may reset.", parse=boolean, **EACH)
    circular: float | None = setting(
        None, "The value wraps round at this, such as 360 for a bearing.", parse=positive, metavar="TURN", **EACH
    )
    alerts: bool = setting(True, "Raise alerts. Without them, outliers and events remain.", parse=boolean, **EACH)
    alert_above: float | None = setting(
        None, "A reading above this is a critical alert, but not an error to be treated.", parse=number, **EACH
    )
    alert_below: float | None = setting(
        None, "A reading below this is a critical alert, but not an error to be treated.", parse=number, **EACH
    )
    alert_for: float = setting(
        86_400.0,
        "An alert ends after this long, even if the series is not back.",
        parse=period,
        metavar="DURATION",
        **EACH,
    )
    learn_for: float = setting(
        0.0,
        "For this long after a series' first reading, alert only on the limits that you set.",
        parse=duration,
        metavar="DURATION",
        **EACH,
    )
    holidays: str | None = setting(
        None,
        "Take the public holidays of this country or region, such as DE-BY, for days of rest.",
        metavar="CODE",
        **READERS,
    )
    max_series: int = setting(250_000, "The most series to keep; idle ones are evicted.", parse=count, metavar="N")
