import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from streamguard.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Calls the command in this process, in an empty folder. `stdin` names a file."""
    monkeypatch.chdir(tmp_path)

    def call(*words, stdin=os.devnull):
        earlier = os.dup(0)
        with Path(stdin).open("rb") as file:
            os.dup2(file.fileno(), 0)
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        finally:
            os.dup2(earlier, 0)
            os.close(earlier)
        return Result(status, *capfd.readouterr())

    return call


@pytest.fixture
def spawn(tmp_path):
    """Starts the command as a process of its own, with pipes unless told otherwise."""
    processes = []

    def start(*words, **options):
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
        processes.append(subprocess.Popen([sys.executable, "-m", "streamguard", *words], cwd=tmp_path, **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def readings(tmp_path):
    """Two calm series of 600 points, in in.csv and in.jsonl. Series a is 100 too high at its point 500."""
    values = np.random.default_rng(1).normal(20, 1, 1200).round(3)
    values[1000] += 100
    seconds = 1_700_000_040 + 60 * (np.arange(1200) // 2)
    table = pl.DataFrame({"timestamp": seconds, "series": ["a", "b"] * 600, "value": values})
    table.write_csv(tmp_path / "in.csv")
    table.write_ndjson(tmp_path / "in.jsonl")
    return table
