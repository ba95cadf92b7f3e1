"""Settings for the choice of method and the classic rules."""

from dataclasses import dataclass

from streamguard.settings.declare import setting


@dataclass(frozen=True, kw_only=True)
class Methods:
    method: str = setting("auto", "The detector.")
