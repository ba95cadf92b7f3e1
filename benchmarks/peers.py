"""What a user would write without streamguard."""

import os
from pathlib import Path

import orjson
import pandas as pd
from river import anomaly

WINDOW = 288  # a day of five-minute readings


def river_monitor(source):
    """JSON Lines in and out, with a rolling Gaussian score for each series."""
    scorers = {}
    with Path(source).open("rb") as lines, Path(os.devnull).open("wb") as out:
        for reading in map(orjson.loads, lines):
            name, value = reading["series"], reading["value"]
            if name not in scorers:
                scorers[name] = anomaly.GaussianScorer(window_size=WINDOW)
            reading["score"] = scorers[name].score_one(None, value)
            scorers[name].learn_one(None, value)
            out.write(orjson.dumps(reading) + b"\n")


def pandas_monitor(source):
    """CSV in and out, with a rolling median and MAD for each series."""
    table = pd.read_csv(source)

    def median(column):
        return table.groupby("series")[column].rolling(WINDOW, min_periods=1).median().droplevel(0)

    table["expected"] = median("value")
    table["score"] = (table["value"] - table["expected"]).abs()
    table["score"] /= median("score")
    table.to_csv(os.devnull, index=False)
