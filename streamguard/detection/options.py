"""The settings of one series, as compiled code reads them."""

from typing import Any

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.errors import SettingsError
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import MARK_MAINTENANCE, MARK_NORMAL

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
        ("alert_below", "f8"),
        ("alert_above", "f8"),
        ("learn_for", "f8"),
        ("alert_for", "f8"),
        ("turn", "f8"),  # 0 unless circular
        ("up", "?"),
        ("down", "?"),
        ("counter", "?"),
        ("alerts", "?"),
        ("is_plain", "?"),  # neither a counter nor circular, so the model sees the readings as they are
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
    below = -np.inf if settings.alert_below is None else settings.alert_below
    above = np.inf if settings.alert_above is None else settings.alert_above
    if below > above:
        raise SettingsError(f"alert_below ({below:g}) is above alert_above ({above:g}).")
    return (
        *(settings.sensitivity, settings.min_deviation, low, high),
        *(codes + (0.0,) * (MAX_ERROR_CODES - len(codes)), len(codes)),
        *(settings.season or (FIND_SEASONS, 0.0)),
        *(below, above, settings.learn_for, settings.alert_for),
        *(settings.circular or 0.0, settings.direction != "down", settings.direction != "up"),
        *(settings.counter, settings.alerts, not (settings.counter or settings.circular)),
    )


@step
def matters(options: Record, size: float) -> bool:
    """Whether the user cares about a departure of this signed size."""
    return abs(size) > options["min_deviation"] and (options["up"] if size > 0 else options["down"])


@step
def may_alert(options: Record, row: Record, age: float) -> bool:
    """Whether the detector's own judgement may wake someone at this row, so many seconds after the series' first."""
    is_excused = row["mark"] == MARK_NORMAL or row["mark"] == MARK_MAINTENANCE
    return options["alerts"] and age > options["learn_for"] and not is_excused
