"""Each treatment through `replay`, beside the same replay without one, and the treatment alone beside pandas."""

import argparse

import numpy as np
import pandas as pd

from benchmarks.common import command, readings, scratch, seconds, show
from streamguard import treatment
from streamguard.core.events import EVENT
from streamguard.core.records import ROW
from streamguard.core.series import SeriesTable
from streamguard.core.settings import Settings
from streamguard.pipeline.engine import Engine

# The options of each variant, and the same operation in pandas on a table of judged rows.
VARIANTS = {
    "impute": ({"treat": "impute"}, lambda f: kept(f).fillna(f["expected"])),
    "cap": ({"treat": "cap"}, lambda f: f["value"].clip(f["lower"], f["upper"])),
    "cap to quantiles": (
        {"treat": "cap", "cap_quantiles": (0.01, 0.99)},
        lambda f: f["value"].clip(*(f["value"].rolling(500, 20).quantile(q).shift() for q in (0.01, 0.99))),
    ),
    "trim": ({"treat": "trim"}, lambda f: kept(f).dropna()),
    "ffill": ({"treat": "ffill"}, lambda f: kept(f).ffill(limit=5)),
    "bfill": ({"treat": "bfill"}, lambda f: kept(f).bfill(limit=5)),
    "mean": ({"treat": "mean"}, lambda f: kept(f).fillna(kept(f).rolling(10, 1).mean().shift())),
    "linear": ({"treat": "linear"}, lambda f: kept(f).interpolate(limit=5)),
}


def kept(frame):
    return frame["value"].mask(frame["score"] > 1)


def through_replay(series, rows):
    with scratch() as folder:
        readings(series, rows).write_csv(folder / "in.csv")

        def rate(*options):
            return rows / command("replay", folder / "in.csv", "-o", folder / "out.csv", *options).seconds

        plain = max(rate(), rate())
        for options in ("impute", "mean", "linear", "cap --cap-quantiles 0.01,0.99", "impute --hindsight"):
            show(f"{series:,} series, {options}", rate("--treat", *options.split()), "no treatment", plain)


def in_batches(judged, settings):
    """As the engine calls the stages."""
    series = SeriesTable(1)
    stages, no_events = treatment.stages(settings, series), np.empty(0, EVENT)
    series.slot("a")
    for first in range(0, len(judged), 20_000):
        rows = judged[first : first + 20_000]
        rows["treated"] = False
        for stage in stages:
            rows = stage.push(rows, no_events)[0]


def alone(rows):
    table, engine, judged = readings(1, rows), Engine(Settings()), np.zeros(rows, ROW)
    judged["slot"], judged["time"], judged["value"] = (
        engine.series.slot("a"),
        table["timestamp"] * 10**9,
        table["value"],
    )
    judged = engine.judge(judged)[0]
    frame = pd.DataFrame(judged)
    for name, (options, peer) in VARIANTS.items():
        own = seconds(lambda options=options: in_batches(judged, Settings(**options)), 3)
        show(f"{name} alone", rows / own, "pandas", rows / seconds(lambda peer=peer: peer(frame), 3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    alone(rows)
    for series in (1, 1000, 100_000):
        through_replay(series, rows)
