"""A group's robust running mean and covariance."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.detection.groups.isolation import count_at_odds
from streamguard.detection.groups.layout import FIRST_READINGS
from streamguard.detection.groups.sweep import sweep

MEMORY = 1000  # frames
_RIDGE = 1e-6  # of each variance: keeps duplicate members invertible
_PRIOR_WEIGHT = 8.0  # frames that a first guess is worth
_RARE = 0.05  # a member present in a smaller share of frames does not slow the learning of the rest
_MAD_TO_SD = 1.4826


@step
def is_warm(group: Record) -> bool:
    return group["learned"] >= 40 + 4 * group["size"]


@step
def start(group: Record, model: Record, seat: int, value: float) -> None:
    """Take one of a member's first readings. Their median and MAD are a start that no outlier spoils."""
    first = model["first"]
    first[model["seen"]] = value
    model["seen"] += 1
    if model["seen"] < FIRST_READINGS:
        return
    model["mean"] = _median(first)
    for i in range(FIRST_READINGS):
        first[i] = abs(first[i] - model["mean"])
    model["covariance"][seat] = (_MAD_TO_SD * _median(first)) ** 2
    # The others have to learn how it bears on them.
    group["learned"], group["weight"], group["refresh_in"] = 0, _PRIOR_WEIGHT, 0


@step
def refresh(group: Record, members: np.ndarray, seats: np.ndarray, matrix: np.ndarray) -> None:
    """Invert the covariance. A constant member stands apart, with a precision of 1."""
    size = len(seats)
    for i in range(size):
        model = members[seats[i]["slot"]]["model"]
        model["variance"] = model["covariance"][i]
        model["varies"] = model["variance"] > (1e-14 * model["mean"]) ** 2 + 1e-140
    for i in range(size):
        model = members[seats[i]["slot"]]["model"]
        for j in range(size):
            both = model["varies"] and members[seats[j]["slot"]]["model"]["varies"]
            matrix[i, j] = model["covariance"][j] if both else 0.0
        matrix[i, i] = matrix[i, i] * (1 + _RIDGE) if model["varies"] else 1.0
    for i in range(size):
        sweep(matrix, size, i)
    for i in range(size):
        precision = members[seats[i]["slot"]]["model"]["precision"]
        for j in range(size):
            precision[j] = -matrix[i, j]
    group["refresh_in"] = min(int(group["weight"]) // 8, 16 + 2 * size)


@step
def learn(group: Record, members: np.ndarray, seats: np.ndarray, matrix: np.ndarray, distance: float) -> None:
    """One step of expectation-maximisation: a reading that is not trusted counts as what the others imply.

    `distance` is the squared Mahalanobis distance of the trusted readings, and `matrix` is swept on the rest.
    """
    group["learned"] += 1
    size, weight = len(seats), _frame_weight(group, members, seats)
    shrink = np.sqrt(min(1.0, (size + 4 * np.sqrt(2 * size) + 4) / max(distance, 1.0)))  # keeps a far frame's direction
    group["weight"] = min(group["weight"] + weight, 2 * MEMORY)
    group["refresh_in"] -= 1
    rate = 2 * weight / group["weight"]  # twice a plain average's, so that the first guess fades fast
    at_odds = count_at_odds(seats)
    for i in range(size):
        seat, member = seats[i], members[seats[i]["slot"]]
        if (
            not seat["trusted"]
            and member["model"]["varies"]
            and not (at_odds == 1 and _is_learned_as_read(seat, member))
        ):
            seat["deviation"] -= seat["residual"]
        seat["deviation"] *= shrink
        if not member["model"]["varies"]:
            _first_move(member["model"], seat, i, rate)
    for i in range(size):
        model = members[seats[i]["slot"]]["model"]
        line, own = model["covariance"], seats[i]["deviation"]
        model["mean"] += rate * own
        for j in range(size):
            line[j] = (1 - rate) * (line[j] + own * seats[j]["deviation"] * rate)
        if not seats[i]["trusted"] and model["varies"]:
            for j in range(size):
                line[j] -= 0.0 if seats[j]["trusted"] else rate * matrix[i, j]


@step
def _first_move(model: Record, seat: Record, place: int, rate: float) -> None:
    """Learn it apart from the others. Two members whose first moves coincide would else be duplicates for good."""
    model["mean"] += rate * seat["deviation"]
    model["covariance"][place] += rate * seat["deviation"] ** 2
    seat["deviation"] = 0.0


@step
def _is_learned_as_read(seat: Record, member: Record) -> bool:
    """With no others to go by, its own detector has the last word. Else a sensor that dithers would seem constant."""
    return seat["usable"] and seat["own_score"] < 1 and not seat["related"] and not member["episode"]["open"]


@step
def _frame_weight(group: Record, members: np.ndarray, seats: np.ndarray) -> float:
    """A frame without a slow member counts for less, or guesses of that member would drown its few readings."""
    weight = 1.0
    for seat in seats:
        model = members[seat["slot"]]["model"]
        model["presence"] += (seat["usable"] - model["presence"]) / min(group["learned"], 128)
        if not seat["usable"] and model["varies"] and model["presence"] > _RARE:
            weight = min(weight, model["presence"] ** 2)
    return weight


@step
def _median(values: np.ndarray) -> float:
    for value in values:
        below = above = 0
        for other in values:
            below, above = below + (other < value), above + (other > value)
        if max(below, above) <= len(values) // 2:
            return value
    return np.nan
