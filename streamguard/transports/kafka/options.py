"""Client settings. They go by librdkafka's names, whichever library is in use."""

import re
from typing import Any

from streamguard.core.errors import SettingsError

# Where kafka-python's name is not simply the same with underscores. Users may give either.
KAFKA_PYTHON_NAMES = {
    "sasl.username": "sasl.plain.username",
    "sasl.password": "sasl.plain.password",
    "ssl.ca.location": "ssl.cafile",
    "ssl.certificate.location": "ssl.certfile",
    "ssl.key.location": "ssl.keyfile",
    "ssl.key.password": "ssl.password",
    "ssl.crl.location": "ssl.crlfile",
    "ssl.cipher.suites": "ssl.ciphers",
    "fetch.wait.max.ms": "fetch.max.wait.ms",
    "message.max.bytes": "max.request.size",
}
_SYNONYMS = {theirs: ours for ours, theirs in KAFKA_PYTHON_NAMES.items()} | {
    "sasl.mechanisms": "sasl.mechanism",
    "compression.codec": "compression.type",
    "metadata.broker.list": "bootstrap.servers",
    "log.level": "log_level",  # the one name that librdkafka spells with an underscore
}
_DEFAULTS = {
    "client.id": "streamguard",
    "session.timeout.ms": "10000",  # how long the partitions of a killed worker stand still
    "heartbeat.interval.ms": "1000",
    "metadata.max.age.ms": "30000",
    "reconnect.backoff.max.ms": "2000",
    "fetch.wait.max.ms": "100",
    "linger.ms": "0",  # rows are handed over in batches already
}
# The guarantees rest on these. Each maps to what a user should do instead.
_RESERVED = {
    "bootstrap.servers": "name the brokers in the kafka:// address",
    "group.id": "use --consumer-group",
    "auto.offset.reset": "use --from",
    "transactional.id": "use --exactly-once",
    **dict.fromkeys(
        [
            "acks",
            "request.required.acks",
            "enable.auto.commit",
            "enable.idempotence",
            "isolation.level",
            "group.protocol",
            "partition.assignment.strategy",
        ],
        "leave it out",
    ),
}
_TRANSACTION_MARGIN = 20  # seconds
_SECRET = re.compile(r"password|secret|token|passphrase|\.pem$|\.config$|proxy")


def client_options(given: dict[str, Any], commit_every: float) -> dict[str, str]:
    # A transaction must outlast the wait for its commit, yet that of a killed worker holds up readers until it ends.
    options = _DEFAULTS | {"transaction.timeout.ms": str(round((commit_every + _TRANSACTION_MARGIN) * 1000))}
    for key, value in given.items():
        name = key.lower().replace("_", ".")
        name = _SYNONYMS.get(name, name)
        if name in _RESERVED:
            raise SettingsError(f"streamguard sets the Kafka setting {name} itself: {_RESERVED[name]}.")
        options[name] = str(value).lower() if isinstance(value, bool) else str(value)
    options.pop("enable.partition.eof", None)  # a reader needs these notices, and users never see them
    return options


def without_secrets(text: str, options: dict[str, str]) -> str:
    """A library's message, fit to be shown."""
    for name, value in options.items():
        if value and _SECRET.search(name):
            text = text.replace(value, "***")
    return " ".join(text.split()).rstrip(".")
