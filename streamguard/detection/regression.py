"""Online ridge regression that forgets. It keeps sums of products and solves now and then, which cannot wind up."""

import numpy as np

from streamguard.compiled import Record, step

FEATURES = 12
_RIDGE = 3.0
_MEMORY = 1500.0  # points
_SOLVE_EVERY = 32

REGRESSION = np.dtype(
    [
        ("weights", "f8", FEATURES),
        ("products", "f8", (FEATURES, FEATURES)),
        ("targets", "f8", FEATURES),
        ("inverse_pivots", "f8", FEATURES),
        ("count", "i8"),
        ("unsolved", "i8"),
    ],
    align=True,
)


@step
def predict(regression: Record, features: np.ndarray) -> float:
    total = 0.0
    for i in range(FEATURES):
        total += regression["weights"][i] * features[i]
    return total


@step
def observe(regression: Record, features: np.ndarray, target: float, weight: float) -> bool:
    """Take in one sample, weighted by the inverse of its error's variance. True if the weights were renewed."""
    products = regression["products"]
    for i in range(FEATURES):
        weighted = weight * features[i]
        regression["targets"][i] += weighted * target
        for j in range(FEATURES):
            products[i, j] += weighted * features[j]
    regression["count"] += 1
    regression["unsolved"] += 1
    if regression["unsolved"] < min(regression["count"] // 24, _SOLVE_EVERY):
        return False
    _forget(regression, 1 - regression["unsolved"] / _MEMORY)
    _solve(regression)
    regression["unsolved"] = 0
    return True


@step
def _forget(regression: Record, kept: float) -> None:
    for i in range(FEATURES):
        regression["targets"][i] *= kept
        for j in range(i + 1):
            regression["products"][i, j] *= kept


@step
def _solve(regression: Record) -> None:
    """By Cholesky's method. The sums are read from the lower triangle; the upper one is room for the factor."""
    products, weights, inverse = regression["products"], regression["weights"], regression["inverse_pivots"]
    for j in range(FEATURES):
        pivot, solved = products[j, j] * (1 + 1e-9) + _RIDGE, regression["targets"][j]
        for k in range(j):
            pivot -= products[k, j] ** 2
            solved -= products[k, j] * weights[k]
        inverse[j] = 1 / np.sqrt(max(pivot, _RIDGE))  # rounding can take it lower
        weights[j] = solved * inverse[j]
        for i in range(j + 1, FEATURES):
            total = products[i, j]
            for k in range(j):
                total -= products[k, i] * products[k, j]
            products[j, i] = total * inverse[j]
    for j in range(FEATURES - 1, -1, -1):
        for i in range(j + 1, FEATURES):
            weights[j] -= products[j, i] * weights[i]
        weights[j] *= inverse[j]
