"""How far a healthy member strays from what the others imply. The covariance alone would often say too little."""

import numpy as np

from streamguard.core.compiled import Record, step

_MEMORY = 200  # readings
_CLIP = 9.0  # of a squared residual, in variances
_FAR = 1.0  # squared standard deviations from its mean, beyond which a member's relation may bend
_SLIGHT_BEND = 0.1  # lets a bend grow from nothing


@step
def spread_of(model: Record, seat: Record, variance: float) -> float:
    """Wider far from the mean if the relation has proved curved, and never so narrow that one rounding step is odd."""
    spread = model["spread"]
    seat["remoteness"] = max((seat["deviation"] - seat["residual"]) ** 2 / model["variance"] - _FAR, 0.0) ** 2
    variance *= 1 + max(spread["excess"], 0.0) + max(spread["bend"], 0.0) * seat["remoteness"]
    return np.sqrt(max(variance, spread["resolution"] ** 2 / _CLIP))


@step
def note_value(spread: Record, value: float) -> None:
    stride, spread["last"] = abs(value - spread["last"]), value
    if stride > 0 and not 0 < spread["resolution"] < stride:
        spread["resolution"] = stride


@step
def note_residual(model: Record, seat: Record) -> None:
    """Learn from an undisputed residual. Each of the two terms answers for its own share of the variance."""
    spread, surplus = model["spread"], min((seat["residual"] / seat["spread"]) ** 2, _CLIP) - 1
    flat, bend = 1 + spread["excess"], max(spread["bend"], 0.0) + _SLIGHT_BEND
    share = bend * seat["remoteness"] / (flat + bend * seat["remoteness"])
    spread["evidence"] = min(spread["evidence"] + share, _MEMORY / 4)
    # Both may sink a little below 0, where they do nothing, so that chance does not keep them above it.
    spread["excess"] = max(spread["excess"] + (1 - share) * surplus * flat / min(model["seen"], _MEMORY), -0.1)
    spread["bend"] = max(spread["bend"] + share * surplus * bend / (spread["evidence"] + 2), -_SLIGHT_BEND / 4)
