"""Draws the manual's pictures from the detector's own output on made-up sensors."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import streamguard

FOLDER = Path(__file__).parent.parent / "docs" / "images"
COUNT, AT = 3000, 2600
KINDS = ("additive", "innovational", "level_shift", "variance_change", "pattern", "stuck", "gap", "out_of_range")
INK, BAND, FLAG = "#1f2937", "#bfdbfe", "#dc2626"


def sensor(faults, seed):
    """A daily cycle read every ten minutes, with a fault of the given kind at each given reading."""
    steps, noise = np.arange(COUNT), np.random.default_rng(seed).normal(0, 0.4, COUNT)
    values = 20 + 4 * np.sin(2 * np.pi * steps / 144) + noise
    for at, kind in faults.items():
        since = steps[at:] - at
        match kind:
            case "additive":
                values[at] += 7
            case "innovational":
                values[at:] += 9 * 0.85**since
            case "level_shift":
                values[at:] -= 6
            case "variance_change":
                values[at:] += 3 * noise[at:]
            case "pattern":
                values[at : at + 120] -= 9 * np.hanning(120)
            case "stuck":
                values[at : at + 45] = values[at - 1]
            case "gap":
                values[at : at + 40] = np.nan
            case "out_of_range":
                values[at : at + 3] = 0
    return pd.Series(values, pd.date_range("2025-03-01", periods=COUNT, freq="10min"))


def draw(axes, values, first, last):
    monitor = streamguard.Monitor(error_code=[0])
    rows = monitor.update_many(values, finish=True).reset_index(drop=True)[first:last]
    axes.fill_between(rows.index, rows["lower"], rows["upper"], color=BAND, linewidth=0, label="band")
    axes.plot(rows["value"], color=INK, linewidth=0.8, label="readings")
    axes.plot(rows["value"][rows["outlier"]], ".", color=FLAG, markersize=5, label="outliers")
    top = rows[["value", "upper"]].max().max()
    last_label = -np.inf
    for event in {event.id: event for event in monitor.events()}.values():
        if first <= event.start_position < last:
            axes.axvspan(event.start_position - 0.5, event.end_position + 0.5, color=FLAG, alpha=0.08, linewidth=0)
            crowded, last_label = event.start_position - last_label < 40, event.start_position
            axes.text(event.start_position, top + 0.5 - 3.5 * crowded, event.kind, color=FLAG, fontsize=11)
    axes.set(xticks=[], xlim=(first, last), ylim=(None, top + 3))
    axes.locator_params(axis="y", integer=True, steps=[1, 5, 10])
    axes.spines[["top", "right"]].set_visible(False)


def main():
    figure, grid = plt.subplots(4, 2, figsize=(11, 8.5), layout="constrained")
    for seed, (kind, axes) in enumerate(zip(KINDS, grid.flat, strict=True)):
        draw(axes, sensor({AT: kind}, seed), AT - 80, AT + 140)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(FOLDER / "kinds.png", dpi=90)

    figure, axes = plt.subplots(figsize=(11, 2.8), layout="constrained")
    faults = {2250: "additive", 2400: "stuck", 2560: "innovational", 2720: "level_shift"}
    draw(axes, sensor(faults, 0), 2150, 2900)
    axes.legend(loc="lower left", ncols=3, frameon=False)
    figure.savefig(FOLDER / "overview.png", dpi=90)


if __name__ == "__main__":
    main()
