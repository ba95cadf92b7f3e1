"""What an open live page and --notify cost `run`, and how quickly the page's requests are answered in a large fleet.

The page's part is played by a client that makes its requests, those of the overview and of a plot, at its pace.
Start-up is left out: the clock runs from the first reading until the last is judged.
"""

import argparse
import contextlib
import json
import re
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

from benchmarks.common import COMMAND, readings, scratch, seconds, show, state
from streamguard.core.tags import series_id
from tests.monitoring.rig import Webhook

PATHS = {
    "status": "status",
    "open alerts": "events?show=attention&limit=20",
    "past alerts": "events?show=ended&limit=5",
    "entries": "entries?show=standing",
    "a plot": f"series/{series_id('meter-0')}?plot",
}


def get(url, path):
    with urllib.request.urlopen(f"{url}api/{path}", timeout=60) as answer:
        return json.load(answer)


@contextlib.contextmanager
def monitor(*options):
    """Yields the process once it has answered a first reading, and the address of its page."""
    with Path("log").open("w") as log, Path("rows").open("wb") as rows:
        process = subprocess.Popen([*COMMAND, "run", *options], stdin=subprocess.PIPE, stdout=rows, stderr=log)
    with process:
        process.stdin.write(b'{"timestamp": 1600000000, "series": "meter-0", "value": 60}\n')
        process.stdin.flush()
        while not Path("rows").stat().st_size:
            time.sleep(0.05)
        yield process, (re.search(r"http://\S+", Path("log").read_text()) or [None])[0]


def flood(process, file):
    """Returns once the last reading is judged."""
    subprocess.run(["cat", file], stdout=process.stdin)
    process.stdin.write(b'{"timestamp": 1600000000, "series": "the-end", "value": 0}\n')
    process.stdin.flush()
    with Path("rows").open("rb") as rows:
        while rows.seek(max(rows.seek(0, 2) - 1000, 0)) < 0 or b"the-end" not in rows.read():
            time.sleep(0.005)


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / 100


def cost(*options):
    """Seconds on the wall, and of the processor."""
    with monitor(*options) as (process, url):
        done = threading.Event()

        def look():
            while url and [get(url, path) for path in PATHS.values()] and not done.wait(2):
                pass

        if url:
            get(url, PATHS["a plot"])
        (page := threading.Thread(target=look)).start()
        before, wall = cpu_seconds(process), seconds(lambda: flood(process, "flood.jsonl"))
        used = cpu_seconds(process) - before
        done.set(), page.join()
    return wall, used


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=6_000_000)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--fleet", type=int, default=100_000, help="series, for the times of requests")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with scratch() as folder, contextlib.chdir(folder), Webhook() as hook:
        readings(options.series, options.rows).write_ndjson("flood.jsonl")
        watched = "--web", "0", "--notify", f"http://{hook.address}/"
        runs = [(*cost(), *cost(*watched)) for _ in range(options.repeats)]
        bare, bare_cpu, wall, cpu = (options.rows / min(column) for column in zip(*runs, strict=True))
        show("run with an open page and --notify", wall, "without", bare, target=0.9)
        show("the same, by processor time", cpu, "without", bare_cpu, target=0.9)
        if not options.fleet:
            return
        readings(options.fleet, 3 * options.fleet).write_ndjson("fleet.jsonl")
        with monitor("--web", "0") as (process, url):
            flood(process, "fleet.jsonl")
            paths = {"the first search": "series?q=meter+77", "a later search": "series?q=meter+78"} | PATHS
            for name, path in paths.items():
                taken = seconds(lambda path=path: get(url, path))
                state(f"page, {options.fleet:,} series: {name}", f"{1000 * taken:.0f} ms")


if __name__ == "__main__":
    main()
