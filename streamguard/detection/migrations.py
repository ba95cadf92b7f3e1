"""Brings what earlier releases stored of a series up to date. Fields of the same name have been copied already."""

import numpy as np

from streamguard.detection.alerting.evidence import NEWCOMER_SECONDS
from streamguard.detection.forecast.warm_up import WARM_UP
from streamguard.detection.usual.extent import FEWEST

_LEVEL, _MISS = 3, 0  # among the 16 views of version 1


def from_1(old: np.ndarray, new: np.ndarray) -> None:
    """Version 1 had no model of what is usual. Its range is seeded from the highest peaks of the level."""
    events = new["journal"]["events"]
    events["usual"] = events["expected"]
    events["excess"] = events["seen"] = events["low"] = events["high"] = np.nan
    new["model"]["held_from"] = old["model"]["last_value"]
    new["episode"]["calm"]["time"] = old["sustained"]["calm_time"]
    new["episode"]["calm"]["position"] = old["sustained"]["calm_position"]

    count, first = old["model"]["count"], new["first"]
    first["count"], first["last_value"] = np.minimum(count, WARM_UP), old["model"]["last_value"]
    for name in ("time", "position", "steady", "local", "value"):
        first["readings"][name] = old["model"]["held"][name][:, :WARM_UP]
    new["cycles"]["count"][count < WARM_UP] = 0  # it is given the first readings again when they are complete

    sight, usual, extent = old["sight"], new["usual"], new["usual"]["extent"]
    known, level = sight["count"] > 0, sight["level"]
    # The highest may have been an incident, which is no precedent.
    peaks = np.where(sight["blocks"][:, None, None] > 3, sight["highest"][:, :, 1], sight["highest"][:, :, 0])
    peaks = np.maximum(peaks, sight["block"])
    extent["low"], extent["high"] = level - peaks[:, 1, _LEVEL], level + peaks[:, 0, _LEVEL]
    extent["lows"], extent["highs"] = extent["low"][:, None], extent["high"][:, None]
    extent["count"] = known * FEWEST  # its age is that of the new parts, but it has a range
    usual["origin"], usual["last"] = level, sight["last"] - level

    readings = np.clip(NEWCOMER_SECONDS / np.maximum(old["model"]["cadence"], 1e-9), 200, 12_000)
    new["alerts"]["newcomer_until"] = np.where(known, old["clock"]["seen"] + readings, 0)
    new["alerts"]["newcomer_miss"] = peaks[:, :, _MISS].max(axis=1)
