"""Lengths of time, and how many readings they make."""

from streamguard.core.compiled import Record, step

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
YEAR = 365.2425 * DAY


@step
def readings(sample: Record, seconds: float, fewest: float, most: float) -> float:
    """People count time, but a slow series needs some readings, and a fast one cannot wait."""
    return min(max(seconds / sample["cadence"], fewest), most)
