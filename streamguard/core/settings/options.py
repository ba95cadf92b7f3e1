"""Settings spelled as the options that would give them."""

from dataclasses import fields
from typing import Any

from streamguard.core.settings import Settings
from streamguard.core.settings.detection import Season
from streamguard.core.settings.loading import declared, key_of


def as_options(settings: Settings, commands: set[str]) -> list[str]:
    """The words for each setting that all these commands take, where it is not the default. Tables can hold secrets."""
    words = []
    for field in fields(Settings):
        about, value = declared().get(field.name), getattr(settings, field.name)
        if about and commands <= set(about.commands) and not about.table and value != field.default:
            for item in value if about.repeatable else [value]:
                words += _option(key_of(field.name), item)
    return words


def _option(key: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [f"--{key}" if value else f"--no-{key}"]
    text = _spelled(value)
    return [f"--{key}={text}"] if text.startswith("-") else [f"--{key}", text]


def _spelled(value: Any) -> str:
    if isinstance(value, Season):
        return f"{_spelled(value.seconds)}s" if value.seconds else str(value.points or "none")
    if isinstance(value, tuple):
        return ",".join(map(_spelled, value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
