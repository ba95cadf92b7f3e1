"""The wall clock on which days and weeks are counted: that of a zone, with each holiday moved to its Sunday."""

import functools
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np

from streamguard.core.errors import SettingsError

_DAY = 86_400
_YEARS = range(1970, 2100)


@functools.lru_cache(8)
def offsets(zone: str, country: str | None = None) -> np.ndarray:
    """Two rows: the epoch seconds from which each holds, and that offset. With holidays, a third marks them."""
    table = _zone_offsets(zone)
    if not country:
        return table

    def offset_at(seconds: np.ndarray) -> np.ndarray:
        return table[1, np.searchsorted(table[0], seconds, "right") - 1]

    days = np.array(sorted((day - date(1970, 1, 1)).days for day in _holidays(country) if day.weekday() < 5))
    midnights = np.union1d(days, days + 1) * float(_DAY)
    starts = np.union1d(table[0], midnights - offset_at(midnights - offset_at(midnights)))
    day = (starts[1:] + offset_at(starts[1:])) // _DAY
    to_sunday = np.r_[0, np.isin(day, days) * (6 - (day + 3) % 7) * _DAY]  # day 0 was a Thursday
    return np.array([starts, offset_at(starts) + to_sunday, to_sunday > 0])


def _holidays(code: str) -> list[date]:
    import holidays

    country, _, region = code.upper().replace("_", "-").partition("-")
    try:
        return list(holidays.country_holidays(country, subdiv=region or None, years=_YEARS))
    except NotImplementedError:
        raise SettingsError(f"No holidays are known for {code!r}. Give an ISO code such as DE, or DE-BY.") from None


def _zone_offsets(name: str) -> np.ndarray:
    if name == "UTC":
        return np.array([[-np.inf], [0.0]])
    zone, week = ZoneInfo(name), 604_800

    def offset(second: int) -> float:
        return datetime.fromtimestamp(second, zone).utcoffset().total_seconds()  # type: ignore[union-attr]

    changes = [(-np.inf, offset(0))]
    for after in range(week, 2**32, week):
        if offset(after) != changes[-1][1]:
            before = after - week
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if offset(middle) == changes[-1][1] else (before, middle)
            changes.append((after, offset(after)))
    return np.array(changes).T.copy()
