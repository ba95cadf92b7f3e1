"""The client, on confluent-kafka."""

import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec, ResourceType

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.transports.kafka.client import (
    LATEST,
    TIMEOUT,
    CommitPoint,
    Messages,
    Offsets,
    OutOfRange,
    Partition,
    RetriableError,
    with_timeout,
)
from streamguard.transports.kafka.options import without_secrets

_FATAL = {
    getattr(KafkaError, name)
    for name in (
        *(f"{what}_AUTHORIZATION_FAILED" for what in ("TOPIC", "GROUP", "CLUSTER", "TRANSACTIONAL_ID")),
        *("MSG_SIZE_TOO_LARGE", "RECORD_LIST_TOO_LARGE", "INVALID_RECORD", "POLICY_VIOLATION", "TOPIC_EXCEPTION"),
        *("INVALID_CONFIG", "INVALID_REPLICATION_FACTOR", "INVALID_SESSION_TIMEOUT", "INVALID_TRANSACTION_TIMEOUT"),
        *("INCONSISTENT_GROUP_PROTOCOL", "FENCED_INSTANCE_ID", "_BAD_COMPRESSION", "_UNSUPPORTED_FEATURE"),
    )
}
_Message: Any = Message  # its stubs allow for a None that only a notice of an error has
_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    "fetch.queue.backoff.ms": 10,  # the default leaves a fast reader idle for a second at a time
}
_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # as Java and kafka-python place keys
    "delivery.report.only.error": True,
    "queue.buffering.max.kbytes": 64 << 10,
}


