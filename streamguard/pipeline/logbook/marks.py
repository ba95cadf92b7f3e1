"""Follows each series' place, marks the rows that entries cover, and finds where an entry must act."""

import numpy as np

from streamguard.core.compiled import Record, inlined, kernel, rare
from streamguard.core.vocabulary import MARK_MAINTENANCE, NO_MARK, NO_TIME

NEVER = 2**63 - 1

# A `Place`, with the sign bit of `newest` flipped so that zeros are a new series.
PLACE = np.dtype([("newest", "i8"), ("since", "i8")])

# One effect of an entry on a series. It marks the rows within its bounds that come after the place `after`, and not
# after `until`. Or, without a mark, it acts before the reading that takes the series past `after`.
EFFECT = np.dtype(
    [
        ("mark", "i8"),
        ("after_newest", "i8"),
        ("after_since", "i8"),
        ("until_newest", "i8"),
        ("until_since", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        ("first", "i8"),
        ("last", "i8"),
    ]
)

# Where a series' effects lie. Until the time `steady_until`, new readings get the same mark and none of them acts.
PLAN = np.dtype([("first", "i4"), ("count", "i4"), ("steady_until", "i8"), ("steady", "?"), ("mark", "u1")], align=True)


@kernel
def mark(rows: np.ndarray, places: np.ndarray, plans: np.ndarray, effects: np.ndarray, acted: bool) -> int:
    """Stops before the first row at which an entry must act, and returns how many are done.

    `acted` says that this has been seen to for the first row.
    """
    for i in range(len(rows)):
        row = rows[i]
        slot = np.uintp(row["slot"])
        place, time = places[slot], row["time"]
        newest, since = place["newest"] ^ NO_TIME, place["since"]
        row["mark"] = NO_MARK
        if len(effects) and plans[slot]["count"]:
            plan = plans[slot]
            if plan["steady"] and newest < time < plan["steady_until"]:
                row["mark"] = plan["mark"]
            elif _consult(row, newest, since, plan, effects) and (i or not acted):
                return i
        place["newest"], place["since"] = max(newest, time) ^ NO_TIME, 1 if time > newest else since + 1
    return len(rows)


@rare
def _consult(row: Record, newest: int, since: int, plan: Record, effects: np.ndarray) -> bool:
    """Marks the row, and says whether an effect acts before it."""
    time, acts, steady_until = row["time"], False, NEVER
    next_newest, next_since = max(newest, time), 1 if time > newest else since + 1
    for k in range(plan["first"], plan["first"] + plan["count"]):
        effect = effects[k]
        begun = _is_past(next_newest, next_since, effect["after_newest"], effect["after_since"])
        ended = _is_past(next_newest, next_since, effect["until_newest"], effect["until_since"])
        if effect["mark"] == NO_MARK:
            acts |= begun and since > 0 and not _is_past(newest, since, effect["after_newest"], effect["after_since"])
        elif begun and not ended and row["mark"] != MARK_MAINTENANCE and _covers(effect, time, since):
            row["mark"] = effect["mark"]
        for edge in (effect["after_newest"], effect["until_newest"], effect["end"]):
            steady_until = min(steady_until, edge) if edge >= time else steady_until
        steady_until = min(steady_until, effect["start"]) if effect["start"] > time else steady_until
    plan["steady"], plan["steady_until"], plan["mark"] = time > newest and not acts, steady_until, row["mark"]
    return acts


@inlined
def _is_past(newest: int, since: int, other_newest: int, other_since: int) -> bool:
    return newest > other_newest or (newest == other_newest and since > other_since)


@inlined
def _covers(effect: Record, time: int, position: int) -> bool:
    if time == NO_TIME:
        return effect["first"] <= position <= effect["last"]
    return effect["start"] <= time <= effect["end"]
