"""Which rows are treated."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.vocabulary import ADDITIVE, LIMIT, MARK_NORMAL, MISSING, OUT_OF_RANGE, STUCK
from streamguard.treatment.circle import nearest


@step
def is_dead(row: Record) -> bool:
    """The reading says nothing about what is measured."""
    return row["status"] == MISSING or row["kind"] == STUCK or row["kind"] == OUT_OF_RANGE


@step
def is_chosen(row: Record, plan: Record) -> bool:
    if row["status"] == MISSING:
        return plan["fills"]
    if row["mark"] == MARK_NORMAL or row["kind"] == LIMIT:
        return False
    if is_dead(row):
        return plan["kinds"][row["kind"]] != 0
    is_asked_for = (
        row["score"] > 1 and plan["kinds"][row["kind"]] and (plan["every_outlier"] or row["kind"] != ADDITIVE)
    )
    is_error = row["doubt"] > 1 and plan["kinds"][ADDITIVE] and not plan["every_outlier"]  # whatever its kind
    return (is_asked_for or is_error) and (not plan["probable_only"] or _is_probable(row, plan))


@step
def band(row: Record, turn: float) -> tuple[float, float]:
    """The band, unrolled round the value if the series is circular."""
    if turn == 0:
        return row["lower"], row["upper"]
    centre = nearest(row["expected"], row["value"], turn)
    return centre - (row["expected"] - row["lower"]) % turn, centre + (row["upper"] - row["expected"]) % turn


@step
def _is_probable(row: Record, plan: Record) -> bool:
    value, (lower, upper) = row["value"], band(row, plan["turn"])
    if not lower <= upper:  # a method without a band: the same fence, for a symmetric one
        return row["score"] > 1 + 2 * plan["outer_fence"]
    if plan["log"] and lower > 0:
        value, lower, upper = np.log(max(value, 0.0)), np.log(lower), np.log(upper)
    margin = plan["outer_fence"] * (upper - lower)
    return value > upper + margin or value < lower - margin
