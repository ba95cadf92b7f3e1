"""How a setting is declared. Options, TOML keys, environment variables and the reference all derive from this."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}

# Keywords that many settings share: an option of every command that reads input, and one that a rule may set too.
READERS: dict[str, Any] = {"commands": ("run", "replay", "evaluate")}
EACH: dict[str, Any] = {"per_series": True, **READERS}


@dataclass(frozen=True)
class About:
    help: str
    # Turns text, or a TOML or Python value, into the setting's value; raises ValueError with what was expected.
    parse: Callable[[Any], Any] = str
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # spellings of the option, where `--field-name` is not the only one
    commands: tuple[str, ...] = ("run", "replay")  # empty: the settings file and environment only
    per_series: bool = False  # may be set in a rule for a series pattern
    repeatable: bool = False  # the value is a tuple, and `parse` takes one item
    # A dict: a table in TOML, KEY=VALUE as an option, NAME_SOME_KEY in the environment. It may hold secrets.
    table: bool = False
    secret: bool = False  # no message shows its value


def setting(default: Any, help: str, **about: Any) -> Any:
    metadata = {"about": About(help, **about)}
    if about.get("table"):
        return field(default_factory=dict, metadata=metadata, hash=False, repr=False)
    return field(default=default, metadata=metadata, repr=not about.get("secret"))


def duration(text: Any) -> float:
    """Seconds, from a number of them or from text such as `90s`, `15m`, `1h`, `7d`."""
    match = re.fullmatch(r"(\d+\.?\d*)\s*([a-z]*)", str(text).strip().lower())
    if not match or (match[2] or "s") not in _SECONDS:
        raise ValueError("expected a duration such as 90s, 15m, 1h or 7d")
    return float(match[1]) * _SECONDS[match[2] or "s"]


def period(text: Any) -> float:
    """A duration above 0."""
    return positive(duration(text))


def boolean(text: Any) -> bool:
    word = str(text).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("expected true or false")
    return word in ("true", "yes", "on", "1")


def number(text: Any) -> float:
    try:
        value = float(str(text))
    except (TypeError, ValueError):
        raise ValueError("expected a number") from None
    if not abs(value) < float("inf"):
        raise ValueError("expected a finite number")
    return value


def positive(text: Any) -> float:
    if (value := number(text)) <= 0:
        raise ValueError("expected a number above 0")
    return value


def count(text: Any) -> int:
    if (value := number(text)) < 1 or value != int(value):
        raise ValueError("expected a whole number of 1 or more")
    return int(value)
