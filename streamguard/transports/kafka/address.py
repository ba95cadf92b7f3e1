"""`kafka://HOST:PORT/TOPIC`, where there may be several brokers, and several topics or patterns."""

import re
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.transports.kafka.client import Partition

SCHEME = "kafka://"
STATE_PREFIX = "streamguard-state-"
TOPIC = re.compile(r"[\w.-]{1,249}", re.ASCII)
_PATTERN = re.compile(r"[\w.*?!\[\]-]{1,249}", re.ASCII)
_SERVER = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?")


class Address(NamedTuple):
    servers: str
    topics: tuple[str, ...]

    @classmethod
    def parse(cls, url: str) -> "Address":
        servers, _, path = url.removeprefix(SCHEME).partition("/")
        hosts = [_SERVER.fullmatch(server.strip()) for server in servers.split(",")]
        topics = tuple(topic.strip() for topic in path.rstrip("/").split(","))
        if "@" in url or "=" in url:  # it may hold a password, so it is not shown
            raise SettingsError(
                "A kafka:// address takes no credentials or settings: put them in the [kafka] table of the settings "
                "file, or in variables such as STREAMGUARD_KAFKA_SASL_PASSWORD."
            )
        if not all(hosts) or not all(map(_PATTERN.fullmatch, topics)):
            raise SettingsError(f"{url} is not of the form kafka://HOST:PORT/TOPIC.")
        return cls(",".join(f"{host[1]}:{host[2] or 9092}" for host in hosts if host), topics)

    def matches(self, topic: str) -> bool:
        """A pattern never takes in Kafka's own topics or a group's state."""
        hidden = topic.startswith(("__", STATE_PREFIX))
        return topic in self.topics or (not hidden and any(fnmatchcase(topic, pattern) for pattern in self.topics))

    def partitions(self, existing: dict[str, int]) -> list[Partition]:
        """Those of the matching topics, given how many each topic has."""
        for topic in self.topics:
            if TOPIC.fullmatch(topic) and topic not in existing:
                hint = "".join(f"; did you mean {near}" for near in get_close_matches(topic, existing, 1))
                raise StreamguardError(f"Kafka at {self.servers} has no topic {topic}{hint}{'?' if hint else '.'}")
        return [Partition(topic, n) for topic in sorted(filter(self.matches, existing)) for n in range(existing[topic])]
