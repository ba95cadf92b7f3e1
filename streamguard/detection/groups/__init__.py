"""Judges series that move together, by the Mahalanobis distance of their readings.

A frame is the members' readings at one time, and a seat is a member's place in it. `stage` and `frames` align rows in
time. `judge` takes each frame through `isolation` (which member is at fault), `ewma` (small, sustained shifts),
`episodes` (events) and `covariance` (learning). `incidents` makes one alert of many.
"""

from streamguard.core.series import SeriesTable
from streamguard.core.settings import Settings
from streamguard.detection.groups.layout import LARGEST_GROUP
from streamguard.detection.groups.membership import group_of, members
from streamguard.detection.groups.stage import Groups

__all__ = ["LARGEST_GROUP", "Groups", "group_of", "members", "stages"]


def stages(settings: Settings, series: SeriesTable) -> list[Groups]:
    return [Groups(settings, series)] if settings.group or settings.group_by else []
