"""Settings for Kafka."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from streamguard.core.errors import SettingsError
from streamguard.core.settings.declare import boolean, duration, setting

_RUN: dict[str, Any] = {"commands": ("run",)}


def start(text: Any) -> str | datetime:
    word = str(text).strip()
    if word.lower() in ("earliest", "latest"):
        return word.lower()
    try:
        if word.isdigit() and len(word) in (10, 13):
            return datetime.fromtimestamp(int(word.ljust(13, "0")) / 1000, UTC)
        if re.fullmatch(r"[\d.]+ ?[a-z]+", word):
            return _ago(duration(word))
        return datetime.fromisoformat(word)
    except (ValueError, OverflowError):
        raise ValueError(
            "expected earliest, latest, an age such as 7d, or a time such as 2025-03-01T08:00:00Z"
        ) from None


@functools.cache  # so that reloading the settings finds it unchanged
def _ago(seconds: float) -> datetime:
    return datetime.now(UTC) - timedelta(seconds=seconds)


def commit_interval(text: Any) -> float:
    if (seconds := duration(text)) > 60:  # a worker answers its group only after a commit
        raise ValueError("expected a duration of at most 1m")
    return seconds


def dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `sasl.password = "x"`, without quotes around the key, as a table within a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = dotted(value) if isinstance(value, Mapping) else None
        flat |= {key: value} if inner is None else {f"{key}.{rest}": each for rest, each in inner.items()}
    return flat


@dataclass(frozen=True, kw_only=True)
class Kafka:
    consumer_group: str | None = setting(
        None, "Share a Kafka source with other workers, and keep offsets and state in Kafka.", metavar="NAME", **_RUN
    )
    from_: str | datetime = setting(
        "earliest",
        "Where to start in Kafka or Prometheus with no saved position. TIME may be an age, such as 7d.",
        parse=start,
        metavar="earliest|latest|TIME",
        **_RUN,
    )
    stop_at_end: bool = setting(False, "Exit once caught up with Kafka or Prometheus.", parse=boolean, **_RUN)
    wait_for_kafka: bool = setting(
        False, "At the start, keep trying until a Kafka source can be read, rather than exit.", parse=boolean, **_RUN
    )
    exactly_once: bool = setting(
        False, "Write to Kafka in transactions, so that a crash repeats nothing.", parse=boolean, **_RUN
    )
    commit_every: float = setting(
        1.0, "How often a consumer group's offsets are committed.", parse=commit_interval, metavar="DURATION", **_RUN
    )
    merge_wait: float = setting(
        1.0,
        "Where a series spans partitions, how long a message waits for earlier ones on the others.",
        parse=duration,
        metavar="DURATION",
        **_RUN,
    )
    tag_with: tuple[str, ...] = setting(
        (),
        "Add a Kafka message's key or topic to its series' names, as the tag kafka_key or kafka_topic.",
        choices=("key", "topic"),
        repeatable=True,
        **_RUN,
    )
    state_topic: str | None = setting(
        None, "The topic that holds a consumer group's state. Default: streamguard-state-NAME.", metavar="TOPIC", **_RUN
    )
    client: str | None = setting(
        None,
        "The Kafka library. Default: confluent-kafka where it is installed.",
        choices=("kafka-python", "confluent-kafka"),
    )
    kafka: dict[str, Any] = setting(
        None,
        "A setting of the Kafka client, such as security.protocol=SASL_SSL.",
        parse=dotted,
        table=True,
    )

    def check(self) -> None:
        if self.exactly_once and not self.consumer_group:
            raise SettingsError("--exactly-once needs --consumer-group, as its transactions carry the group's offsets.")
