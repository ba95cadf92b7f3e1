"""Settings for what is kept between runs."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Keeping:
    pass
