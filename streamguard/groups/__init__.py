"""Judges series that move together."""

from streamguard.groups.membership import group_of, members
from streamguard.series import SeriesTable
from streamguard.settings import Settings
from streamguard.stage import Stage

__all__ = ["group_of", "members", "stages"]


def stages(settings: Settings, series: SeriesTable) -> list[Stage]:
    return []
