"""Settings for MQTT, Prometheus and a schema registry."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamguard.core.errors import SettingsError
from streamguard.core.settings.declare import duration, setting

_RUN: dict[str, Any] = {"commands": ("run",)}
_REGISTRY = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./:~%-]*)?", re.ASCII)
_LOGIN = ("username", "password", "ca-file", "cert-file", "key-file", "key-password")

# Prometheus' own conventions: these endings of a metric's name, or else the label that states its type.
COUNTER_ENDINGS = ("_total", "_count", "_sum", "_bucket")
TYPE_TAG = "__type__"
COUNTER_RULES = {
    **{f"*{ending}{tags}": True for ending in COUNTER_ENDINGS for tags in ("", "{*")},
    f'*[{{,]{TYPE_TAG}="counter"*': True,
    f'*[{{,]{TYPE_TAG}="gauge"*': False,
}


class Query(NamedTuple):
    name: str | None
    expression: str


def query(text: Any) -> Query:
    """`EXPR` or `NAME = EXPR`. PromQL itself has no single `=` outside braces."""
    if isinstance(text, Query):
        return text
    found = re.fullmatch(r"(?:([A-Za-z_:][\w:]*)\s*=(?!=))?\s*(.*)", str(text).strip(), re.DOTALL)
    if not (isinstance(text, str) and found and found[2]):
        raise ValueError("expected a PromQL expression, perhaps after NAME =")
    return Query(found[1], found[2])


def step(text: Any) -> float:
    if not 0.1 <= (seconds := round(duration(text), 3)) <= 7 * 86_400:
        raise ValueError("expected a duration from 100ms to 7d")
    return seconds


def _login(table: str, *more: str) -> Callable[[Mapping[str, Any]], dict[str, str]]:
    def parse(given: Mapping[str, Any]) -> dict[str, str]:
        values = {re.sub("[._]", "-", key.lower()): str(value) for key, value in given.items()}
        if values.keys() - {*_LOGIN, *more}:  # the key is not shown, as it may be a misplaced secret
            raise SettingsError(f"The {table} settings have an unknown key; they take {', '.join(_LOGIN + more)}.")
        return values

    return parse


@dataclass(frozen=True, kw_only=True)
class Servers:
    query: tuple[Query, ...] = setting(
        (),
        "A PromQL expression to follow. NAME = EXPR gives its series that name.",
        parse=query,
        metavar="EXPR",
        repeatable=True,
        **_RUN,
    )
    step: float = setting(60.0, "The time between readings of a query.", parse=step, metavar="DURATION", **_RUN)
    query_offset: float | None = setting(
        None,
        "How long a step waits for its samples to reach the server. Default: the step, from 2s to 30s.",
        parse=duration,
        metavar="DURATION",
        **_RUN,
    )
    prometheus: dict[str, str] = setting(
        None,
        f"How to reach Prometheus: {', '.join(_LOGIN)}, token, tenant.",
        parse=_login("prometheus", "token", "tenant"),
        table=True,
        commands=(),
    )
    mqtt: dict[str, str] = setting(
        None,
        f"How to reach an MQTT broker: {', '.join(_LOGIN)}, client-id.",
        parse=_login("mqtt", "client-id"),
        table=True,
        commands=(),
    )
    schema_registry: str | None = setting(
        None, "Read Avro, Protobuf and JSON Schema from Kafka through this schema registry.", metavar="URL", **_RUN
    )
    registry: dict[str, str] = setting(
        None,
        f"How to reach the schema registry: {', '.join(_LOGIN)}, token.",
        parse=_login("registry", "token"),
        table=True,
        commands=(),
    )

    def check(self) -> None:
        if self.schema_registry and not _REGISTRY.fullmatch(self.schema_registry):  # it may hold a password
            raise SettingsError(
                "--schema-registry takes http://HOST:PORT or https://HOST:PORT, with no credentials: put them in the "
                "[registry] table, or in STREAMGUARD_REGISTRY_USERNAME and STREAMGUARD_REGISTRY_PASSWORD."
            )
