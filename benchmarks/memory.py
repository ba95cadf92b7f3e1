"""The command's peak memory: with 100,000 series, and under a flood of one-off names."""

import argparse
import os

import polars as pl

from benchmarks.common import command, readings, scratch, state

PIECE = 250_000  # a child's peak memory starts from its parent's, so this process stays small
STEADY, CAP = 100, 20_000


def write(path, pieces):
    with path.open("wb") as file:
        for number, piece in enumerate(pieces):
            piece.write_csv(file, include_header=not number)
    return path


def peak(path, *words):
    return command("replay", path, "-o", os.devnull, "--output-format", "csv", *words).peak_bytes / 1e9


def many_series(folder, series):
    for name, first in (("a fresh run that saves", 0), ("a run that resumes and saves", 25 * series)):
        pieces = (readings(series, PIECE, start) for start in range(first, first + 25 * series, PIECE))
        used = peak(write(folder / "in.csv", pieces), "--state", folder / "state")
        state(f"{series:,} series, {name}", f"{used:.2f} GB", "target 40 KB a series")


def flood(first):
    """Steady series, and between any two of their readings a name that never comes again."""
    number = pl.int_range(pl.len()) + first
    steady = readings(STEADY, PIECE // 2, first).with_columns(order=number)
    one_offs = steady.with_columns(series="visitor-" + number.cast(pl.String))
    return pl.concat([steady, one_offs]).sort("order", maintain_order=True).drop("order")


def one_off_names(folder):
    few, many = (peak(write(folder / "in.csv", [flood(0).head(2 * names)])) for names in (25_000, 125_000))
    state("A series in its warm-up, with its name", f"{(many - few) * 1e6 / 100_000:.1f} KB", "target 5 KB")
    for names in (250_000, 1_000_000):
        used = peak(write(folder / "in.csv", map(flood, range(0, names, PIECE // 2))), "--max-series", CAP)
        state(f"{names:,} one-off names, --max-series {CAP}", f"{used:.2f} GB", "target: it levels off")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100_000)
    with scratch() as scratch_folder:
        many_series(scratch_folder, parser.parse_args().series)
        one_off_names(scratch_folder)
