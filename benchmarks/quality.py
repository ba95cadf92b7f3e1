"""The score of critical alerts on the Numenta Anomaly Benchmark, with default settings, by its standard profile.

The data and the labels are Numenta's. Fetch them first: git clone https://github.com/numenta/NAB
"""

import argparse
import json
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

import streamguard
from benchmarks.common import state
from streamguard.monitoring.evaluation.scores import Tally, nab

WINDOWS = "labels/combined_windows.json"  # for each file under data/, the first and last time of each window


def tally(path, windows):
    table = pl.read_csv(path, schema={"timestamp": pl.Datetime(), "value": pl.Float64()})
    alerts = streamguard.detect(table)["alert"].eq_missing("critical").arg_true().cast(pl.Int64).to_numpy()
    # Some files repeat a time or step back, so an edge is the first row that has its time.
    times = table["timestamp"].to_list()
    edges = np.array([times.index(datetime.fromisoformat(edge)) for window in windows for edge in window], int)
    total, scored = nab(edges[::2], edges[1::2] + 1, alerts, len(table))
    return Tally(nab_total=total, nab_windows=scored)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path, help=f"the folder that holds data/ and {WINDOWS}")
    clone = parser.parse_args().clone
    if not (clone / WINDOWS).is_file():
        parser.error(f"there is no {clone / WINDOWS}")
    parts = defaultdict(list)
    for name, windows in json.loads((clone / WINDOWS).read_text()).items():
        parts[name.partition("/")[0]].append(tally(clone / "data" / name, windows))
    parts["all"] = [each for part in parts.values() for each in part]
    for part, tallies in parts.items():
        whole = sum(tallies, Tally())
        if whole.nab_windows:  # false alerts in the other parts count in the whole
            what = f"NAB, {part}: {len(tallies)} files, {whole.nab_windows} windows"
            state(what, f"{whole.figures()['nab_score']:.1f}", "0 for silence, 100 at best")


if __name__ == "__main__":
    main()
