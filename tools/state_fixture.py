"""Saves the small snapshots that every later release must open. Run `python -m tools.state_fixture` to release."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import streamguard
from streamguard import cli

FOLDER = Path(__file__).parents[1] / "tests" / "state" / "released" / streamguard.__version__
LEARNED = 1200  # how many of the readings a snapshot has seen
# Between them, these have every bank that is saved. Never change one: add another.
OPTIONS = {
    "auto": ["--treat=linear", "--group=*", "--intervene"],
    "mad": ["--method=mad", "--season=24", "--treat=mean"],
    "seasonal-naive": ["--method=seasonal-naive"],
    "river-detector": ["--method=river:StandardAbsoluteDeviation", "--window=100"],
    "river-forecaster": ["--method=river:HoltWinters(alpha=0.9)", "--window=100"],
}


def readings():
    """Two hourly series. The last reading learned is missing, and a later one is a spike. Never change this."""
    place = np.arange(LEARNED + 100)
    values = 50 + 3 * np.sin(place // 2 * np.pi / 12) + (place**2 * 0.6180339887 % 1 - 0.5)
    values[LEARNED - 1], values[-10] = np.nan, 100
    columns = {"timestamp": 1_700_000_000 + 3600 * (place // 2), "series": ["a", "b"] * (len(place) // 2)}
    return pl.DataFrame(columns | {"value": values.round(3)})


def replay(table, state, *words):
    """The rows that the command makes of a table, with this state."""
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(f"{folder}/in.csv")
        if status := cli.main(["replay", f"{folder}/in.csv", f"--state={state}", f"-o{folder}/rows.parquet", *words]):
            raise SystemExit(status)
        return pl.read_parquet(f"{folder}/rows.parquet")


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, words in OPTIONS.items():
        replay(readings().head(LEARNED), FOLDER / name, *words)


if __name__ == "__main__":
    main()
