"""`run` through a pipe beside a river loop, `replay` beside a pandas script, and each kind of output.

Start-up is left out on both sides: `benchmarks.latency` has it.
"""

import argparse
import contextlib

from benchmarks.common import command, readings, scratch, seconds, show
from benchmarks.peers import pandas_monitor, river_monitor

LIVE = {
    "metrics": ["--metrics", "0"],
    "a growing Parquet file": ["-o", "live.parquet"],
}
OUTPUTS = {
    "JSON Lines": ["-o", "out.jsonl"],
    "Parquet": ["-o", "out.parquet"],
    "CSV, with events": ["-o", "out.csv", "--events", "events.jsonl"],
    "CSV, flagged rows": ["-o", "out.csv", "--emit", "flagged"],
    "CSV, cleaned": ["-o", "out.csv", "--emit", "clean", "--treat", "impute"],
    "CSV, own table": ["-o", "out.csv", "--emit", "table"],
}


def rate(rows, *words, piped=None):
    """Rows a second, once the time that the same call takes over ten rows is taken off."""

    def timed(size):
        sized = [str(word).replace("SIZE", size) for word in words]
        return command(*sized, piped=piped and piped.replace("SIZE", size), stdout="stdout").seconds

    start_up = min(timed("tiny") for _ in range(2))
    return rows / (timed("whole") - start_up)


def compare(series, rows):
    table = readings(series, rows)
    for size, count in (("tiny", 10), ("whole", rows)):
        table[:count].write_csv(f"{size}.csv")
        table[:count].write_ndjson(f"{size}.jsonl")
    river = rows / seconds(lambda: river_monitor("whole.jsonl"))
    show(f"run, {series:,} series", rate(rows, "run", piped="SIZE.jsonl"), "river", river, target=7)
    pandas = rows / seconds(lambda: pandas_monitor("whole.csv"))
    show(f"replay, {series:,} series", rate(rows, "replay", "SIZE.csv", "-o", "out.csv"), "pandas", pandas, target=12)
    return river, pandas


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--series", type=int, nargs="+", default=[1, 7, 80_000, 1000], help="outputs use the last")
    options = parser.parse_args()
    with scratch() as folder, contextlib.chdir(folder):
        for series in options.series:
            river, pandas = compare(series, options.rows)
        for name, words in LIVE.items():
            show(f"run with {name}", rate(options.rows, "run", *words, piped="SIZE.jsonl"), "river", river)
        for name, words in OUTPUTS.items():
            show(f"replay to {name}", rate(options.rows, "replay", "SIZE.csv", *words), "pandas", pandas)


if __name__ == "__main__":
    main()
