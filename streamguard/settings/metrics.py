"""Settings for the metrics endpoint."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Metrics:
    pass
