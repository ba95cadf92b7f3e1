import importlib
import json
import pkgutil
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from streamguard.core.vocabulary import KINDS
from streamguard.simulation import Plant


def test_a_seed_fixes_the_stream(cli):
    short = ["simulate", "--history", "2d"]
    assert cli(*short).out == cli(*short).out != cli(*short, "--seed", 1).out


def test_every_kind_is_planted_and_labelled(cli):
    assert cli("simulate", "-o", "pumps.parquet").status == 0
    table = pl.read_parquet("pumps.parquet")
    assert set(table["fault"]) == set(KINDS) - {"limit"}  # a limit is the user's to set
    assert table["label"].equals(table["fault"].is_not_null())
    assert not table["label"][: len(table) // 4].any()


@pytest.mark.parametrize("name", ["pumps.csv", "pumps.jsonl", "pumps.parquet"])
def test_the_monitor_reads_a_simulation_as_it_was_written(cli, name):
    options = ["--sensors", 7, "--history", "4d"]
    cli("simulate", *options, "-o", name)
    written, judged = cli("simulate", *options).rows, cli("replay", name).rows
    assert any(row["label"] for row in written)
    assert [list(row.values())[:3] for row in judged] == [list(row.values())[:3] for row in written]


def test_lasting_faults_do_not_add_up_in_an_endless_run():
    table = pl.concat(table for table, _ in Plant(3, 0, 10**9, 0, 0).rounds(288 * 90))
    assert table.filter(pl.col("series").str.contains("pressure"))["value"].is_between(3.5, 5).all()
    assert table.filter(pl.col("series").str.contains("vibration"))["value"].is_between(0.3, 4).all()


def test_a_live_simulation_goes_on_at_the_pace_of_the_clock(spawn):
    process = spawn("simulate", "--live", "--sensors", "1", "--interval", "50ms", "--history", "0")
    for _ in range(8):
        assert datetime.fromisoformat(json.loads(process.stdout.readline())["timestamp"]).timestamp() <= time.time()
    process.terminate()
    assert process.wait(60) == 0


def test_the_demo_finds_what_it_planted_and_writes_a_report(cli):
    done = cli("demo", "--report", "report")
    assert done.status == 0
    table = {
        words[3]: words[4] for line in done.out.splitlines() if line.startswith("2025") and (words := line.split())
    }
    assert set(table) == set(KINDS[1:]) - {"limit"}
    assert [table[kind] for kind in ("additive", "gap", "out_of_range")] == ["additive", "gap", "out_of_range"]
    assert Path("report/report.html").stat().st_size


def test_compile_reaches_every_kernel():
    assert subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=True).stdout == ""


if __name__ == "__main__":  # in a process that no other test has warmed
    import streamguard
    from streamguard.cli import main

    assert main(["compile"]) == 0
    kernels = {
        value
        for module in pkgutil.walk_packages(streamguard.__path__, "streamguard.")
        if "@kernel" in Path(module.module_finder.find_spec(module.name).origin).read_text()
        for value in vars(importlib.import_module(module.name)).values()
        if getattr(value, "targetoptions", {}).get("nogil")
    }
    assert kernels
    inner = {name for kernel in kernels for name in kernel.py_func.__code__.co_names}  # part of their callers' code
    for kernel in kernels:
        if not kernel.signatures and kernel.__name__ not in inner:
            print(kernel.__module__, kernel.__name__)
