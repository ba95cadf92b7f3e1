"""A season's profile: how far the series moves in each bin of the cycle, smoothly and by sudden jumps.

It holds changes, not levels, so a trend or a level shift leaves no trace in it. Phases are measured in bins.
"""

import numpy as np

from streamguard.core.compiled import Record, inlined, lanes, rare, step

_PASSES = 12.0  # the memory of a bin
_EDGE = 1e-4  # of a bin: rounding must not put a reading on the wrong side of a boundary
_AHEAD = 6  # bins that are sent for before their turn
_MAX_STREAK = 6
_PULSE = 65_535  # in place of a moment: the series jumps and comes back within the bin

BIN = np.dtype(
    [
        ("change", "f4"),  # the mean over past passes
        ("jump", "f4"),
        ("jump_at", "u2"),  # in 65,536ths of the bin
        ("streak", "u1"),  # passes that showed this jump
        ("passes", "u1"),
    ]
)

# A jump that was seen at a point: of size 0 where one was due in vain, and NaN where there was none to speak of.
JUMP = np.dtype([("size", "f8"), ("tolerance", "f8"), ("lasts", "?")], align=True)

SEASON = np.dtype(
    [
        ("bins", "i8"),  # 0 while the season is not in use
        ("first_bin", "i8"),
        ("keeps_last", "?"),  # it remembers its last pass too, for the seasonal-naive forecast
        ("period", "f8"),
        ("origin", "f8"),
        ("start", "f8"),  # the phases between which the series is now moving
        ("end", "f8"),
        # What the profile says of that stretch:
        ("change", "f8"),
        ("last_change", "f8"),
        ("jump", "f8"),
        ("streak", "i8"),
        ("pulse", "f8"),
        ("pulse_streak", "i8"),
        ("known", "?"),
        ("tried", "?"),  # it rests on more than one pass
        # What has been seen of the bin that is under way:
        ("has_jump", "?"),
        ("open_bin", "i8"),
        ("covered", "f8"),
        ("moved", "f8"),
        ("seen_jump", "f8"),
        ("seen_net", "f8"),
        ("seen_at", "f8"),
        ("tolerance", "f8"),
    ],
    align=True,
)


@rare
def begin(season: Record, count: int, period: float, origin: float) -> None:
    """Lay out bins whose boundaries fall on the readings of a regular series. Used ones need `empty` first."""
    season["bins"], season["period"], season["origin"] = count, period, origin
    season["open_bin"], season["covered"], season["moved"], season["has_jump"] = 0, 0.0, 0.0, False


@rare
def empty(season: Record, store: Record) -> None:
    for i in range(season["first_bin"], season["first_bin"] + season["bins"]):
        entry = store["bins"][i]
        entry["change"], entry["jump"], entry["streak"], entry["passes"] = 0.0, 0.0, 0, 0


@inlined
def look_up(season: Record, store: Record, since: float, until: float) -> None:
    """Read what the profile expects between two moments on the season's axis."""
    season["change"], season["last_change"], season["jump"], season["streak"] = 0.0, 0.0, 0.0, 0
    count, season["pulse_streak"] = season["bins"], 0
    season["known"] = season["tried"] = count > 0
    if count == 0:
        return
    per_period = 1 / season["period"]
    turns = (min(since, until) - season["origin"]) * per_period
    start = (turns - np.floor(turns)) * count
    if not start + abs(until - since) < np.inf:
        season["known"], season["start"], season["end"] = False, 0.0, 0.0
        return
    end = start + min(abs(until - since) * per_period, 1.0) * count
    sign = 1.0 if until >= since else -1.0  # the wall clock runs back once a year
    season["start"], season["end"] = start, end if sign > 0 else start
    k = int(start + _EDGE)
    lanes.fetch(store["bins"], season["first_bin"] + k + _AHEAD, 0)
    while k < end - _EDGE or k == int(start + _EDGE):
        place = _wrap(k, count)
        entry = store["bins"][np.uintp(season["first_bin"] + place)]
        overlap = sign * (min(end, k + 1) - max(start, k))
        season["change"] += overlap * entry["change"]
        if season["keeps_last"] and entry["passes"]:
            season["last_change"] += overlap * store["last_changes"][np.uintp(place)]
        season["known"] &= entry["passes"] > 0
        season["tried"] &= entry["passes"] > 1
        if entry["jump_at"] == _PULSE:
            season["pulse"], season["pulse_streak"] = entry["jump"], entry["streak"]
        elif entry["streak"] > season["streak"] and start < k + entry["jump_at"] / 65_536 <= end:
            season["jump"], season["streak"] = sign * entry["jump"], entry["streak"]
        k += 1


