"""Topics, workers and the clean run to compare them with. Topics are filled and read without the code under test."""

import faulthandler
import json
import multiprocessing
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from streamguard.cli import main

CLIENTS = ["kafka-python", "confluent-kafka"]
START = 1_700_000_000
SAME_MEMBER = ("--kafka", "group.instance.id=only")  # a successor need not wait for a session to time out
SHORT_SESSION = ("--kafka", "session.timeout.ms=4000", "--kafka", "transaction.timeout.ms=8000")
SHORT_WAIT = ("--merge-wait", "300ms")
TREAT = ("--treat", "linear")  # holds rows back, which must then travel in the state
# Forks of a process that has done the imports start several times sooner than new interpreters.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.transports.kafka.preload"])
_STARTING = threading.Lock()


def sensors(points, count=6, seed=0):
    """Readings in time order. Spikes and missing values are frequent, so that rows wait at any cut."""
    noise = random.Random(seed)

    def value(point, sensor):
        fault = noise.random() if point > 60 else 1
        return None if fault < 0.08 else round(20 + sensor + noise.gauss(0, 0.3) + 40 * (fault < 0.1), 3)

    return [
        {"timestamp": START + 60 * point, "series": f"s{sensor}", "value": value(point, sensor)}
        for point in range(points)
        for sensor in range(count)
    ]


def slices(items, count):
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]


def seconds(row):
    return datetime.fromisoformat(row["timestamp"]).astimezone(UTC).timestamp()


def by_series(rows):
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["series"]].append(row)
    return dict(grouped)


def without_repeats(rows):
    """Only a row that is the same in every field counts as a repeat."""
    return list({json.dumps(row): row for row in rows}.values())


def last_records(events):
    return {event["id"]: event for event in events}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def wait_for(condition, what):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def certificate(folder, name):
    """Self-signed for 127.0.0.1. Returns the certificate's file, and one that holds the key too."""
    public, key, both = (folder / f"{name}.{ending}" for ending in ("crt", "key", "pem"))
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", public]
    subprocess.run(request, check=True, capture_output=True)
    both.write_text(key.read_text() + public.read_text())
    return public, both


def side_by_side(scenario, rigs):
    with ThreadPoolExecutor(len(rigs)) as pool:
        list(pool.map(scenario, rigs, rigs.values()))


def finish_as_clean_runs(rigs, readings, *judging, others=()):
    for rig, delivery in rigs.items():
        rig.finish(*delivery, *judging, *others)
        rig.assert_as_clean_run(readings, *judging, repeats=not delivery)


def _work(arguments, log):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    faulthandler.enable(2)  # so that one which hangs says where, when it is ended
    sys.exit(main(arguments))


class Worker:
    def __init__(self, arguments, log):
        self._log = log
        log.touch()
        self.process = _PROCESSES.Process(target=_work, args=(arguments, log), daemon=True)
        with _STARTING:
            self.process.start()

    @property
    def said(self):
        return self._log.read_text()

    def wait_to_say(self, words, times=1):
        wait_for(lambda: self.said.count(words) >= times or not self.process.is_alive(), words)
        assert self.said.count(words) >= times, self.said

    def get(self, path):
        with urllib.request.urlopen(re.search(r"http://[\d.:]+", self.said)[0] + path, timeout=60) as answer:
            return answer.read().decode()

    def status(self):
        wait_for(lambda: not self.process.is_alive(), "a worker to exit")
        return self.process.exitcode

    def kill(self):
        assert self.process.is_alive(), self.said
        self.process.kill()
        self.process.join()

    def stop(self):
        self.process.terminate()
        assert self.status() == 0, self.said


