"""Saving and loading series that have learned a week, beside a plain write of as many bytes. There is no target."""

import argparse
import os

import streamguard
from benchmarks.common import readings, scratch, seconds, show
from streamguard.core.settings import Settings
from streamguard.pipeline import state
from streamguard.pipeline.engine import Engine

TAUGHT, WEEK = 100, 2016


def engine_of(series):
    """Teaching each series by itself would take minutes, so a few are taught and copied."""
    teacher, engine = streamguard.Monitor(), Engine(Settings())
    teacher.update_many(readings(min(series, TAUGHT), min(series, TAUGHT) * WEEK))
    with scratch() as folder:
        teacher.save(folder)
        with state.StateFolder(folder) as opened:
            opened.restore(engine)
    learned = engine.export()
    for first in range(TAUGHT, series, TAUGHT):
        learned.names = [f"meter-{first + number}" for number in range(TAUGHT)]
        engine.restore(learned)
    return engine


def write_plainly(path, size):
    block = os.urandom(min(size, 1 << 22))
    with path.open("wb") as file:
        for start in range(0, size, len(block)):
            file.write(block[: size - start])
        file.flush()
        os.fsync(file.fileno())


def time_snapshot(series):
    engine = engine_of(series)
    with scratch() as path, state.StateFolder(path) as folder:
        save, size = seconds(lambda: folder.save(engine, {})), folder.file.stat().st_size
        engine.forget(list(engine.series.slots))
        load = seconds(lambda: folder.restore(engine))
        folder.file.unlink()
        plain = seconds(lambda: write_plainly(path / "plain", size))
    for verb, spent in (("save", save), ("load", load)):
        show(
            f"{verb} {series:,} series, {size / 1e6:,.2f} MB",
            series / spent,
            "a plain write",
            series / plain,
            "series/s",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100_000)
    for count in (1, 1000, parser.parse_args().series):
        time_snapshot(count)
