from streamguard.series import SeriesTable
from streamguard.settings import Settings
from streamguard.stage import Stage


def stages(settings: Settings, series: SeriesTable) -> list[Stage]:
    return []
