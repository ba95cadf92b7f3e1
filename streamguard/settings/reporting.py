"""Settings for evaluation and periodic reports."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Reporting:
    pass
