"""Online ridge regression that forgets. It keeps sums of products and solves now and then, which cannot wind up."""

import numpy as np

from streamguard.core.compiled import Record, inlined, lanes, rare, step

FEATURES = 12
_CELLS = FEATURES * FEATURES
_LANES = 4
_RIDGE = 3.0
_MEMORY = 1500.0  # points
_SOLVE_EVERY = 32

REGRESSION = np.dtype(
    [
        ("products", "f8", _CELLS),  # row after row, of which the upper triangle counts
        ("targets", "f8", FEATURES),
        ("weights", "f8", FEATURES),
        ("count", "i8"),
        ("unsolved", "i8"),
    ],
    align=True,
)


@step
def predict(regression: Record, features: np.ndarray) -> float:
    weights, sums = regression["weights"], (0.0, 0.0, 0.0)  # three sums do not wait for each other
    for i in range(0, FEATURES, 3):
        terms = weights[i] * features[i], weights[i + 1] * features[i + 1], weights[i + 2] * features[i + 2]
        sums = sums[0] + terms[0], sums[1] + terms[1], sums[2] + terms[2]
    return sums[0] + sums[1] + sums[2]


@inlined
def observe(regression: Record, features: np.ndarray, target: float, weight: float) -> bool:
    """Take in one sample, weighted by the inverse of its error's variance. True if the weights were renewed."""
    products, targets = regression["products"], regression["targets"]
    for j in range(0, FEATURES, _LANES):
        weighted = lanes.load(features, _LANES, j) * weight
        lanes.store(targets, lanes.load(targets, _LANES, j) + weighted * target, j)
        for i in range(j + _LANES):
            cell = i * FEATURES + j
            lanes.store(products, lanes.load(products, _LANES, cell) + weighted * features[i], cell)
    regression["count"] += 1
    regression["unsolved"] += 1
    if regression["unsolved"] < _SOLVE_EVERY and 24 * (regression["unsolved"] + 1) <= regression["count"]:
        return False
    _forget(regression, 1 - regression["unsolved"] / _MEMORY)
    _solve(regression)
    regression["unsolved"] = 0
    return True


@rare
def _forget(regression: Record, kept: float) -> None:
    lanes.store(regression["targets"], lanes.load(regression["targets"], FEATURES) * kept)
    lanes.store(regression["products"], lanes.load(regression["products"], _CELLS) * kept)


@rare
def _solve(regression: Record) -> None:
    """By Gaussian elimination, which needs no exchange of rows here."""
    products, weights = regression["products"], regression["weights"]
    upper, inverse, used = lanes.room(_CELLS), lanes.room(FEATURES), FEATURES
    while used and products[(used - 1) * (FEATURES + 1)] == 0:  # a feature that has only ever been 0 has no weight
        used -= 1
    for j in range(used):
        row, target = lanes.load(products, FEATURES, j * FEATURES), regression["targets"][j]
        pivot = products[j * FEATURES + j] * (1 + 1e-9) + _RIDGE
        for k in range(j):
            above = upper[k * FEATURES + j]
            row -= lanes.load(upper, FEATURES, k * FEATURES) * (above * inverse[k])
            pivot -= above * above * inverse[k]
            target -= above * weights[k] * inverse[k]
        lanes.store(upper, row, j * FEATURES)
        inverse[j], weights[j] = 1 / max(pivot, _RIDGE), target  # rounding can take it lower
    for j in range(used - 1, -1, -1):
        weight = weights[j]
        for i in range(used - 1, j, -1):
            weight -= upper[j * FEATURES + i] * weights[i]
        weights[j] = weight * inverse[j]
