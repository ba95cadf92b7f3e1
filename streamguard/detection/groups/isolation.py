"""Fault isolation: what the others imply for each member of a frame, and which members are at odds with that.

This is reconstruction-based contribution: the member whose regression on the rest most lowers the distance is at fault.
"""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.detection.groups.spread import spread_of
from streamguard.detection.groups.sweep import sweep

LIMIT = 5.0  # standard deviations: a normal residual passes this once in two million
_FARTHEST = 1e6  # standard deviations; beyond this, rounding would spill over to the other members


@step
def compare(group: Record, members: np.ndarray, plans: np.ndarray, seats: np.ndarray, matrix: np.ndarray) -> float:
    """Set aside the member most at odds until the rest agree. Returns their squared Mahalanobis distance."""
    _load(members, seats, matrix)
    for i in range(len(seats)):
        member = members[seats[i]["slot"]]
        if not (seats[i]["usable"] and member["model"]["varies"]) or seats[i]["spike"] or member["episode"]["open"]:
            _set_aside(seats, matrix, i)
    while True:
        distance = _measure(group, members, plans, seats, matrix)
        worst = _worst(seats)
        if worst < 0:
            return distance
        _set_aside(seats, matrix, worst)


@step
def implied(model: Record, seat: Record) -> float:
    """The regression of a member on the trusted others."""
    return model["mean"] + seat["deviation"] - seat["residual"]


@step
def is_at_odds(seat: Record) -> bool:
    return seat["usable"] and abs(seat["z"]) > seat["limit"]


@step
def count_at_odds(seats: np.ndarray) -> int:
    count = 0
    for seat in seats:
        count += is_at_odds(seat)
    return count


@step
def _load(members: np.ndarray, seats: np.ndarray, matrix: np.ndarray) -> None:
    for i in range(len(seats)):
        seat, model = seats[i], members[seats[i]["slot"]]["model"]
        seat["deviation"], seat["trusted"] = seat["value"] - model["mean"] if seat["usable"] else 0.0, True
        if model["varies"] and seat["deviation"] ** 2 > _FARTHEST**2 * model["variance"]:
            seat["deviation"] = np.copysign(_FARTHEST * np.sqrt(model["variance"]), seat["deviation"])
    for i in range(len(seats)):
        precision, gradient = members[seats[i]["slot"]]["model"]["precision"], 0.0
        for j in range(len(seats)):
            matrix[i, j] = precision[j]
            gradient += precision[j] * seats[j]["deviation"]
        seats[i]["gradient"] = gradient


@step
def _set_aside(seats: np.ndarray, matrix: np.ndarray, pivot: int) -> None:
    """Afterwards the `gradient` of each member set aside is its residual from the trusted ones."""
    residual = seats[pivot]["gradient"] / matrix[pivot, pivot]
    for i in range(len(seats)):
        seats[i]["gradient"] -= matrix[i, pivot] * residual
    seats[pivot]["gradient"], seats[pivot]["trusted"] = residual, False
    sweep(matrix, len(seats), pivot)


@step
def _measure(group: Record, members: np.ndarray, plans: np.ndarray, seats: np.ndarray, matrix: np.ndarray) -> float:
    """A low sensitivity does not raise the limit here, or that member's faults would be blamed on the rest."""
    distance = 0.0
    for seat in seats:
        distance += seat["deviation"] * seat["gradient"] if seat["trusted"] else 0.0
    for i in range(len(seats)):
        seat, member = seats[i], members[seats[i]["slot"]]
        model = member["model"]
        variance = 1 / matrix[i, i] if seat["trusted"] else -matrix[i, i]
        seat["residual"] = seat["gradient"] * variance if seat["trusted"] else seat["gradient"]
        seat["spread"] = spread_of(model, seat, variance) if model["varies"] else 1.0
        seat["related"] = (
            model["varies"] and variance * (1 + max(model["spread"]["excess"], 0.0)) < model["variance"] / 2
        )
        # Weak coefficients are mostly chance, and would let one member's move pass for another's.
        if not seat["related"]:
            seat["z"] = seat["deviation"] / np.sqrt(model["variance"]) if model["varies"] else 0.0
            seat["leverage"], seat["limit"] = 0.0, LIMIT
            continue
        seat["z"] = seat["residual"] / seat["spread"]
        # The further the others are from their usual values, the less sure is what they imply.
        others = distance - seat["residual"] * seat["gradient"] if seat["trusted"] else distance
        seat["leverage"] = max(others - len(seats), 0.0) * max(member["drift"]["wander"], 1.0) / group["weight"]
        seat["limit"] = LIMIT * np.sqrt(1 + seat["leverage"]) / max(plans[seat["slot"]]["options"]["sensitivity"], 1.0)
    return distance


@step
def _worst(seats: np.ndarray) -> int:
    """Two members that only bear on each other are equally at odds, so each one's own surprise counts too."""
    worst, most = -1, 0.0
    for i in range(len(seats)):
        seat = seats[i]
        if seat["trusted"] and is_at_odds(seat):
            # Not from `z`: in a large disagreement, chance differences between two spreads would decide.
            surprise = seat["residual"] * seat["gradient"] + (LIMIT * seat["own_score"]) ** 2
            if surprise > most:
                worst, most = i, surprise
    return worst
