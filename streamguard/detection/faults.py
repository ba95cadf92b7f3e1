"""Readings that are wrong whatever the forecast: out of range, or frozen."""

import numpy as np

from streamguard.core.compiled import Record, rare, step

LARGEST = 1e30  # beyond this a reading is an error code, and would overflow what is learned
_CHANCE = 1e-7  # of a run of repeats, below which it is stuck
_LEAST_REPEATS = 5
_GLITCH = 10  # readings: a shorter thaw does not end a freeze
_HISTORY = 30.0  # readings before any run can be called improbable
# What loggers and buses send for "no reading", with or without a sign or a decimal point.
_SENTINELS = (999, 9999, 99_999, 999_999, 6999, 7999, 32_767, 32_768, 65_535, 2**31 - 1, 2**31, 2**32 - 1)

REPEATS = np.dtype(
    [
        ("value", "f8"),
        ("run", "i8"),
        ("count", "i8"),
        ("rate", "f8"),  # the share of readings that repeat the one before
        ("longest", "f8"),
        ("limit", "f8"),  # the run under way is stuck from this length
        ("rest", "f8"),  # the value at which it last froze
        ("thawed", "i8"),  # the count when that ended
        ("start_time", "i8"),
        ("start_position", "i8"),
    ],
    align=True,
)


@step
def out_of_range(options: Record, value: float) -> bool:
    for i in range(options["error_code_count"]):
        if value == options["error_codes"][i]:
            return True
    return value < options["valid_min"] or value > options["valid_max"] or abs(value) > LARGEST


@step
def is_sentinel(value: float, covered: tuple[float, float]) -> bool:
    """A well-known error code, far from the range so far or across 0 from it. At first, only a negative one."""
    low, high = covered
    floor = max(low - 2 * (high - low), -np.inf if low < 0 else 0.0)
    if abs(value) < 300 or (floor <= value <= high + 2 * (high - low) if high < np.inf else value > 0):
        return False
    found = False
    for code in _SENTINELS:
        for scale in (1, 10, 100):
            found |= abs(abs(value) * scale - code) < 1e-6
    return found


@step
def count_repeat(repeats: Record, point: Record) -> bool:
    """Take in a reading. True if it prolongs a run that is improbable for this series."""
    if repeats["count"] and point["value"] == repeats["value"]:
        repeats["run"] += 1
        if repeats["run"] == 1:
            repeats["start_time"], repeats["start_position"] = point["time"], point["position"]
            repeats["limit"] = _limit(repeats)
        return repeats["run"] >= repeats["limit"]
    run = repeats["run"]
    if run and run >= repeats["limit"]:
        repeats["rest"], repeats["longest"], run = repeats["value"], 1.25 * repeats["longest"], 0
        repeats["thawed"] = repeats["count"]
    elif repeats["value"] == 0 or repeats["value"] == repeats["rest"]:
        run = min(run, 1)
    repeats["count"] += run + 1
    weight = min((run + 1) / min(repeats["count"], 500), 1.0)
    repeats["rate"] += weight * ((run / (run + 1) if run else 0.0) - repeats["rate"])
    repeats["longest"] = max(run, 0.9995 * repeats["longest"])
    repeats["value"], repeats["run"] = point["value"], 0
    return False


@step
def suspicious(repeats: Record) -> bool:
    """Whether the last reading was a repeat in a series that hardly ever has one."""
    return repeats["run"] > 0 and repeats["limit"] == _LEAST_REPEATS


@rare
def _limit(repeats: Record) -> float:
    if repeats["thawed"] and repeats["value"] == repeats["rest"] and repeats["count"] - repeats["thawed"] < _GLITCH:
        return _LEAST_REPEATS
    # Zero is where things rest, and a value at which it froze before is a stop or a set point.
    if repeats["count"] < _HISTORY or repeats["value"] == 0 or repeats["value"] == repeats["rest"]:
        return np.inf
    rate = min(repeats["rate"] + 2 / repeats["count"], 0.999)
    # Runs of a slow, coarse sensor are far longer than independent repeats would make them.
    return max(_LEAST_REPEATS, np.log(_CHANCE) / np.log(rate) * (1 + 6 * rate), 6 * repeats["longest"])
