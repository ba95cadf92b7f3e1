"""What the monitor knows of a series, and the settings in force, in plain words."""

from typing import Any

from streamguard.engine import Engine
from streamguard.settings import Settings, matches
from streamguard.settings.loading import declared, key_of
from streamguard.settings.reference import as_typed

_ALWAYS = ("method", "sensitivity", "direction", "alerts")


def described(engine: Engine, slot: int) -> dict[str, Any]:
    return {"readings": int(engine.series.banks["use"].records["readings"][slot])}


def in_words(known: dict[str, Any], settings: Settings) -> dict[str, str]:
    return {"Age": f"{known['readings']:,} readings."}


def settings_of(name: str, settings: Settings) -> list[dict[str, Any]]:
    """Those of a series that matter most or are not the default, each with the rule that sets it. None is a secret."""
    own, rules = settings.for_series(name), [rule for rule in settings.rules if matches(name, rule.match)]
    return [
        {
            "name": key_of(key),
            "value": as_typed(key, getattr(own, key)),
            "about": about.help,
            "rule": next((rule.match for rule in reversed(rules) if key in rule.values), None),
        }
        for key, about in declared().items()
        if key in _ALWAYS or (about.per_series and getattr(own, key) != getattr(Settings, key))
    ]
