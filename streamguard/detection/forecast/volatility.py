"""A two-sided CUSUM on the variance: it sums the evidence that errors are three times as large, or as small."""

import numpy as np

from streamguard.core.compiled import Record, inlined, step

_FACTOR = 3.0
_PROOF_UP = 14.0  # log likelihood ratios
_PROOF_DOWN = 20.0
_CAP = 3.0  # no one point proves much
_BIAS = 0.5  # from one error to the next, noise moves by about 1.4 times its own size
_UNSETTLED = 1.0

EVIDENCE = np.dtype(
    [
        ("total", "f8"),
        ("errors", "f8"),
        ("steps", "f8"),
        ("scales", "f8"),
        ("points", "i8"),
        ("time", "i8"),
        ("position", "i8"),
    ]
)
VOLATILITY = np.dtype([("sides", EVIDENCE, 2), ("wild_rate", "f8"), ("last", "f8"), ("count", "i8")], align=True)
UP, DOWN, NEITHER = 0, 1, -1


@inlined
def weigh(volatility: Record, point: Record, error: float, scale: float, deviation: float) -> int:
    """Take in one error. Returns the side, if any, on which a change is now proven."""
    squared = (error / deviation) ** 2
    wild = squared > 12
    volatility["count"] += 1
    volatility["wild_rate"] += (wild - volatility["wild_rate"]) / min(volatility["count"] + 20, 400)
    cap = _CAP if volatility["wild_rate"] < 0.015 or not wild else np.log(0.3 / volatility["wild_rate"])
    clipped = min(max(error, -12 * deviation), 12 * deviation)
    proven, step_size, volatility["last"] = NEITHER, abs(clipped - volatility["last"]), clipped
    for side in (UP, DOWN):
        evidence = volatility["sides"][side]
        if side == UP:
            gain = min(squared / 2 * (1 - _FACTOR**-2) - np.log(_FACTOR), cap)
        else:
            gain = max(np.log(_FACTOR) - squared / 2 * (_FACTOR**2 - 1), -2 * _CAP)
        kept = min(evidence["total"] * 1e300, 1.0)  # 0 if the sum starts anew, else 1: a branch would be mispredicted
        goes_on = int(kept)
        evidence["total"] = max(evidence["total"] + gain, 0.0)
        evidence["errors"] = kept * evidence["errors"] + abs(clipped)
        evidence["steps"] = kept * evidence["steps"] + step_size
        evidence["scales"] = kept * evidence["scales"] + scale
        evidence["points"] = goes_on * evidence["points"] + 1
        evidence["time"] = goes_on * evidence["time"] + (1 - goes_on) * point["time"]
        evidence["position"] = goes_on * evidence["position"] + (1 - goes_on) * point["position"]
        if evidence["total"] > (_PROOF_UP, _PROOF_DOWN)[side]:
            evidence["total"], proven = 0.0, side
    return proven


@step
def is_bias(evidence: Record) -> bool:
    """Whether each error was much like the last: then the forecast was lagging, and the noise is as it was."""
    return evidence["steps"] < _BIAS * evidence["errors"]


@step
def unsettled(volatility: Record) -> bool:
    """Whether the last outliers may yet prove to be the start of a wider spread."""
    return volatility["sides"][UP]["total"] > _UNSETTLED
