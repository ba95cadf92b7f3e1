"""Checks what users give, as keywords, TOML, environment variables or options, and makes `Settings` of it."""

import difflib
import functools
import logging
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from streamguard.core.errors import SettingsError
from streamguard.core.settings import SeriesRule, Settings
from streamguard.core.settings.declare import About
from streamguard.core.settings.servers import COUNTER_RULES

PREFIX = "STREAMGUARD_"
# Kubernetes sets variables such as STREAMGUARD_PORT of its own accord, after the name of a service.
_NO_SETTING = re.compile(rf"^{PREFIX}(CONFIG|CACHE_DIR)$|_(SERVICE_HOST|SERVICE_PORT\w*|PORT|PORT_\d\w*)$")
_COUNTERS = tuple(
    SeriesRule(pattern, {"counter": True, "circular": None} if counter else {"counter": False})
    for pattern, counter in COUNTER_RULES.items()
)


@functools.cache
def declared() -> dict[str, About]:
    """Every setting, by the name of its field."""
    return {each.name: each.metadata["about"] for each in fields(Settings) if "about" in each.metadata}


def key_of(name: str) -> str:
    """A setting's name in TOML and as an option. The field for `from` has to be `from_`."""
    return name.rstrip("_").replace("_", "-")


def variable_of(name: str) -> str:
    return PREFIX + name.rstrip("_").upper()


@functools.cache
def _names_by(spelling: Callable[[str], str]) -> dict[str, str]:
    return {spelling(name): name for name in declared()}


def load_settings(
    given: Mapping[str, Any] | None = None, *, environ: Mapping[str, str] | None = None, as_options: bool = False
) -> Settings:
    """Settings from the file that `config` names, then `environ`, then what is given. A later one wins.

    Values may be text or of their own type, and None means not given. `series` is a list of rules as in TOML.
    """
    given = {key: value for key, value in (given or {}).items() if value is not None}
    environ = environ or {}
    path = given.pop("config", None) or environ.get(PREFIX + "CONFIG")
    layers = [_layer(_read(Path(path)), f" in {path}")] if path else []
    values: dict[str, Any] = {}
    for layer in [*layers, _environment(environ), _layer(given, "", as_options)]:
        for name, value in layer.items():
            if name == "rules":
                value = values.get(name, ()) + value
            elif declared()[name].table:
                value = values.get(name, {}) | value
            values[name] = value
    if values.get("query"):  # first, so that the user's own rules win
        values["rules"] = _COUNTERS + values.get("rules", ())
    settings = Settings(**values)
    _check_together(settings)
    return settings


def parsed(name: str, value: Any, label: str) -> Any:
    """The value of a setting from what a user gave for it. `label` is how the user spelled the setting."""
    about = declared()[name]
    if about.table:
        if not isinstance(value, Mapping):
            raise SettingsError(f"Wrong value for {label}: expected a table of keys and values.")
        return about.parse(value)
    if not about.repeatable:
        return _one(about, value, label)
    return tuple(_one(about, item, label) for item in (value if isinstance(value, list | tuple | set) else [value]))


def nearest(word: str, valid: Iterable[str]) -> str:
    """A clause that offers the valid word most like this one, if any is like it."""
    close = difflib.get_close_matches(word, list(valid), n=1, cutoff=0.6)
    return f"; did you mean '{close[0]}'?" if close else "."


def _one(about: About, value: Any, label: str) -> Any:
    try:
        if about.parse is str and type(value) is not int and not isinstance(value, str | os.PathLike):
            raise ValueError("expected text")
        result = about.parse(value)
        if about.choices and isinstance(result, str) and (result := result.strip().lower()) not in about.choices:
            raise ValueError(f"expected one of {', '.join(about.choices)}")
    except (ValueError, TypeError) as error:
        shown = "" if about.secret else f" {value!r}"
        raise SettingsError(f"Wrong value{shown} for {label}: {str(error).rstrip('.')}.") from None
    return result


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"The settings file {path} is not valid TOML in UTF-8: {error}.") from None


def _layer(given: Mapping[str, Any], where: str, as_options: bool = False) -> dict[str, Any]:
    names = _names_by(key_of)
    values: dict[str, Any] = {}
    for key, value in given.items():
        if key == "series":
            values["rules"] = _rules(value, where)
        elif name := names.get(key_of(key)):
            values[name] = parsed(name, value, f"--{key_of(name)}" if as_options else f"'{key}'{where}")
        else:
            valid = names if where else declared()
            raise SettingsError(f"Unknown setting '{key}'{where}{nearest(key, [*valid, 'series'])}")
    return values


def _rules(tables: Any, where: str) -> tuple[SeriesRule, ...]:
    if not isinstance(tables, list | tuple) or not all(isinstance(table, Mapping) for table in tables):
        raise SettingsError(f"'series'{where} must be a list of rules, each written as [[series]] with a 'match'.")
    rules = []
    for table in tables:
        rest = {key: value for key, value in table.items() if key != "match"}
        if not isinstance(table.get("match"), str):
            raise SettingsError(f"A [[series]] rule{where} has no 'match' pattern, such as match = \"pump-*\".")
        place = f" in the rule for '{table['match']}'{where}"
        values = _layer(rest, place)
        for name in values:
            if name == "rules" or not declared()[name].per_series:
                key = "series" if name == "rules" else key_of(name)
                raise SettingsError(f"'{key}'{place} applies to the whole run, so it belongs above the first rule.")
        rules.append(SeriesRule(table["match"], values))
    return tuple(rules)


def _environment(environ: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    names = _names_by(variable_of)
    tables = {f"{variable}_": name for variable, name in names.items() if declared()[name].table}
    for variable, text in environ.items():
        if not (variable.startswith(PREFIX) and text) or _NO_SETTING.search(variable):
            continue
        if name := names.get(variable):
            values[name] = parsed(name, _listed(text) if declared()[name].repeatable else text, variable)
        elif start := next((start for start in tables if variable.startswith(start)), None):
            key = variable.removeprefix(start).lower().replace("_", ".")
            values.setdefault(tables[start], {}).update(parsed(tables[start], {key: text}, variable))
        elif close := difflib.get_close_matches(variable, names, n=1, cutoff=0.9):
            logging.getLogger("streamguard").warning("%s is not a setting; did you mean %s?", variable, close[0])
    return values


def _listed(text: str) -> Any:
    """Several values are written as a TOML array, since a series name may hold any separator."""
    try:
        return tomllib.loads(f"items = {text}")["items"] if text.startswith("[") else text
    except ValueError:
        return text


def _check_together(settings: Settings) -> None:
    """Each section may have a `check` of settings that must agree with each other."""
    for section in Settings.__mro__:
        if check := vars(section).get("check"):
            check(settings)