@inlined
def learn(season: Record, store: Record, change: float, seen: Record) -> None:
    """Take in the stretch that was last looked up."""
    start, end = season["start"], season["end"]
    if season["bins"] == 0:
        return
    if end - start < 1e-9:
        season["moved"] += change
        return
    middle, slope = (start + end) / 2, change / (end - start)
    k = int(start + _EDGE)
    while k < end - _EDGE or k == int(start + _EDGE):
        if _wrap(k, season["bins"]) != season["open_bin"]:
            _close_bin(season, store, end - start)
            season["open_bin"] = _wrap(k, season["bins"])
        overlap = min(end, k + 1) - max(start, k)
        season["covered"] += overlap
        season["moved"] += overlap * slope
        if k <= middle < k + 1 and not np.isnan(seen["size"]):
            _note_jump(season, seen, middle - k)
        k += 1


@rare
def _note_jump(season: Record, seen: Record, at: float) -> None:
    """Keep the bin's first large jump, and how far they all took the series."""
    if not season["has_jump"] or abs(seen["size"]) > 2 * abs(season["seen_jump"]):
        season["seen_jump"], season["seen_at"], season["tolerance"] = seen["size"], at, seen["tolerance"]
    season["seen_net"] = season["seen_net"] * season["has_jump"] + seen["size"] * seen["lasts"]
    season["has_jump"] = True


@step
def _wrap(k: int, count: int) -> int:
    while k >= count:
        k -= count
    return k


@step
def _close_bin(season: Record, store: Record, stride: float) -> None:
    entry = store["bins"][np.uintp(season["first_bin"] + season["open_bin"])]
    if season["covered"] > 0.5:
        entry["passes"] = min(entry["passes"] + 1, 255)
        change = season["moved"] / season["covered"]
        entry["change"] += (change - entry["change"]) / min(entry["passes"], _PASSES)
        if season["keeps_last"]:
            store["last_changes"][np.uintp(season["open_bin"])] = change
        if season["has_jump"] or entry["streak"]:
            _learn_jump(season, entry, stride)
    season["covered"], season["moved"], season["has_jump"] = 0.0, 0.0, False


@rare
def _learn_jump(season: Record, entry: Record, stride: float) -> None:
    """A jump earns trust by coming again, at the same moment and of about the same size."""
    if not season["has_jump"] and entry["jump"] == 0:
        return
    jump = season["seen_jump"] if season["has_jump"] else 0.0
    came_back = abs(season["seen_net"]) < 0.5 * abs(jump)
    at = _PULSE if came_back else int(min(season["seen_at"], 0.9999) * 65_536)
    on_time = came_back == (entry["jump_at"] == _PULSE) and abs(at - entry["jump_at"]) < 0.6 * 65_536 * stride
    alike = abs(jump - entry["jump"]) < max(0.4 * max(abs(jump), abs(entry["jump"])), season["tolerance"])
    if entry["streak"] and season["has_jump"] and on_time and alike:
        entry["streak"] = min(entry["streak"] + 1, _MAX_STREAK)
        entry["jump"] += (jump - entry["jump"]) / entry["streak"]
    elif entry["streak"] > 2:
        entry["streak"] -= 2
    else:
        entry["jump"], entry["streak"] = jump, 1 if season["has_jump"] else 0
        entry["jump_at"] = at
