"""The methods other than `auto`: classic rules, and river's models."""

from streamguard.core.stage import Rule
from streamguard.methods.classic import ClassicRule
from streamguard.series import SeriesTable
from streamguard.settings import Settings
from streamguard.settings.methods import CLASSIC


def rule(settings: Settings, series: SeriesTable) -> Rule | None:
    if settings.method == "auto":
        return None
    if settings.method in CLASSIC:
        return ClassicRule(settings, series)
    from streamguard.methods.river_rule import river_rule  # river takes seconds to import

    return river_rule(settings, series)
