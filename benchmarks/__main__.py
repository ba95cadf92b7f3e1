"""Runs every topic, or those named, each in a process of its own, and ends with one table of all the figures."""

import argparse
import json
import os
import subprocess
import sys
import time

from benchmarks.common import RECORD, command, scratch

# Each topic, with the sizes at which all of them together take about 20 minutes on two cores.
TOPICS = {
    "throughput": "--rows 2800000",
    "latency": "--lines 1000",
    "python": "--rows 1000000",
    "forecasts": "",
    "archive": "",
    "formats": "--rows 300000",
    "methods": "--rows 400000",
    "treatments": "--rows 500000",
    "groups": "--rows 1000000",
    "snapshots": "",
    "metrics": "--rows 1000000",
    "live": "--rows 3000000 --repeats 2",
    "reports": "--series 100",
    "kafka": "--messages 750000 --seconds 3",
    "mqtt": "--messages 200000 --repeats 1",
    "avro": "--messages 750000",
    "memory": "",
    "scaling": "--rows 2000000",
    "soak": "--seconds 60",
}


def print_table(figures):
    lines = [["Topic", "What", "Figure", "Ratio", "Beside"], *figures]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for cells in lines:
        print("|", " | ".join(map(str.ljust, cells, widths)), "|")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    parser.add_argument("--full", action="store_true", help="use each topic's own, larger sizes")
    parser.add_argument("--nab", metavar="DIR", help="end with the topic `quality`, on this clone of NAB")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"no such topic: {', '.join(unknown)}")
    calls = {topic: [] if options.full else TOPICS[topic].split() for topic in options.topics or TOPICS}
    calls |= {"quality": [options.nab]} if options.nab else {}
    command("compile")
    figures, failed = [], []
    with scratch() as folder:
        for topic, words in calls.items():
            print(f"\n== {topic}", flush=True)
            record, began = folder / topic, time.monotonic()
            record.touch()
            call = [sys.executable, "-m", f"benchmarks.{topic}", *words]
            if subprocess.run(call, env=os.environ | {RECORD: str(record)}).returncode:
                failed.append(topic)
            print(f"== {topic} took {time.monotonic() - began:.0f} s", flush=True)
            figures += [[topic, *json.loads(line)] for line in record.read_text().splitlines()]
    print_table(figures)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
