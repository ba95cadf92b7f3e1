"""Lifts a reading's score by how unusual the series has been of late, so that scores rank incidents as people do."""

import numpy as np

from streamguard.compiled import Record, rare, step
from streamguard.detection import peaks
from streamguard.detection.options import matters
from streamguard.detection.views import LEVEL, OFF_WEEK

_FAST_FADE = 0.74
_SLOW_FADE = 0.95
_GAIN = 4.0  # puts the onset of the lift at about the rarity of a healthy series
_YOUNG_CAP = 8.0
_YOUNG_RARITY = 2.5  # for each unit of score, until there are peaks to compare with

# A reading that the forecast has caught up with is still an outlier while all of these hold.
_ASTRAY_READINGS = 24
_ASTRAY_BLOCKS = 2  # in which the series moved, so that its usual peaks mean something
_ASTRAY_CONTEXT = 4.0
_ASTRAY_LEVEL = 1.65
_ASTRAY_SHARE = 0.15  # of the event's size

CONTEXT = np.dtype([("fast", "f8"), ("slow", "f8")])


@step
def recall(context: Record, sight: Record, score: float) -> None:
    now = sight["rarity"] if sight["blocks"] else min(_YOUNG_RARITY * score, _YOUNG_CAP)
    context["fast"], context["slow"] = max(now, _FAST_FADE * context["fast"]), max(now, _SLOW_FADE * context["slow"])


@rare
def astray(context: Record, sight: Record, options: Record, event: Record, position: int, stretch: float) -> bool:
    """Whether a reading early in this open event is still far from where the series belongs."""
    stray = sight["views"][OFF_WEEK] * stretch
    return (
        position - event["start_position"] < _ASTRAY_READINGS
        and abs(stray) > _ASTRAY_SHARE * abs(event["magnitude"])
        and context["fast"] * context["slow"] > _ASTRAY_CONTEXT
        and sight["moving_blocks"][LEVEL] >= _ASTRAY_BLOCKS
        and peaks.rarity(sight, LEVEL) * options["sensitivity"] > _ASTRAY_LEVEL
        and matters(options, stray)
    )


@step
def lift(context: Record, score: float, outlier: bool) -> float:
    """An outlier's score is above 1, and no other is."""
    extra = max(_GAIN * context["fast"] * context["slow"] - 1, 0.0)
    if outlier:
        score = max(score, 1.001 + extra)
    elif score:
        score = max(score, extra / (1 + extra))
    return np.ceil(score * 1e4) / 1e4  # upwards, which keeps it on its side of 1