class Client:
    def __init__(self, servers: str, options: dict[str, str]) -> None:
        self._servers, self._options = servers, options
        self._cause = ""  # why the last connection failed; a request only says that it timed out
        self._admin = self.make(AdminClient, {})
        self.batch_size = 1_000_000

    def make(self, kind: type, config: dict[str, Any]) -> Any:
        ours = {"bootstrap.servers": self._servers, "log_level": 0, "error_cb": self._note_cause}
        age = self._options["metadata.max.age.ms"]
        if age.isdigit():  # by itself the library would look for new partitions only every five minutes
            ours["topic.metadata.refresh.interval.ms"] = int(age) // 3
        try:
            return kind(ours | config | self._options)
        except KafkaException as error:
            reason = without_secrets(error.args[0].str(), self._options)
            raise SettingsError(f"confluent-kafka refuses the Kafka settings: {reason}.") from None

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as exception:
            error = exception.args[0]
            self._admin.poll(0)
            text = without_secrets(f"Kafka at {self._servers}: {self._cause or error.str()}", self._options)
            self._cause = ""
            if error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise OutOfRange(f"{text}.") from None
            raise (StreamguardError if error.code() in _FATAL else RetriableError)(f"{text}.") from None

    def cluster_id(self) -> str:
        return str(self._metadata().cluster_id)

    def topics(self) -> dict[str, int]:
        return {name: len(topic.partitions) for name, topic in self._metadata().topics.items()}

    def topic_id(self, topic: str) -> str:
        with self.translating_errors():
            found = self._admin.describe_topics(TopicCollection([topic]), request_timeout=TIMEOUT)[topic].result()
        halves = found.topic_id.get_most_significant_bits(), found.topic_id.get_least_significant_bits()
        return struct.pack(">qq", *halves).hex()

    def topic_setting(self, topic: str, name: str) -> str | None:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        with self.translating_errors():
            answer = self._admin.describe_configs([resource], request_timeout=TIMEOUT)[resource]
            if (error := answer.exception()) and error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                return None
            return str(answer.result()[name].value)

    def limit_batches(self, size: int) -> None:
        self.batch_size = min(self.batch_size, size)

    def create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        with self.translating_errors():
            answer = self._admin.create_topics([NewTopic(topic, partitions, config=config)], request_timeout=TIMEOUT)
            error = answer[topic].exception()
            if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise error

    def offsets(self, partitions: list[Partition], time: int) -> Offsets:
        if not partitions:
            return {}
        spec = (
            OffsetSpec.for_timestamp(time)
            if time >= 0
            else OffsetSpec.latest()
            if time == LATEST
            else OffsetSpec.earliest()
        )
        with self.translating_errors():
            answers = self._admin.list_offsets(
                {TopicPartition(*partition): spec for partition in partitions},
                isolation_level=IsolationLevel.READ_COMMITTED,
                request_timeout=TIMEOUT,
            )
            found = {_partition(place): answer.result().offset for place, answer in answers.items()}
            if min(found.values()) < 0:  # the library's answer both for "no message that late" and for a lost broker
                if time < 0:
                    raise KafkaException(KafkaError(KafkaError._TRANSPORT))
                self.offsets(partitions, LATEST)
        self._admin.poll(0)
        self._cause = ""
        return {partition: offset for partition, offset in found.items() if offset >= 0}

    def reader(self) -> "Reader":
        return Reader(self)

    def member(self, group: str) -> "Member":
        return Member(self, group)

    def writer(self, transactional_id: str | None = None) -> "Writer":
        return Writer(self, transactional_id)

    def close(self) -> None:
        """The connection goes with the object."""

    def _metadata(self) -> Any:
        with self.translating_errors():
            return self._admin.list_topics(timeout=TIMEOUT)

    def _note_cause(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._cause = error.str()


class Reader:
    def __init__(self, client: Client) -> None:
        self._translating_errors = client.translating_errors
        # The library demands a group's name, though the group is never joined.
        config = {"group.id": "streamguard", "auto.offset.reset": "error", "enable.partition.eof": True}
        self._consumer = client.make(Consumer, _CONSUMER | config)
        self._positions: Offsets = {}

    def assign(self, offsets: Offsets) -> None:
        self._positions = dict(offsets)
        self._consumer.assign([TopicPartition(*partition, offset) for partition, offset in offsets.items()])

    def poll(self, seconds: float) -> dict[Partition, Messages]:
        with self._translating_errors():
            first = self._consumer.poll(seconds)  # `consume` would wait for a full batch
            arrived = [] if first is None else [first, *self._consumer.consume(50_000, 0)]
            notices = list(filter(Message.error, arrived))
            if notices:
                arrived = [message for message in arrived if not message.error()]
            ends = dict(filter(None, map(_end_reached, notices)))
        runs: dict[Partition, list[Any]] = {}
        for topic, of_topic in groupby(arrived, _Message.topic):
            for number, run in groupby(of_topic, _Message.partition):
                runs.setdefault(Partition(topic, number), []).extend(run)
        self._positions |= {partition: run[-1].offset() + 1 for partition, run in runs.items()}
        self._positions |= {partition: end for partition, end in ends.items() if end > self._positions[partition]}
        return {partition: _columns(run) for partition, run in runs.items()}

    def position(self, partition: Partition) -> int:
        return self._positions[partition]

    def pause(self, partition: Partition) -> None:
        self._consumer.incremental_unassign([TopicPartition(*partition)])

    def resume(self, partition: Partition) -> None:
        self._consumer.incremental_assign([TopicPartition(*partition, self._positions[partition])])

    def close(self) -> None:
        self._consumer.close()


class Member:
    def __init__(self, client: Client, group: str) -> None:
        self._translating_errors = client.translating_errors
        config = {"group.id": group, "partition.assignment.strategy": "roundrobin"}
        self.consumer = client.make(Consumer, _CONSUMER | config)
        self.generation: Any = None
        self._partitions: list[Partition] | None = None
        self._rebalanced = False

    def subscribe(self, topics: list[str]) -> None:
        self.consumer.subscribe(topics, on_assign=self._assigned, on_revoke=self._revoked)

    def poll(self) -> bool:
        with self._translating_errors():
            message = self.consumer.poll(0.1 if self._partitions is None else 0)
            if message is not None and message.error():
                raise KafkaException(message.error())
        rebalanced, self._rebalanced = self._rebalanced, False
        return rebalanced

    def partitions(self) -> list[Partition] | None:
        return self._partitions

    def committed(self, partitions: list[Partition]) -> dict[Partition, CommitPoint]:
        with self._translating_errors():
            places = _checked(self.consumer.committed([TopicPartition(*each) for each in partitions], TIMEOUT))
        return {
            _partition(place): CommitPoint(place.offset, place.metadata or "") for place in places if place.offset >= 0
        }

    def commit(self, commit_points: dict[Partition, CommitPoint]) -> None:
        with self._translating_errors():
            _checked(self.consumer.commit(offsets=_places(commit_points), asynchronous=False))

    def close(self) -> None:
        with suppress(KafkaException):
            self.consumer.close()

    def _assigned(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        consumer.assign([])
        self.generation = consumer.consumer_group_metadata()
        self._partitions, self._rebalanced = sorted(map(_partition, places)), True

    def _revoked(self, *_: object) -> None:
        self._partitions, self._rebalanced = None, True


class Writer:
    def __init__(self, client: Client, transactional_id: str | None) -> None:
        self._translating_errors = client.translating_errors
        self._failures: list[KafkaError] = []
        self._in_transaction = False
        config: dict[str, Any] = (
            {"transactional.id": transactional_id} if transactional_id else {"delivery.timeout.ms": 0}
        )
        config["batch.size"] = client.batch_size
        failed = self._failures.append
        self._producer = client.make(Producer, _PRODUCER | config | {"on_delivery": lambda error, _: failed(error)})
        if transactional_id:
            with self._translating_errors():
                self._producer.init_transactions(3 * TIMEOUT)

    def send(
        self, topic: str, keys: Sequence[bytes | None], values: Sequence[bytes | None], partition: int | None = None
    ) -> None:
        produce, number = self._producer.produce, -1 if partition is None else partition
        with self._translating_errors():
            for key, value in zip(keys, values, strict=True):
                while True:
                    try:
                        produce(topic, value, key, number)
                        break
                    except BufferError:
                        self._producer.poll(0.01)
            self._check_delivered()

    def flush(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        with self._translating_errors():
            # With only failures reported, nothing wakes a long flush when the last message is delivered.
            while (waiting := self._producer.flush(0.002)) and not self._failures and time.monotonic() < deadline:
                pass
            self._check_delivered()
        return not waiting

    def begin(self) -> None:
        with self._translating_errors():
            self._producer.begin_transaction()
        self._in_transaction = True

    def commit(self, commit_points: dict[Partition, CommitPoint], member: Any) -> None:
        with self._translating_errors():
            if commit_points:
                places, group = _places(commit_points), member.generation
                try:  # after a broker's restart, this call can ignore its own timeout
                    with_timeout(lambda: self._producer.send_offsets_to_transaction(places, group, TIMEOUT))
                except TimeoutError:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None
            self._producer.commit_transaction(TIMEOUT)
        self._in_transaction = False

    def close(self) -> None:
        with suppress(KafkaException):
            self._producer.purge()
            if self._in_transaction:
                self._producer.abort_transaction(TIMEOUT)

    def _check_delivered(self) -> None:
        self._producer.poll(0)
        if self._failures:
            # One refusal makes a transaction drop its other messages, and those may be reported first.
            raise KafkaException(max(self._failures, key=lambda error: error.code() in _FATAL))


def _partition(place: TopicPartition) -> Partition:
    return Partition(place.topic, place.partition)


def _places(commit_points: dict[Partition, CommitPoint]) -> list[TopicPartition]:
    return [TopicPartition(*partition, *commit_point) for partition, commit_point in commit_points.items()]


def _checked(places: list[TopicPartition]) -> list[TopicPartition]:
    for place in places:
        if place.error:
            raise KafkaException(place.error)
    return places


def _end_reached(notice: Any) -> tuple[Partition, int] | None:
    code = notice.error().code()
    if code == KafkaError._PARTITION_EOF:
        return Partition(notice.topic(), notice.partition()), notice.offset()
    if code == KafkaError.GROUP_AUTHORIZATION_FAILED:  # for the group that a reader never joins
        return None
    raise KafkaException(notice.error())


def _columns(run: list[Any]) -> Messages:
    stamps = [stamp for _, stamp in map(Message.timestamp, run)]
    return Messages(list(map(_Message.offset, run)), stamps, list(map(Message.key, run)), list(map(Message.value, run)))
