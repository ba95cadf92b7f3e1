"""Describes the declared settings, for `--help` and for the manual."""

from dataclasses import fields
from typing import Any

from streamguard.core.settings import Settings
from streamguard.core.settings.detection import Season
from streamguard.core.settings.loading import declared

_UNITS = ((86_400, "d"), (3600, "h"), (60, "m"))
_TITLES = {
    "Running": "output",
    "Reading": "input",
    "Detection": "detection",
    "Methods": "methods",
    "Treating": "treatment and groups",
    "Keeping": "state",
    "Kafka": "Kafka",
    "Servers": "MQTT and Prometheus",
    "Metrics": "metrics",
    "Live": "logbook, live page and notifications",
    "Reporting": "reports",
}


def sections() -> dict[str, list[str]]:
    """The names of the settings, under the title of their section."""
    return {_TITLES[part.__name__]: [each.name for each in fields(part)] for part in Settings.__bases__}


def default_of(name: str) -> str:
    """A setting's default as a user would type it; empty where there is none."""
    return as_typed(name, getattr(Settings, name, None))


def as_typed(name: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, Season):
        return str(value.points or (_as_duration(value.seconds) if value.seconds else "none"))
    if isinstance(value, bool):
        return str(value).lower()
    if declared()[name].metavar == "DURATION" and value:
        return _as_duration(value)
    items = value if isinstance(value, tuple) else [value]
    return ",".join(f"{item:.12g}" if isinstance(item, float) else str(item) for item in items)


def _as_duration(seconds: float) -> str:
    size, unit = next((pair for pair in _UNITS if seconds % pair[0] == 0), (1, "s"))
    return f"{seconds / size:g}{unit}"
