"""Judges series that move together."""

from streamguard.groups.layout import LARGEST_GROUP
from streamguard.groups.membership import group_of, members
from streamguard.groups.together import Groups
from streamguard.series import SeriesTable
from streamguard.settings import Settings

__all__ = ["LARGEST_GROUP", "Groups", "group_of", "members", "stages"]


def stages(settings: Settings, series: SeriesTable) -> list[Groups]:
    return [Groups(settings, series)] if settings.group or settings.group_by else []
