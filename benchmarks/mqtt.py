"""A backlog on a local Mosquitto, drained by `run --state` and by a paho loop that only parses each message."""

import argparse
import contextlib
import getpass
import itertools
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
from paho.mqtt import client as paho

from benchmarks.common import COMMAND, readings, scratch, show
from tools.broker import free_port


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def publish(port, lines):
    for start in range(0, len(lines), 20_000):  # it has only 65,535 packet ids
        words = "mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-q", "1", "-t", "plant/meters", "-l"
        subprocess.run(words, input="\n".join(lines[start : start + 20_000]), text=True, check=True)


def bare(port, lines):
    """With paho's defaults, of which MQTT 3.1.1 is its fastest, but for QoS 1 and a persistent session."""
    count = itertools.count(1)

    def receive(client, _, message):
        json.loads(message.payload)
        if next(count) == len(lines):
            client.disconnect()

    client = paho.Client(paho.CallbackAPIVersion.VERSION2, "bare", clean_session=False)
    client.on_message, client.on_subscribe = receive, lambda client, *_: client.disconnect()
    client.connect("127.0.0.1", port)
    client.subscribe("plant/#", 1)
    client.loop_forever()
    publish(port, lines)
    began, used = time.perf_counter(), time.process_time()
    client.reconnect()
    client.loop_forever()
    return len(lines) / (time.perf_counter() - began), len(lines) / (time.process_time() - used)


def ours(port, lines, folder):
    """From its connection to the last row, each on disk before its message is acknowledged."""
    rows = folder / "rows.jsonl"
    words = *COMMAND, "run", f"mqtt://127.0.0.1:{port}/plant/#", "--state", folder / "state", "-o", rows
    with running(*words, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"Subscribed" in line)
    publish(port, lines)
    with running(*words, stderr=subprocess.PIPE) as process, rows.open("rb") as file:
        next(line for line in process.stderr if b"Subscribed" in line)
        count, began, used = 0, time.perf_counter(), cpu_seconds(process)
        while count < len(lines):
            time.sleep(0.01)
            count += file.read().count(b"\n")
        return count / (time.perf_counter() - began), count / (cpu_seconds(process) - used)


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def broker():
    with scratch() as folder:
        port, settings = free_port(), folder / "mosquitto.conf"
        lines = f"user {getpass.getuser()}", f"listener {port} 127.0.0.1", "allow_anonymous true"
        settings.write_text("\n".join([*lines, "max_queued_messages 10000000", ""]))
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        with running(program, "-c", settings, stderr=subprocess.PIPE) as process:
            next(line for line in process.stderr if b" running" in line)
            yield port, folder


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mqtt", description=__doc__)
    parser.add_argument("--messages", type=int, default=500_000)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    lines = readings(options.series, options.messages).write_ndjson().splitlines()
    rates, peer_rates = [], []
    for _ in range(options.repeats):
        with broker() as (port, _):
            peer_rates.append(bare(port, lines))
        with broker() as (port, folder):
            rates.append(ours(port, lines, folder))
    rate, peer_rate = np.median(rates, axis=0), np.median(peer_rates, axis=0)
    show("MQTT to a file, with --state", rate[0], "a bare paho loop", peer_rate[0], "messages/s", target=0.8)
    show("The same, for each second of CPU", rate[1], "a bare paho loop", peer_rate[1], "messages/s")


if __name__ == "__main__":
    main()
