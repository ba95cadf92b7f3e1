"""The client, on kafka-python."""

import logging
import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from uuid import UUID

from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    OffsetSpec,
    TopicPartition,
    errors,
)
from kafka.admin import ConfigResource
from kafka.cluster import ClusterMetadata
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.net.compat import KafkaNetClient
from kafka.partitioner import murmur2

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.settings.declare import boolean
from streamguard.transports.kafka.client import (
    TIMEOUT,
    CommitPoint,
    Messages,
    Offsets,
    OutOfRange,
    Partition,
    RetriableError,
    with_timeout,
)
from streamguard.transports.kafka.options import KAFKA_PYTHON_NAMES, without_secrets

_FATAL = (
    *(errors.AuthorizationError, errors.MessageSizeTooLargeError, errors.RecordListTooLargeError),
    *(errors.InvalidRecordError, errors.PolicyViolationError, errors.InvalidTopicError),
    *(errors.InvalidConfigurationError, errors.InvalidReplicationFactorError, errors.InvalidSessionTimeoutError),
    *(errors.InvalidTransactionTimeoutError, errors.InconsistentGroupProtocolError, errors.FencedInstanceIdError),
    *(errors.UnsupportedCodecError, errors.UnsupportedVersionError),
)
_KNOWN = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
_CONSUMER = {"enable_auto_commit": False, "isolation_level": "read_committed", "max_poll_records": 20_000}
_PRODUCER = {"batch_size": 256 << 10, "max_block_ms": 3000 * TIMEOUT}
_FOR_EVER_MS = 2**31 - 1
_MOST_UNDELIVERED = 32 << 20  # bytes; the library sets no bound of its own
_TIMEOUT_MS = int(TIMEOUT * 1000)
_TIMED_OUT = re.compile("timeout|timed out|cancelled", re.IGNORECASE)
_hash = lru_cache(1 << 18)(murmur2)  # it is pure Python, and keys recur


