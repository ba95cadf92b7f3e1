"""Settings for sources, sinks and the run itself."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Running:
    pass
