"""Series with what is known of each reading, and how to read and vary them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

HEALTHY, DUE, EITHER = range(3)  # an alert at this reading is false, is wanted, or is neither


class Series(NamedTuple):
    name: str
    seconds: np.ndarray
    values: np.ndarray
    truth: np.ndarray

    @property
    def cadence(self) -> float:
        return float(np.median(np.diff(self.seconds)))


def read(path: Path) -> list[Series]:
    """A CSV file with the columns series, seconds, value and label. A label above 0 marks an incident."""
    table = pl.read_csv(path, schema_overrides={"series": pl.String, "value": pl.Float64})
    return [
        Series(name, part["seconds"].to_numpy(), part["value"].to_numpy(), np.where(part["label"] > 0, DUE, HEALTHY))
        for (name,), part in table.group_by("series", maintain_order=True)
    ]


def as_judged(series: Series, grace: int) -> Series:
    """An alert may come `grace` readings after its incident. The first 15%, up to 750 readings, are for learning."""
    due = np.convolve(series.truth == DUE, np.ones(grace + 1))[: len(series.truth)] > 0
    truth, learning = np.where(due, DUE, series.truth), min(int(0.15 * len(due)), 750)
    truth[: max([learning, *(stop for start, stop in runs(due) if start < learning)])] = EITHER
    return series._replace(truth=truth)


def varied(series: Series, random: np.random.Generator) -> Series:
    """The same incidents in another light: from a later start, at another hour, and maybe slower or upside down."""
    count = len(series.values)
    start, stride = int(random.uniform(0.03, 0.4) * count), random.choice([1, 1, 2]) if count > 3000 else 1
    part = slice(start, start + (count - start) // stride * stride)
    values, truth = series.values[part].reshape(-1, stride).mean(1), series.truth[part].reshape(-1, stride).max(1)
    if random.random() < 0.3:
        values = 2 * np.nanmedian(values) - values
    return Series(series.name, series.seconds[part][::stride] + 1800 * random.integers(48), values, truth)


def at_holes(series: Series) -> np.ndarray:
    """True on missing readings, and on the first after a hole. Labellers seldom mark these."""
    missing = np.isnan(series.values)
    return missing | np.r_[False, missing[:-1] | (np.diff(series.seconds) > 3 * series.cadence)]


def runs(mask: np.ndarray) -> np.ndarray:
    """The start and the stop of each stretch in which the mask is true."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
