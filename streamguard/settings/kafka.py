"""Settings for Kafka."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Kafka:
    pass