class _Cause(logging.Handler):
    """Takes the library's log, which can hold passwords, and keeps only why the last connection failed."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        if "Connection failed" in str(record.msg) or "Connection lost" in str(record.msg):
            text = record.getMessage().rpartition(">: ")[2]
            # The deadline may cut the last try short, which says less than the tries before it.
            if not (self.text and _TIMED_OUT.search(text)):
                self.text = text


_cause = _Cause()
logging.getLogger("kafka").addHandler(_cause)
logging.getLogger("kafka").setLevel(logging.ERROR)
logging.getLogger("kafka").propagate = False
# The clients accept this setting but do not pass it on, so a metadata request would recreate a deleted topic.
ClusterMetadata.DEFAULT_CONFIG["allow_auto_create_topics"] = False


class _Network(KafkaNetClient):
    def await_ready(self, node_id: int | str, timeout_ms: int = 30_000) -> bool:
        """The producer retries a transaction's request if this returns False, but loses the request if it raises.

        Without its AddPartitionsToTxn request, a transaction's batches could never be sent.
        """
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except errors.KafkaConnectionError:
            return False


class _Producer(KafkaProducer):
    def flush(self, timeout: float | None = None) -> None:
        """Never raises, as `close` flushes first and would then leave the sender's thread running.

        The library raises UnknownError when a batch is split for its size. Real failures show in the futures.
        """
        with suppress(errors.KafkaTimeoutError, errors.UnknownError):
            super().flush(timeout)


class Client:
    def __init__(self, servers: str, options: dict[str, str]) -> None:
        self._servers, self._options = servers, options
        self._given = dict(_translated(name, value) for name, value in options.items())
        try:
            self._admin = self.make(KafkaAdminClient, {"request_timeout_ms": _TIMEOUT_MS})
        except RetriableError as error:
            if "socket disconnected" not in str(error):  # the library may see that before it sees the broker's reason
                raise
            raise RetriableError(
                f"{error} A broker hangs up when authentication fails or security.protocol is wrong."
            ) from None

    def make(self, kind: Any, config: dict[str, Any]) -> Any:
        ours = {"bootstrap_servers": self._servers.split(","), "bootstrap_timeout_ms": _TIMEOUT_MS}
        config = ours | {"metrics_enabled": False} | config | self._given
        if "group_id" not in config:
            config.pop("group_instance_id", None)
        with self.translating_errors():
            try:
                return kind(**{name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG})
            except (ValueError, RuntimeError, errors.KafkaConfigurationError) as error:
                reason = without_secrets(str(error), self._options)
                raise SettingsError(f"kafka-python refuses the Kafka settings: {reason}.") from None

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (errors.KafkaError, OSError) as error:
            is_fatal = isinstance(error, _FATAL)
            cause, _cause.text = (not is_fatal and _cause.text) or str(error) or "no answer", ""
            text = without_secrets(f"Kafka at {self._servers}: {cause}", self._options)
            if isinstance(error, errors.OffsetOutOfRangeError | errors.LogTruncationError):
                raise OutOfRange(f"{text}.") from None
            raise (StreamguardError if is_fatal else RetriableError)(f"{text}.") from None

    def cluster_id(self) -> str:
        with self.translating_errors():
            return str(self._admin.describe_cluster()["cluster_id"])

    def topics(self) -> dict[str, int]:
        with self.translating_errors():
            return {topic["name"]: len(topic["partitions"]) for topic in self._admin.describe_topics()}

    def topic_id(self, topic: str) -> str:
        with self.translating_errors():
            return UUID(str(self._admin.describe_topics([topic])[0].get("topic_id") or UUID(int=0))).hex

    def topic_setting(self, topic: str, name: str) -> str | None:
        with self.translating_errors():
            found = self._admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
        return found["topic"][topic].get(name, {}).get("value")  # a refusal comes as no settings

    def limit_batches(self, size: int) -> None:
        """The library splits a batch that a broker refuses."""

    def create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        with self.translating_errors(), suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics({topic: {"num_partitions": partitions, "configs": config}})

    def offsets(self, partitions: list[Partition], time: int) -> Offsets:
        wanted = {TopicPartition(*partition): OffsetSpec(time) if time < 0 else time for partition in partitions}
        with self.translating_errors():
            found = self._admin.list_partition_offsets(wanted, "read_committed")
        _cause.text = ""
        return {Partition(*place): answer.offset for place, answer in found.items() if answer.offset >= 0}

    def reader(self) -> "Reader":
        return Reader(self)

    def member(self, group: str) -> "Member":
        return Member(self, group)

    def writer(self, transactional_id: str | None = None) -> "Writer":
        # A transaction's messages expire with it, as in librdkafka, so no stall in the library outlasts that.
        config = KafkaProducer.DEFAULT_CONFIG | self._given
        least = config["request_timeout_ms"] + config["linger_ms"]  # that the library takes
        timeout = max(config["transaction_timeout_ms"], least) if transactional_id else _FOR_EVER_MS
        return Writer(self, transactional_id, timeout)

    def close(self) -> None:
        self._admin.close()


class Reader:
    def __init__(self, client: Client) -> None:
        self._translating_errors = client.translating_errors
        self._consumer = client.make(KafkaConsumer, _CONSUMER | {"auto_offset_reset": "none"})

    def assign(self, offsets: Offsets) -> None:
        self._consumer.unsubscribe()
        self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def poll(self, seconds: float) -> dict[Partition, Messages]:
        with self._translating_errors():
            return {Partition(*place): _columns(run) for place, run in self._consumer.poll(seconds * 1000).items()}

    def position(self, partition: Partition) -> int:
        with self._translating_errors():
            return int(self._consumer.position(TopicPartition(*partition), 0))

    def pause(self, partition: Partition) -> None:
        self._consumer.pause(TopicPartition(*partition))

    def resume(self, partition: Partition) -> None:
        self._consumer.resume(TopicPartition(*partition))

    def close(self) -> None:
        self._consumer.close()


class Member(ConsumerRebalanceListener):
    def __init__(self, client: Client, group: str) -> None:
        self._translating_errors = client.translating_errors
        config = {"group_id": group, "partition_assignment_strategy": [RoundRobinPartitionAssignor]}
        self.consumer = client.make(KafkaConsumer, _CONSUMER | config)
        self.generation: Any = None
        self._partitions: list[Partition] | None = None
        self._rebalanced = False

    def subscribe(self, topics: list[str]) -> None:
        with self._translating_errors():
            self.consumer.subscribe(topics, listener=self)
            self.consumer.topics()  # or a leader that has yet to hear of the topics assigns nothing

    def poll(self) -> bool:
        with self._translating_errors():
            self.consumer.poll(0)
            # The library starts over if a join completes between two polls, so leave no gaps.
            deadline = time.monotonic() + 2
            while self._partitions is None and time.monotonic() < deadline:
                self.consumer.poll(250)
        rebalanced, self._rebalanced = self._rebalanced, False
        return rebalanced

    def partitions(self) -> list[Partition] | None:
        return self._partitions

    def committed(self, partitions: list[Partition]) -> dict[Partition, CommitPoint]:
        with self._translating_errors():
            found = {each: self.consumer.committed(TopicPartition(*each), True, _TIMEOUT_MS) for each in partitions}
        return {
            partition: CommitPoint(commit_point.offset, commit_point.metadata or "")
            for partition, commit_point in found.items()
            if commit_point
        }

    def commit(self, commit_points: dict[Partition, CommitPoint]) -> None:
        with self._translating_errors():
            self.consumer.commit(_places(commit_points), _TIMEOUT_MS)

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self.consumer.close(autocommit=False, timeout_ms=_TIMEOUT_MS)

    def on_partitions_assigned(self, assigned: Any) -> None:
        self.consumer.pause(*assigned)
        self.generation = self.consumer.group_metadata()
        self._partitions, self._rebalanced = sorted(Partition(*place) for place in assigned), True

    def on_partitions_revoked(self, revoked: Any) -> None:
        # Or a join that a change of topics began would be forgotten when the poll times out, and never be finished.
        self.consumer._coordinator.request_rejoin()
        self._partitions, self._rebalanced = None, True


class Writer:
    def __init__(self, client: Client, transactional_id: str | None, timeout_ms: int) -> None:
        self._translating_errors = client.translating_errors
        config = {"transactional_id": transactional_id, "delivery_timeout_ms": timeout_ms, "kafka_client": _Network}
        self._producer = client.make(_Producer, _PRODUCER | config)
        self._undelivered: deque[tuple[Any, int]] = deque()  # a future and its message's size
        self._bytes = 0
        self._in_transaction = False
        if transactional_id:
            try:
                with self._translating_errors():
                    self._producer.init_transactions()
            except StreamguardError:
                self.close()
                raise

    def send(
        self, topic: str, keys: Sequence[bytes | None], values: Sequence[bytes | None], partition: int | None = None
    ) -> None:
        with self._translating_errors():
            self._check_delivered()
            count = self._count_partitions(topic)
            for key, value in zip(keys, values, strict=True):
                number = (_hash(key) & 0x7FFFFFFF) % count if partition is None and key is not None else partition
                size = len(value or b"") + 500  # for the future itself
                self._undelivered.append((self._producer.send(topic, value, key, partition=number), size))
                self._bytes += size
                while self._bytes > _MOST_UNDELIVERED:
                    self._await_oldest()

    def flush(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        with self._translating_errors():
            while self._undelivered and time.monotonic() < deadline:
                self._producer.flush(seconds)
                self._check_delivered()
        return not self._undelivered

    def begin(self) -> None:
        with self._translating_errors():
            self._producer.begin_transaction()
        self._in_transaction = True

    def commit(self, commit_points: dict[Partition, CommitPoint], member: Any) -> None:
        with self._translating_errors():
            if commit_points:
                with_timeout(
                    lambda: self._producer.send_offsets_to_transaction(_places(commit_points), member.generation)
                )
            with_timeout(self._producer.commit_transaction)
        self._in_transaction = False

    def close(self) -> None:
        if self._in_transaction:
            with suppress(errors.KafkaError, OSError):
                with_timeout(self._producer.abort_transaction)
        with suppress(errors.KafkaError):
            self._producer.close(0)

    def _count_partitions(self, topic: str) -> int:
        while True:
            with suppress(errors.KafkaTimeoutError):
                return len(self._producer.partitions_for(topic))

    def _check_delivered(self) -> None:
        while self._undelivered and self._undelivered[0][0].is_done:
            self._await_oldest()

    def _await_oldest(self) -> None:
        future, size = self._undelivered.popleft()
        self._bytes -= size
        if not future.succeeded():
            future.get()


def _translated(name: str, text: str) -> tuple[str, Any]:
    if name == "ssl.endpoint.identification.algorithm":
        return "ssl_check_hostname", text.lower() not in ("none", "")
    key = KAFKA_PYTHON_NAMES.get(name, name).replace(".", "_")
    if key not in _KNOWN:
        raise SettingsError(f"kafka-python has no setting {name}.")
    try:
        if isinstance(_KNOWN[key], bool):
            return key, boolean(text)
        if isinstance(_KNOWN[key], int | float) or key.endswith("_bytes"):
            return key, int(text)
    except ValueError:
        raise SettingsError(f"The Kafka setting {name} has a value of the wrong kind.") from None
    if key == "compression_type" and text == "none":
        return key, None
    return key, text.upper() if key in ("security_protocol", "sasl_mechanism") else text


def _places(commit_points: dict[Partition, CommitPoint]) -> dict[TopicPartition, OffsetAndMetadata]:
    return {
        TopicPartition(*partition): OffsetAndMetadata(*commit_point, -1)
        for partition, commit_point in commit_points.items()
    }


def _columns(run: list[Any]) -> Messages:
    return Messages([m.offset for m in run], [m.timestamp for m in run], [m.key for m in run], [m.value for m in run])
