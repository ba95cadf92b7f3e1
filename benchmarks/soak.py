"""One live run with churning series, metrics, snapshots and reports. What it holds should level off. Linux only."""

import argparse
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import polars as pl

from benchmarks.common import COMMAND, readings, scratch, state

STEADY, PIECE = 100, 20_000


def churning(first):
    """Steady series, and as every fourth reading a name that never comes again, so that every cache soon fills."""
    number = pl.int_range(pl.len()) + first
    one_off = pl.when(number % 4 == 0).then("visitor-" + number.cast(pl.String)).otherwise("series")
    return readings(STEADY, PIECE, first).with_columns(series=one_off).write_ndjson().encode()


def held(pid):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    children = sum(len(path.read_text().split()) for path in Path(f"/proc/{pid}/task").glob("*/children"))
    files = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    memory, threads = int(status["VmRSS"].split()[0]) / 1000, int(status["Threads"])
    return f"{memory:,.0f} MB", f"{files} files, {threads} threads, {children} children"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=90)
    period = parser.parse_args().seconds / 10
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with scratch() as folder:
        words = f"run -q --max-series 20000 --treat impute --metrics {port} --state-every 5s --report-every 15s".split()
        words += ["--state", folder / "state", "--reports", folder / "reports", "--events", "/dev/null"]
        with subprocess.Popen([*COMMAND, *words], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            rows = 0
            for _ in range(10):
                until = time.monotonic() + period
                while time.monotonic() < until:
                    process.stdin.write(churning(rows))
                    rows += PIECE
                on_disk = int(subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()[0])
                memory, handles = held(process.pid)
                state(f"after {rows:,} rows", memory, f"{handles}, {on_disk / 1000:,.0f} MB on disk")
                with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
                    page.read()
        raise SystemExit(process.returncode)


if __name__ == "__main__":
    main()
