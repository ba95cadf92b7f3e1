"""What the engine needs from each step that a row passes through."""

from typing import Protocol

import numpy as np

Judged = tuple[np.ndarray, np.ndarray]  # `ROW` records and `EVENT` records


class Rule(Protocol):
    """A method other than `auto`. The detector still keeps each series' clock, and makes events of the flags."""

    def judge(self, rows: np.ndarray) -> None:
        """Judge each row whose status is OK and that has no kind yet, in place and in order.

        Sets `expected`, `lower`, `upper` and `score`, or else the status WARMUP, and sets `alert` to the
        severity that the row deserves. A MISSING row may be given a forecast.
        """


class Stage(Protocol):
    """A step after detection. It may hold rows back, and hand them on in a later call."""

    def push(self, rows: np.ndarray, events: np.ndarray) -> Judged: ...

    def flush(self, slots: np.ndarray) -> Judged:
        """Release what these series hold, as it stands."""
