"""The settings of one series, as compiled code reads them."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from streamguard.compiled import Record, step
from streamguard.errors import SettingsError
from streamguard.settings import Settings

MAX_ERROR_CODES = 8
FIND_SEASONS = -1.0

OPTIONS = np.dtype(
    [
        ("sensitivity", "f8"),
        ("min_deviation", "f8"),
        ("valid_min", "f8"),
        ("valid_max", "f8"),
        ("error_codes", "f8", MAX_ERROR_CODES),
        ("error_code_count", "i8"),
        ("season_points", "f8"),  # FIND_SEASONS unless the season is set
        ("season_seconds", "f8"),
        ("turn", "f8"),  # 0 unless circular
        ("up", "?"),
        ("down", "?"),
        ("counter", "?"),
        ("alerts", "?"),
    ],
    align=True,
)


def options_of(settings: Settings) -> tuple[Any, ...]:
    codes = settings.error_code
    if len(codes) > MAX_ERROR_CODES:
        raise SettingsError(f"A series can have at most {MAX_ERROR_CODES} error codes; use valid_min or valid_max.")
    if settings.counter and settings.circular:
        raise SettingsError("A series cannot be both a counter and circular.")
    low = -np.inf if settings.valid_min is None else settings.valid_min
    high = np.inf if settings.valid_max is None else settings.valid_max
    if low > high:
        raise SettingsError(f"valid_min ({low:g}) is above valid_max ({high:g}).")
    return (
        *(settings.sensitivity, settings.min_deviation, low, high),
        *(codes + (0.0,) * (MAX_ERROR_CODES - len(codes)), len(codes)),
        *(settings.season or (FIND_SEASONS, 0.0)),
        *(settings.circular or 0.0, settings.direction != "down", settings.direction != "up"),
        *(settings.counter, settings.alerts),
    )


@step
def matters(options: Record, size: float) -> bool:
    """Whether the user cares about a departure of this signed size."""
    return abs(size) > options["min_deviation"] and (options["up"] if size > 0 else options["down"])


def zone_offsets(name: str) -> np.ndarray:
    """Two rows: the epoch seconds from which each of the zone's offsets holds, and that offset."""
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
