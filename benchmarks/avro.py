"""Avro from topic to topic on a local broker, beside a loop of confluent-kafka, fastavro and river."""

import argparse
import contextlib
import functools
import io
import json
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import polars as pl
from confluent_kafka import Producer

from benchmarks.common import readings, scratch, show
from benchmarks.kafka import Bench
from benchmarks.kafka_peers import AVRO
from tools.broker import Broker


@contextlib.contextmanager
def registry(folder):
    """A reader asks only for a schema by its id, so a file will do."""
    (folder / "schemas/ids").mkdir(parents=True)
    (folder / "schemas/ids/1").write_text(json.dumps({"schema": json.dumps(AVRO)}))
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def filled(bench, series, count):
    topic, producer, schema = bench.topic(), Producer(bench.config), fastavro.parse_schema(AVRO)
    for part in readings(series, count).with_columns(pl.col("timestamp") * 1000).iter_slices(50_000):
        for reading in part.iter_rows(named=True):
            fastavro.schemaless_writer(message := io.BytesIO(), schema, reading)
            producer.produce(topic, b"\0\0\0\0\1" + message.getvalue(), reading["series"])
        producer.flush()
    return topic


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--broker", metavar="HOST:PORT", help="use this broker, and start none")
    arguments = parser.parse_args()
    with scratch() as folder, registry(folder) as url, contextlib.ExitStack() as stack:
        bench = Bench(arguments.broker or stack.enter_context(Broker(folder)).address, folder)
        source = filled(bench, arguments.series, arguments.messages)
        programs = bench.ours("confluent-kafka", "--schema-registry", url), bench.peer(sys.executable, "avro_and_river")
        ours, theirs = (bench.rates(program, source, arguments.messages) for program in programs)
    for unit, rate, peer_rate in zip(("messages/s", "messages/CPU s"), ours, theirs, strict=True):
        show("Avro, topic to topic", rate, "fastavro and river", peer_rate, unit, None if "CPU" in unit else 2)


if __name__ == "__main__":
    main()
