"""Which rows are treated."""

from streamguard.compiled import Record, step
from streamguard.treatment.circle import nearest
from streamguard.vocabulary import MISSING, OUT_OF_RANGE, STUCK

# Tukey's inner fences are 4 IQR apart, and each outer fence lies 1.5 IQR further out.
_OUTER_FENCE = 1.5 / 4


@step
def is_dead(row: Record) -> bool:
    """The reading says nothing about what is measured."""
    return row["status"] == MISSING or row["kind"] == STUCK or row["kind"] == OUT_OF_RANGE


@step
def is_chosen(row: Record, plan: Record) -> bool:
    if row["status"] == MISSING:
        return plan["fills"]
    if not plan["kinds"][row["kind"]]:
        return False
    return is_dead(row) or (row["score"] > 1 and (not plan["probable_only"] or _is_probable(row, plan["turn"])))


@step
def band(row: Record, turn: float) -> tuple[float, float]:
    """The band, unrolled round the value if the series is circular."""
    if turn == 0:
        return row["lower"], row["upper"]
    centre = nearest(row["expected"], row["value"], turn)
    return centre - (row["expected"] - row["lower"]) % turn, centre + (row["upper"] - row["expected"]) % turn


@step
def _is_probable(row: Record, turn: float) -> bool:
    lower, upper = band(row, turn)
    if not lower <= upper:  # a method without a band: the same fence, for a symmetric one
        return row["score"] > 1 + 2 * _OUTER_FENCE
    margin = _OUTER_FENCE * (upper - lower)
    return row["value"] > upper + margin or row["value"] < lower - margin
