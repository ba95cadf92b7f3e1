"""Settings for how input is understood."""

from dataclasses import dataclass

from streamguard.settings.declare import setting


@dataclass(frozen=True, kw_only=True)
class Reading:
    timezone: str = setting("UTC", "The zone of times that name none, and of daily seasons.", metavar="ZONE")
