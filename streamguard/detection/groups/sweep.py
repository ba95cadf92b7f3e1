"""The sweep operator, which both inverts a covariance and leaves a member out of a precision matrix."""

import numpy as np

from streamguard.core.compiled import step


@step
def sweep(matrix: np.ndarray, size: int, pivot: int) -> None:
    """After some pivots are swept, their block holds minus its inverse, and the rest its Schur complement.

    The order of the products keeps the matrix exactly symmetric. Learning from swept matrices would feed on any skew.
    """
    inverse = 1 / matrix[pivot, pivot]
    for i in range(size):
        if i != pivot:
            factor = matrix[i, pivot]
            for j in range(size):
                matrix[i, j] -= factor * matrix[pivot, j] * inverse
            matrix[i, pivot] = factor * inverse
    for j in range(size):
        matrix[pivot, j] = matrix[j, pivot]
    matrix[pivot, pivot] = -inverse
