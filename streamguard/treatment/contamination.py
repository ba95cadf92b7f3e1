"""Notices a dirty sensor. Its errors are so common that they would set precedents, so they need a stricter test."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.treatment import precedent

_OUTLIERS, _DROPOUTS = 0.03, 0.015  # the share of readings from which each makes a sensor dirty
_SLIGHT = 0.04  # of the range: an outlier that misses by less is not counted
_MEMORY = 1000  # readings

CONTAMINATION = np.dtype(
    [
        ("count", "i8"),
        ("outliers", "f8"),  # the share of readings that are lone outliers
        ("dropouts", "f8"),  # and that fall to under half of a steady level, and come straight back
        ("was_outlier", "?"),
        ("dropped_from", "f8"),  # 0 unless the last reading fell so
    ],
    align=True,
)


@step
def observe(dirt: Record, past: Record, row: Record) -> None:
    value, last, is_outlier = row["value"], past["last"], row["score"] > 1
    dirt["count"] += 1
    rate = 1 / min(dirt["count"] + 30, _MEMORY)
    dirt["outliers"] += rate * ((dirt["was_outlier"] and not is_outlier) - dirt["outliers"])
    dirt["dropouts"] += rate * (_is_near(value, dirt["dropped_from"]) - dirt["dropouts"])
    dirt["was_outlier"] = is_outlier and abs(value - row["expected"]) > _SLIGHT * precedent.width(past)
    dirt["dropped_from"] = last if is_outlier and value / last < 0.5 and _is_near(past["before"], last) else 0.0


@step
def is_dirty(dirt: Record, past: Record) -> bool:
    """Where a series is not predictable, its many outliers are taken for real bursts."""
    return dirt["dropouts"] > _DROPOUTS or (dirt["outliers"] > _OUTLIERS and precedent.is_predictable(past))


@step
def is_error(dirt: Record, past: Record, row: Record) -> bool:
    """Whether a dirty sensor's reading, just observed, is wrong."""
    leap = abs(row["value"] - past["last"])
    if precedent.beyond(past, row["value"]) > precedent.width(past):
        return True
    if dirt["dropouts"] > _DROPOUTS:  # the band may have grown wide enough for them
        return leap > 0.5 * abs(past["last"]) and (row["score"] > 1 or leap > 5 * past["change"])
    return dirt["was_outlier"]


@step
def _is_near(value: float, level: float) -> bool:
    return abs(value - level) < 0.1 * abs(level)
