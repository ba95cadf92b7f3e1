"""Opens the Kafka source and sinks of one run, and refuses those that do not go together."""

import hashlib
import logging
import re
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from threading import Event
from typing import TypeVar

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.ports import Keeper, Sink, Source
from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.formats.encode import ROOM
from streamguard.pipeline.engine import Engine
from streamguard.transports.kafka import snapshot_store
from streamguard.transports.kafka.address import SCHEME, STATE_PREFIX, TOPIC, Address
from streamguard.transports.kafka.client import LATEST, TIMEOUT, Client, Partition, RetriableError
from streamguard.transports.kafka.options import client_options
from streamguard.transports.kafka.sink import Outbox, PlainCommits, TopicSink, Transactions
from streamguard.transports.kafka.standalone import StandaloneConsumer
from streamguard.transports.kafka.topics import Topics
from streamguard.transports.kafka.worker import Worker, WorkerKeeper

_log = logging.getLogger("streamguard")
_RETRY_AFTER = 1.0  # seconds
_Opened = TypeVar("_Opened")


class Connections:
    def __init__(self, settings: Settings, vitals: Vitals) -> None:
        self._settings, self._vitals = settings, vitals
        self._stop = Event()
        self._client: Client | None = None  # the source's
        self._topics: Topics | None = None
        self._transactions: Transactions | None = None

    def source(
        self, url: str, engine: Engine, stop: Event | None = None, history_engine: Engine | None = None
    ) -> tuple[Source, Keeper | None]:
        """Call it before `sink`. The source changes the engine, so it must be read on the engine's thread."""
        self._stop = stop or self._stop
        return self._with_retries(lambda: self._source(url, engine, history_engine))

    def sink(self, url: str) -> Sink:
        return self._with_retries(lambda: self._sink(url)) if self._topics else self._sink(url)

    def _with_retries(self, opening: Callable[[], _Opened]) -> _Opened:
        began = time.monotonic()
        while True:
            try:
                opened, self._vitals.connected = opening(), True
                return opened
            except StreamguardError as error:
                # Once the brokers have answered, it may be that a partition is getting its leader.
                passing = isinstance(error, RetriableError) and self._topics and time.monotonic() < began + TIMEOUT
                if not passing:
                    if isinstance(error, SettingsError) or not self._settings.wait_for_kafka:
                        raise
                    if self._vitals.connected:
                        _log.warning("%s Waiting for it.", error)
                    self._vitals.connected = False
                if self._stop.wait(_RETRY_AFTER):
                    raise

    def _source(self, url: str, engine: Engine, history_engine: Engine | None) -> tuple[Source, Keeper | None]:
        settings, address = self._settings, Address.parse(url)
        _check(settings)
        client = self._client = self._client or connect(address.servers, settings)
        self._topics = topics = Topics(client, address, settings, self._vitals)
        if not settings.consumer_group:
            return StandaloneConsumer(topics, engine, self._vitals), None
        state_topic = _state_topic(settings)
        if _ensure(client, state_topic, snapshot_store.PARTITIONS, snapshot_store.CONFIG) < snapshot_store.PARTITIONS:
            raise StreamguardError(f"The state topic {state_topic} needs {snapshot_store.PARTITIONS} partitions.")
        if (policy := client.topic_setting(state_topic, "cleanup.policy")) not in (None, "compact"):
            raise StreamguardError(
                f"The state topic {state_topic} has cleanup.policy={policy}, so Kafka would delete what was learned: "
                "set its cleanup.policy to compact."
            )
        self._transactions = Transactions(client) if settings.exactly_once else None
        worker = Worker(
            topics, state_topic, self._transactions or PlainCommits(), engine, self._vitals, history_engine, self._stop
        )
        return worker, WorkerKeeper(worker)

    def _sink(self, url: str) -> Sink:
        address = Address.parse(url)
        topic = address.topics[0]
        if len(address.topics) > 1 or not TOPIC.fullmatch(topic):
            raise SettingsError(f"{url} is an output, so it must name one topic.")
        client = connect(address.servers, self._settings)
        try:
            self._prepare(client, topic)
            room = min(int(client.topic_setting(topic, "max.message.bytes") or ROOM), ROOM)
            for each in filter(None, (client, self._client)):
                each.limit_batches(room * 3 // 4)  # a library may go a little past its limit
            return TopicSink(self._transactions or Outbox(client), topic, room)
        finally:
            client.close()

    def _prepare(self, client: Client, topic: str) -> None:
        source = self._topics
        beside_source = source is not None and source.client.cluster_id() == client.cluster_id()
        if source and beside_source and source.address.matches(topic):
            raise SettingsError(f"The output topic {topic} is also an input, so the run would read its own output.")
        if self._transactions and not beside_source:
            raise SettingsError(f"--exactly-once needs the output topic {topic} to be on the source's cluster.")
        if source and not self._settings.consumer_group and topic not in client.topics():
            raise StreamguardError(f"There is no topic {topic}, and a run without --consumer-group creates none.")
        _ensure(client, topic, -1, {})


def connect(servers: str, settings: Settings) -> Client:
    fast = find_spec("confluent_kafka") is not None
    if settings.client == "confluent-kafka" and not fast:
        raise SettingsError("confluent-kafka is not installed: install streamguard with its `fast` extra.")
    adapter = "confluent" if fast and settings.client != "kafka-python" else "kafka_python"
    options = client_options(settings.kafka, settings.commit_every)
    return import_module(f"{__package__}.{adapter}").Client(servers, options)


def _check(settings: Settings) -> None:
    if settings.exactly_once:
        if not (settings.output or "").startswith(SCHEME):
            raise SettingsError("--exactly-once needs the rows to go to Kafka: add -o kafka://HOST:PORT/TOPIC.")
        for sink in (settings.events, settings.rejects):
            if sink and not sink.startswith(SCHEME):
                _log.warning("%s is outside Kafka's transactions, so a crash may repeat lines in it.", sink)


def _state_topic(settings: Settings) -> str:
    if settings.state_topic:
        return settings.state_topic
    name = f"{STATE_PREFIX}{settings.consumer_group}"
    if TOPIC.fullmatch(name):
        return name
    plain = re.sub(r"[^\w.-]", "-", name, flags=re.ASCII)
    return f"{plain[:200]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _ensure(client: Client, topic: str, partitions: int, config: dict[str, str]) -> int:
    """Create a topic unless it exists, and return how many partitions it has."""
    if topic not in client.topics():
        try:
            client.create(topic, partitions, config)
        except StreamguardError as error:
            raise StreamguardError(f"Topic {topic} does not exist and could not be created. {error}") from None
    deadline = time.monotonic() + 3 * TIMEOUT
    while True:  # a new topic takes a moment to reach each broker
        try:
            count = client.topics().get(topic, 0)
            if count and client.offsets([Partition(topic, number) for number in range(count)], LATEST):
                return count
            raise RetriableError(f"Topic {topic} was created but has not appeared.")
        except RetriableError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