class Rig:
    """An input topic, topics for rows and events, and a consumer group, all of one test's own."""

    def __init__(self, broker, client, folder):
        self.address, self.client, self.folder = broker.address, client, folder
        self.name = uuid.uuid4().hex[:8]
        self.input, self.rows, self.events = (f"{self.name}-{role}" for role in ("in", "rows", "events"))
        self.group, self.state = f"{self.name}-group", f"streamguard-state-{self.name}-group"
        self.config = {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(self.config)
        # With more in flight, a new partition can take the second batch and then refuse the first.
        self._producer = Producer(self.config | {"enable.idempotence": True, "linger.ms": 0, "max.in.flight": 1})
        self.workers = []

    def close(self):
        for worker in self.workers:
            if worker.process.is_alive():
                os.kill(worker.process.pid, signal.SIGCONT)
                os.kill(worker.process.pid, signal.SIGABRT)
                worker.process.join()
            print(f"A worker ended with {worker.process.exitcode} and had said:\n{worker.said}")

    def url(self, topic):
        return f"kafka://{self.address}/{topic}"

    def create(self, topic, partitions=1, **config):
        self.admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
        self._wait_for_partitions(topic, partitions)

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self._wait_for_partitions(topic, partitions)

    def _wait_for_partitions(self, topic, count):
        wait_for(lambda: len(self._producer.list_topics(topic).topics[topic].partitions) == count, "new partitions")

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_for(lambda: topic not in self.admin.list_topics().topics, "a topic to go")

    def send(self, values, keys=None, partitions=None, topic=None, stamps=None):
        for n, value in enumerate(values):
            self._producer.produce(
                topic or self.input,
                json.dumps(value) if isinstance(value, dict | list) else value,
                keys[n] if keys else None,
                partitions[n] if partitions else 0,
                timestamp=stamps[n] if stamps else 0,
            )
        wait_for(lambda: self._producer.flush(0.02) == 0, "the input to be delivered")

    def send_keyed(self, readings, partitions=3):
        names = [reading["series"] for reading in readings]
        self.send(readings, names, [int(name[1:]) % partitions for name in names])

    def send_unkeyed(self, readings, seed=0):
        """Runs of random length go to random partitions, as with a producer that sets no key."""
        dice, partitions = random.Random(seed), []
        while len(partitions) < len(readings):
            partitions += [dice.randrange(3)] * dice.randint(1, 40)
        self.send(readings, partitions=partitions)

    def messages(self, topic):
        """All that is committed."""
        consumer = Consumer(self.config | {"group.id": "-", "enable.partition.eof": True, "fetch.wait.max.ms": 10})
        partitions = set(consumer.list_topics(topic, 60).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, -2) for number in partitions])
        found = []
        while partitions:
            message = consumer.poll(180)
            if not message.error():
                found.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                partitions.discard(message.partition())
        consumer.unassign()
        consumer.close()
        return found

    def wait_for_transactions(self, topic):
        """One that a killed worker left open hides all later messages, until the broker times it out."""
        latest = {
            TopicPartition(topic, number): OffsetSpec.latest()
            for number in self.admin.list_topics(topic, 60).topics[topic].partitions
        }

        def ends(level):
            answers = self.admin.list_offsets(latest, isolation_level=level)
            return {partition.partition: answer.result().offset for partition, answer in answers.items()}

        wait_for(lambda: ends(IsolationLevel.READ_COMMITTED) == ends(IsolationLevel.READ_UNCOMMITTED), "transactions")

    def records(self, topic):
        return [json.loads(message.value()) for message in self.messages(topic)]

    def consumer(self):
        return Consumer(self.config | {"group.id": self.group, "enable.auto.commit": False})

    def committed(self, partitions=3):
        consumer = self.consumer()
        wanted = [TopicPartition(self.input, number) for number in range(partitions)]

        def answer():
            with suppress(KafkaException):  # a new or restarted broker is not yet the group's coordinator
                return consumer.committed(wanted, 60)

        places = wait_for(answer, "the group's offsets")
        consumer.close()
        return sum(max(place.offset, 0) for place in places)

    def wait_for_commit(self, count, partitions=3):
        wait_for(lambda: self.committed(partitions) >= count, f"{count} messages to be committed")

    def alone(self, *options, source=None):
        return ["run", source or self.url(self.input), "--client", self.client, *map(str, options)]

    def in_group(self, *options):
        return self.alone(
            *("--consumer-group", self.group, "-o", self.url(self.rows), "--events", self.url(self.events)),
            *("--commit-every", "100ms", "--kafka", "heartbeat.interval.ms=200", *options),
        )

    def start(self, arguments):
        self.workers.append(Worker(arguments, self.folder / f"worker-{len(self.workers)}.log"))
        return self.workers[-1]

    def rows_alone(self, *options, source=None):
        output = self.folder / f"{uuid.uuid4().hex}.jsonl"
        assert main(self.alone("--stop-at-end", "-o", output, *options, source=source)) == 0
        return lines(output)

    def finish(self, *options):
        assert main(self.in_group("--stop-at-end", "--flush", *options)) == 0

    def clean_run(self, readings, *options):
        """The rows and events of `replay`, which knows nothing of Kafka."""
        source, rows, events = (self.folder / f"clean-{name}.jsonl" for name in ("input", "rows", "events"))
        source.write_text("".join(json.dumps(reading) + "\n" for reading in readings))
        assert main(["replay", str(source), "-o", str(rows), "--events", str(events), "-q", *options]) == 0
        return lines(rows), lines(events)

    def assert_as_clean_run(self, readings, *options, repeats):
        rows, events = self.clean_run(readings, *options)
        assert len(rows) == len(readings) and any(row["outlier"] for row in rows)
        for topic in (self.rows, self.events):
            self.wait_for_transactions(topic)
        written = self.records(self.rows)
        assert by_series(without_repeats(written) if repeats else written) == by_series(rows)
        assert last_records(self.records(self.events)) == last_records(events)
