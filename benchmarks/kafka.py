"""Topic to topic on a local broker, beside Quix Streams and kafka-python's bare loop; and the delay of a message."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from benchmarks.common import COMMAND, readings, scratch, show, state
from tools.broker import Broker

PARTITIONS = 4
QUIX = Path(".cache/quix")  # an environment of its own, as it pins an older confluent-kafka


def quix_python():
    if not (QUIX / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", QUIX], check=True)
        subprocess.run([QUIX / "bin/pip", "install", "--quiet", "quixstreams==3.28.1"], check=True)
        (QUIX / "ready").touch()
    return QUIX / "bin/python"


class Bench:
    def __init__(self, address, folder):
        self.address, self.folder = address, folder
        self.config = {"bootstrap.servers": address, "log_level": 0}
        self.admin = AdminClient(self.config)

    def topic(self):
        name = f"benchmark-{uuid.uuid4().hex[:8]}"
        self.admin.create_topics([NewTopic(name, PARTITIONS, config={"retention.ms": "600000"})])[name].result()
        time.sleep(0.5)
        return name

    def filled(self, series, count):
        topic, table, producer = self.topic(), readings(series, count), Producer(self.config)
        for part in table.iter_slices(50_000):
            for key, line in zip(part["series"], part.write_ndjson().splitlines(), strict=True):
                producer.produce(topic, line, key)
            producer.flush()
        return topic

    def size(self, topic):
        latest = {TopicPartition(topic, number): OffsetSpec.latest() for number in range(PARTITIONS)}
        return sum(answer.result().offset for answer in self.admin.list_offsets(latest).values())

    def ours(self, client, *options):
        url, run = f"kafka://{self.address}/", [*COMMAND, "run", "-q", "--client", client, *options]
        return lambda source, sink: [*run, url + source, "-o", url + sink, "--consumer-group", sink]

    def peer(self, python, name):
        code = f"import sys; from benchmarks.kafka_peers import {name}; {name}(*sys.argv[1:])"
        return lambda source, sink: [python, "-W", "ignore", "-c", code, self.address, source, sink, self.folder / sink]

    @contextlib.contextmanager
    def running(self, program, source):
        sink = self.topic()
        with subprocess.Popen(program(source, sink)) as process:
            try:
                yield sink, process
            finally:
                process.kill()

    def rates(self, program, source, count):
        """Messages for each second and each CPU second, from a fifth of the way in, which leaves out start-up."""
        marks = []
        with self.running(program, source) as (sink, process):
            for goal in (count // 5, count):
                while (written := self.size(sink)) < goal:
                    assert process.poll() is None, "the program ended early"
                    time.sleep(0.05)
                marks.append([written, time.perf_counter(), cpu_seconds(process)])
        messages, *seconds = np.subtract(marks[1], marks[0])
        return messages / np.array(seconds)

    def delays(self, program, series, seconds):
        """Milliseconds from sending a message to receiving its row. Its value says when it was sent."""
        # With no limit on requests in flight, a busy broker would queue them, and that queue would be measured.
        source, producer = self.topic(), Producer(self.config | {"linger.ms": 0, "max.in.flight": 1})
        consumer = Consumer(self.config | {"group.id": "-", "fetch.wait.max.ms": 50})
        with self.running(program, source) as (sink, process):
            consumer.assign([TopicPartition(sink, number, 0) for number in range(PARTITIONS)])
            start, sent, last, delays = time.perf_counter(), 0, None, []
            while last is None or len(delays) < last:
                assert process.poll() is None, "the program ended early"
                while sent < (now := time.perf_counter() - start) * 1000 and sent != last:
                    name = f"meter-{sent % series}"
                    producer.produce(source, json.dumps({"timestamp": time.time(), "series": name, "value": now}), name)
                    sent += 1
                producer.poll(0)
                if row := consumer.poll(0.001):
                    delays.append(time.perf_counter() - start - json.loads(row.value())["value"])
                    if last is None and (delays[-1] < 0.5 or now > 60):  # it has started, and caught up
                        last = sent + 1000 * (1 + seconds)
        consumer.close()
        return 1000 * np.array(delays[-1000 * seconds :])


def cpu_seconds(process):
    """NaN where there is no /proc."""
    with contextlib.suppress(OSError):
        user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    return np.nan


def throughput(bench, messages, series):
    fast, slow = bench.filled(series, messages), bench.filled(series, messages // 5)
    for client, source, count, target, peer, program in [
        ("confluent-kafka", fast, messages, 8, "Quix Streams", bench.peer(quix_python(), "quix")),
        ("kafka-python", slow, messages // 5, 0.8, "its bare loop", bench.peer(sys.executable, "bare")),
    ]:
        theirs = bench.rates(program, slow, messages // 5)
        for options in ((), ("--exactly-once",)):
            ours = bench.rates(bench.ours(client, *options), source, count)
            for unit, rate, peer_rate in zip(("messages/s", "messages/CPU s"), ours, theirs, strict=True):
                show(" ".join([client, *options]), rate, peer, peer_rate, unit, None if "CPU" in unit else target)


def latency(bench, seconds, series):
    for name, program in [
        ("confluent-kafka", bench.ours("confluent-kafka")),
        ("kafka-python", bench.ours("kafka-python")),
        ("Quix Streams", bench.peer(quix_python(), "quix")),
    ]:
        median, worst = np.percentile(bench.delays(program, series, seconds), [50, 99])
        state(f"{name}, delay at 1,000 messages/s", f"{median:.1f} ms", f"{worst:.1f} ms at the 99th percentile")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_500_000, help="the slower programs get a fifth of them")
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=5, help="for each measurement of delay")
    parser.add_argument("--broker", metavar="HOST:PORT", help="use this broker, and start none")
    arguments = parser.parse_args()
    with scratch() as folder, contextlib.ExitStack() as stack:
        bench = Bench(arguments.broker or stack.enter_context(Broker(folder)).address, folder)
        if arguments.messages:
            throughput(bench, arguments.messages, arguments.series)
        if arguments.seconds:
            latency(bench, arguments.seconds, arguments.series)


if __name__ == "__main__":
    main()
