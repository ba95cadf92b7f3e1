"""Judges series that move together."""

from streamguard.core.series import SeriesTable
from streamguard.core.settings import Settings
from streamguard.detection.groups.layout import LARGEST_GROUP
from streamguard.detection.groups.membership import group_of, members
from streamguard.detection.groups.together import Groups

__all__ = ["LARGEST_GROUP", "Groups", "group_of", "members", "stages"]


def stages(settings: Settings, series: SeriesTable) -> list[Groups]:
    return [Groups(settings, series)] if settings.group or settings.group_by else []
