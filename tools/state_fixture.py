"""Saves the small snapshots that every later release must open. Run `python -m tools.state_fixture` to release."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl

import streamguard

FOLDER = Path(__file__).parents[1] / "tests" / "state" / "released" / streamguard.__version__
LEARNED = 1200  # how many of the readings a snapshot has seen
MONITORS = {
    "auto": {"treat": "linear", "group": "*", "intervene": True},
    "mad": {"method": "mad", "season": 24, "treat": "mean"},
    "seasonal-naive": {"method": "seasonal-naive"},
    "river": {"method": "river:HoltWinters(alpha=0.9)", "window": 100},
}


def readings():
    """Two hourly series. The last reading learned is missing, and a later one is a spike. Never change this."""
    place = np.arange(LEARNED + 100)
    values = 50 + 3 * np.sin(place // 2 * np.pi / 12) + (place**2 * 0.6180339887 % 1 - 0.5)
    values[LEARNED - 1], values[-10] = np.nan, 100
    columns = {"timestamp": 1_700_000_000 + 3600 * (place // 2), "series": ["a", "b"] * (len(place) // 2)}
    return pl.DataFrame(columns | {"value": values})


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, keywords in MONITORS.items():
        monitor = streamguard.Monitor(**keywords)
        monitor.update_many(readings().head(LEARNED))
        monitor.save(FOLDER / name)


if __name__ == "__main__":
    main()
