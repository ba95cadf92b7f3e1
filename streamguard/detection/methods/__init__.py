"""The methods other than `auto`: classic rules, and river's models."""

from streamguard.core.series import SeriesTable
from streamguard.core.settings import Settings
from streamguard.core.settings.methods import CLASSIC
from streamguard.core.stage import Rule
from streamguard.detection.methods.classic import ClassicRule


def rule(settings: Settings, series: SeriesTable) -> Rule | None:
    if settings.method == "auto":
        return None
    if settings.method in CLASSIC:
        return ClassicRule(settings, series)
    from streamguard.detection.methods.river_rule import river_rule  # river takes seconds to import

    return river_rule(settings, series)
