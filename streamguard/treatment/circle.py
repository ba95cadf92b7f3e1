"""Arithmetic on values that wrap round at `turn`. A turn of 0 stands for an ordinary series."""

import numpy as np

from streamguard.core.compiled import step


@step
def nearest(value: float, reference: float, turn: float) -> float:
    """The value, moved by whole turns to lie nearest to the reference."""
    return value - turn * np.rint((value - reference) / turn) if turn else value


@step
def wrapped(value: float, turn: float) -> float:
    return value % turn if turn else value
