"""What the topics share: an input, a way to time, and a way to print."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

COMMAND = [sys.executable, "-m", "streamguard"]
RECORD = "BENCHMARK_RECORD"  # the environment variable that names the file in which figures are collected


def readings(series, rows, first=0, seed=0):
    """Interleaved meters, read every five minutes, with a daily cycle and a rare spike. Times are epoch seconds."""
    random = np.random.default_rng([seed, first])
    step, meter = np.divmod(np.arange(first, first + rows), series)
    value = 50 + meter % 7 + 10 * np.cos(2 * np.pi * step / 288 + meter) + random.normal(size=rows)
    value[random.integers(rows, size=rows // 1000)] += 15
    table = pl.DataFrame({"timestamp": 1_600_000_200 + 300 * step, "series": meter, "value": value.round(2)})
    return table.with_columns(series="meter-" + pl.col("series").cast(pl.String))


def seconds(work, repeats=1):
    """The least time that `work()` takes."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def command(*words, piped=None, stdout=os.devnull):
    """Run streamguard to its end, with the file `piped` coming through a pipe."""
    with contextlib.ExitStack() as stack:
        stdin = subprocess.DEVNULL
        if piped:
            stdin = stack.enter_context(subprocess.Popen(["cat", piped], stdout=subprocess.PIPE)).stdout
        out, said = stack.enter_context(Path(stdout).open("wb")), stack.enter_context(tempfile.TemporaryFile())
        began = time.perf_counter()
        process = subprocess.Popen([*COMMAND, *map(str, words)], stdin=stdin, stdout=out, stderr=said)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            said.seek(0)
            raise SystemExit(said.read().decode())
        return Cost(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="streamguard-benchmark-") as name:
        yield Path(name)


def show(what, rate, peer=None, peer_rate=None, unit="rows/s", target=None):
    """A rate, and its ratio to a peer's."""
    beside = f"{peer} ({peer_rate:,.0f})" + (f"; target {target} x" if target else "") if peer else ""
    state(what, f"{rate:,.0f} {unit}", beside, f"{rate / peer_rate:.2f} x" if peer else "")


def state(what, figure, beside="", ratio=""):
    print(f"{what:56} {figure:>24} {ratio:>9} {beside}".rstrip(), flush=True)
    if RECORD in os.environ:
        with Path(os.environ[RECORD]).open("a") as file:
            print(json.dumps([what, figure, ratio, beside]), file=file)
