"""Gives each row the value to use downstream."""

from streamguard.series import SeriesTable
from streamguard.settings import Settings
from streamguard.stage import Stage
from streamguard.treatment.plan import chosen, longest_window, plans
from streamguard.treatment.replace import Replacer


def stages(settings: Settings, series: SeriesTable) -> list[Stage]:
    if not any(chosen(settings, "treat")):
        return []
    return [Replacer(plans(settings, series), series, longest_window(settings))]
