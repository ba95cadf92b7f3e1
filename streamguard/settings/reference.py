"""Describes the declared settings, for `--help` and for the manual."""

from dataclasses import fields

from streamguard.settings import Settings
from streamguard.settings.loading import declared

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
    "Reporting": "reports",
}


def sections() -> dict[str, list[str]]:
    """The names of the settings, under the title of their section."""
    return {_TITLES[part.__name__]: [each.name for each in fields(part)] for part in Settings.__bases__}


def default_of(name: str) -> str:
    """A setting's default as a user would type it; empty where there is none."""
    value = getattr(Settings, name, None)
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if declared()[name].metavar == "DURATION" and value:
        size, unit = next((pair for pair in _UNITS if value % pair[0] == 0), (1, "s"))
        return f"{value / size:g}{unit}"
    items = value if isinstance(value, tuple) else [value]
    return ",".join(f"{item:g}" if isinstance(item, float) else str(item) for item in items)
