"""A disagreement too small to see in one frame shows in the short mean of a member's residuals."""

import numpy as np

from streamguard.compiled import step

_SPAN = 12  # readings in the short mean
_LIMIT = 5.0  # of its own standard deviations
_CLIP = 4.0  # so that it takes several readings, however wild
_BLOCK = 16  # what is usual is learned one to two blocks late, so that a slow onset cannot hide itself
_FEWEST = 96  # readings learned before it judges
_MEMORY = 1000
_PRIOR = 10.0
_MOST_WANDER = 30.0
_FEWEST_MOVES = 0.1


@step
def wander(drift: np.void) -> float:
    """How many readings it takes to make one independent one: 1 for white residuals."""
    return min(max(drift["variance"] * (2 * _SPAN - 1) / (drift["noise"] + 1e-12), 1.0), _MOST_WANDER)


@step
def half_band(drift: np.void, leverage: float) -> float:
    """Wider while few independent readings have been seen, as a member that wanders has not yet shown how far."""
    variance = max(drift["variance"], drift["noise"] / (2 * _SPAN - 1))
    return _LIMIT * np.sqrt(variance * (1 + _PRIOR * wander(drift) * _SPAN / drift["learned"]) + leverage)


@step
def follow(drift: np.void, seat: np.void, row: np.void) -> float:
    """Take in a residual, and return the short mean's score."""
    z = min(max(seat["z"], -_CLIP), _CLIP)
    if drift["level"] ** 2 <= drift["variance"] or drift["steps"] == 0:
        drift["rise_time"], drift["rise_position"] = row["time"], row["position"]
    drift["steps"] += 1
    rate = 1 / min(drift["steps"], _MEMORY)
    drift["level"] += (z - drift["level"]) / _SPAN
    drift["noise"] += rate * ((z - drift["last"]) ** 2 / 2 - drift["noise"])
    drift["moves"] += rate * ((seat["value"] != drift["last_value"]) - drift["moves"])
    drift["last"], drift["last_value"] = z, seat["value"]
    _learn(drift)
    # One step of a sensor that seldom moves is no shift.
    if drift["learned"] < _FEWEST or not (seat["related"] or drift["moves"] >= _FEWEST_MOVES):
        return 0.0
    return abs(drift["level"]) / half_band(drift, seat["leverage"])


@step
def calm(drift: np.void) -> None:
    """Forget the latest readings, which an event has explained."""
    drift["level"] = 0.0
    drift["pending"][0] = drift["variance"] * (drift["steps"] % _BLOCK) / _BLOCK
    drift["pending"][1] = drift["variance"]


@step
def start_over(drift: np.void) -> None:
    drift["level"], drift["steps"], drift["learned"] = 0.0, 0, 0.0
    drift["pending"][0] = drift["pending"][1] = 0.0


@step
def _learn(drift: np.void) -> None:
    pending = drift["pending"]
    pending[0] += drift["level"] ** 2 / _BLOCK
    if drift["steps"] % _BLOCK:
        return
    if drift["steps"] > _BLOCK:
        drift["learned"] = min(drift["learned"] + _BLOCK, _MEMORY)
        drift["variance"] += (pending[1] - drift["variance"]) * _BLOCK / drift["learned"]
    pending[0], pending[1] = 0.0, pending[0]
