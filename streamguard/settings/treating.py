"""Settings for treatments and groups."""

from dataclasses import dataclass

from streamguard.settings.declare import setting


@dataclass(frozen=True, kw_only=True)
class Treating:
    treat: str | None = setting(None, "Adds the column `clean`.", per_series=True)
