"""What is kept of a series for forecasts: its last readings, and the mean of each hour of the last four weeks."""

import numpy as np

from streamguard.core.compiled import Record, kernel, step
from streamguard.core.vocabulary import (
    DUPLICATE,
    LATE,
    MARK_FAULTY,
    MISSING,
    NO_TIME,
    OK,
    OUT_OF_RANGE,
    STUCK,
    WARMUP,
)

RECENT, HOURS = 290, 4 * 168
FEWEST = 8  # readings, or hours, from which anything is forecast
HOUR = 3600.0
EARLY = 30.0  # seconds; a reading that comes this much before its hour still belongs to it
_STRAYS = 3  # so many times in a row that leap or run back are believed

MEMORY = np.dtype(
    [
        ("count", "i8"),
        ("time", "i8"),  # of the last row, be it kept or not
        ("position", "i8"),
        ("strays", "i8"),
        ("seconds", "f8"),  # of the last reading that was kept. Without times, readings are taken to be an hour apart.
        ("value", "f8"),
        ("base", "f8"),  # values are kept as differences from this, which fit single precision
        ("hour", "i8"),  # how many have passed
        ("in_hour", "f8"),  # the readings in the present one
        ("mean", "f8"),
        ("squares", "f8"),
        ("values", "f4", RECENT),
        ("strides", "f4", RECENT),  # seconds since the reading before
        ("means", "f4", HOURS),
        ("scatter", "f4", 24),  # the standard deviation within an hour, by `hour` of the day
    ],
    align=True,
)
LIMITS = {"count": 2**62, "hour": 2**62}
OPTIONS = np.dtype([("counter", "?"), ("turn", "f8"), ("fill_for", "f8"), ("fills_missing", "?")], align=True)


@kernel
def remember(rows: np.ndarray, memories: np.ndarray, options: np.ndarray, start: int) -> int:
    """Take in rows from `start`, up to one that is to be filled from a forecast. Returns where it stopped."""
    for place in range(start, len(rows)):
        row = rows[place]
        if row["status"] == LATE or row["status"] == DUPLICATE:
            continue
        memory, option = memories[row["slot"]], options[row["slot"]]
        memory["time"], memory["position"] = row["time"], row["position"]
        if _is_sound(row):
            _keep(memory, option, _seconds(row), row["value"])
        elif _is_to_fill(row, memory, option):
            return place
    return len(rows)


@kernel
def hole(rows: np.ndarray, memories: np.ndarray, options: np.ndarray, start: int) -> np.ndarray:
    """The places of the rows to fill, from `start` up to the next reading that its series learns from."""
    slot, places, count = rows[start]["slot"], np.empty(len(rows) - start, np.int64), 0
    for place in range(start, len(rows)):
        row = rows[place]
        if row["slot"] != slot or row["status"] == LATE or row["status"] == DUPLICATE:
            continue
        if _is_sound(row):
            break
        if _is_to_fill(row, memories[slot], options[slot]):
            places[count], count = place, count + 1
    return places[:count]


@step
def _is_to_fill(row: Record, memory: Record, option: Record) -> bool:
    """Its treatment has left it empty, and it is near enough to the last good reading."""
    blank = np.isnan(row["clean"]) and (row["treated"] or (option["fills_missing"] and row["status"] == MISSING))
    near = row["time"] != NO_TIME and 0 < _seconds(row) - memory["seconds"] <= option["fill_for"] * (1 + 1e-9)
    return blank and near and memory["count"] >= FEWEST


@step
def _seconds(row: Record) -> float:
    return row["position"] * HOUR if row["time"] == NO_TIME else row["time"] * 1e-9


@step
def _is_sound(row: Record) -> bool:
    if (row["status"] != OK and row["status"] != WARMUP) or row["kind"] == STUCK or row["kind"] == OUT_OF_RANGE:
        return False
    return abs(row["value"]) < 1e30 and row["mark"] != MARK_FAULTY and not row["doubt"] > 1


@step
def _keep(memory: Record, option: Record, seconds: float, value: float) -> None:
    count = memory["count"]
    if not count:
        memory["seconds"], memory["value"], memory["base"] = seconds, value, value
        memory["means"][:] = np.nan
    stride, before = seconds - memory["seconds"], memory["strides"][(count + RECENT - 1) % RECENT]
    stray = stride < 0 or (count > 1 and stride > max(100 * before, 96 * HOUR))
    memory["strays"] = (memory["strays"] + 1) % _STRAYS if stray else 0
    if memory["strays"]:
        return
    # Where the series is reset or wraps round, its past moves with it.
    if option["counter"] and value < memory["value"] / 2:
        memory["base"] -= memory["value"]
    elif option["turn"]:
        memory["base"] += option["turn"] * np.rint((value - memory["value"]) / option["turn"])
    if count % RECENT == 0:
        _rebase(memory, value)
    _pass_hours(memory, np.floor((seconds + EARLY) / HOUR) - np.floor((memory["seconds"] + EARLY) / HOUR))
    kept = value - memory["base"]
    memory["values"][count % RECENT], memory["strides"][count % RECENT] = kept, before if stride < 0 else stride
    memory["count"], memory["seconds"], memory["value"] = count + 1, seconds, value
    memory["in_hour"] += 1
    miss = kept - memory["mean"]
    memory["mean"] += miss / memory["in_hour"]
    memory["squares"] += miss * (kept - memory["mean"])
    memory["means"][memory["hour"] % HOURS] = memory["mean"]


@step
def _pass_hours(memory: Record, hours: float) -> None:
    if hours <= 0:
        return
    of_day, days = memory["hour"] % 24, memory["hour"] // 24 + 1
    variance, old = memory["squares"] / max(memory["in_hour"] - 1, 1), float(memory["scatter"][of_day]) ** 2
    memory["scatter"][of_day] = np.sqrt(old + (variance - old) / min(days, 10))
    for passed in range(1, int(min(hours, HOURS)) + 1):
        memory["means"][(memory["hour"] + passed) % HOURS] = np.nan
    memory["hour"] += int(hours)
    memory["in_hour"] = memory["mean"] = memory["squares"] = 0.0


@step
def _rebase(memory: Record, base: float) -> None:
    shift, memory["base"] = memory["base"] - base, base
    memory["mean"] += shift
    for place in range(RECENT):
        memory["values"][place] += shift
    for place in range(HOURS):
        memory["means"][place] += shift
