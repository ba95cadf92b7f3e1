"""Reports: one long series, a fleet, and what keeping a recent history costs the stream."""

import argparse
import time

import pandas as pd
from statsmodels.tsa.seasonal import STL

from benchmarks.common import command, readings, scratch, seconds, show, state
from streamguard.core.records import TIME
from streamguard.core.settings import Settings
from streamguard.monitoring.evaluation.recent import Recent
from streamguard.pipeline.engine import Engine


def evaluate(folder, series, points, target):
    readings(series, series * points).write_csv(folder / "readings.csv")
    cost = command("evaluate", folder / "readings.csv", "-o", folder / "report")
    page, figures = ((folder / "report" / name).stat().st_size / 1e6 for name in ("report.html", "report.json"))
    sizes = f"{page:.1f} MB of HTML, {figures:.1f} MB of JSON, {cost.peak_bytes / 1e9:.1f} GB of memory"
    state(f"evaluate, {series:,} series of {points:,} points", f"{cost.seconds:.1f} s", f"{sizes}; {target}")
    return series * points / cost.seconds


def stl_alone(points=3000):
    """The rate of one step of a report as a notebook would take it, with statsmodels' defaults."""
    values = pd.Series(readings(1, points)["value"].to_numpy())
    return points / seconds(lambda: STL(values, period=288, robust=True).fit())


def keeping_history(batch, batches):
    table = readings(100, batch * batches)
    table = table.with_columns((table["timestamp"] * 10**9).cast(TIME))
    engine, recent = Engine(Settings()), Recent(Settings().report_history)
    engine.process(table.clear())
    judging = keeping = 0.0
    for part in table.iter_slices(batch):
        began = time.perf_counter()
        output = engine.process(part)
        judged = time.perf_counter()
        recent.add(output)
        judging, keeping = judging + judged - began, keeping + time.perf_counter() - judged
    show(
        f"judging and keeping history, batches of {batch:,}",
        len(table) / (judging + keeping),
        "judging alone",
        len(table) / judging,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=100_000, help="in the long series")
    parser.add_argument("--series", type=int, default=1000, help="in the fleet, each of 10,000 points")
    size = parser.parse_args()
    peer = "plain STL alone", stl_alone()
    with scratch() as folder:
        show("evaluate, one series", evaluate(folder, 1, size.points, "the target for 100,000 is 30 s"), *peer)
        show(
            "evaluate, a fleet", evaluate(folder, size.series, 10_000, "the target for 1,000 is 120 s and 10 MB"), *peer
        )
    keeping_history(1, 3000)
    keeping_history(20_000, 100)


if __name__ == "__main__":
    main()
