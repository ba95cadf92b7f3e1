"""Remembers the level that a series left, so that a return to it, as of an on/off load, is no surprise."""

import numpy as np

from streamguard.core.compiled import Record, step

PROBATION = 40  # readings after a shift in which a return ends the same incident
_YOUNG = 400  # readings; until then one shift may well be half of a habit
_FORETOLD = 150  # readings less to wait for each switch that a season foretold: it needs no allowance
_LONGEST_WAIT = 5000

SWITCH = np.dtype(
    [
        ("way_back", "f8"),
        ("switches", "i8"),  # between these same two levels
        ("last", "i8"),  # these two count readings
        ("until", "i8"),
        ("returned", "?"),
    ],
    align=True,
)


@step
def way_back(switch: Record, count: int) -> float:
    """The jump to the other level while that is to be expected, else 0."""
    return switch["way_back"] if count <= switch["until"] else 0.0


@step
def shifted(switch: Record, size: float, deviation: float, count: int) -> None:
    """Take in a level shift that came as a surprise."""
    if _is_detail(switch, size, count):
        switch["way_back"] -= size
        return
    back = abs(abs(size) - abs(switch["way_back"])) < max(1.2 * deviation, 0.1 * abs(size))
    switch["switches"] = switch["switches"] + 1 if back else 1
    _turn(switch, size, count)


@step
def pulsed(switch: Record, size: float, deviation: float, count: int) -> None:
    """Take in a visit to another level that was too short to count as two shifts."""
    if _is_detail(switch, size, count):
        return
    again = abs(size - switch["way_back"]) < max(1.2 * deviation, 0.1 * abs(size)) and count - switch["last"] < _YOUNG
    switch["switches"] = switch["switches"] + 2 if again else 2
    _turn(switch, -size, count)


@step
def expects(switch: Record, moved: float, reach: float, count: int) -> bool:
    """Whether a jump of this size is the switch that is awaited."""
    back = way_back(switch, count)
    return back != 0 and abs(moved - back) <= min(reach + 0.1 * abs(back), 0.5 * abs(back))


@step
def switched(switch: Record, moved: float, reach: float, count: int) -> None:
    """Take in a jump that came as no surprise, if it is that switch."""
    if expects(switch, moved, reach, count):
        switch["switches"] += 1
        switch["returned"] = True
        _turn(switch, switch["way_back"] + (moved - switch["way_back"]) / 4, count)


@step
def jumped(switch: Record, jump: float, reach: float) -> None:
    """Keep track of the side that the series is on when a season foretold the switch."""
    if abs(jump - switch["way_back"]) < reach + 0.1 * abs(jump):
        switch["way_back"] = -switch["way_back"]
        switch["until"] -= _FORETOLD


@step
def _is_detail(switch: Record, size: float, count: int) -> bool:
    """A small move does not end a habit of large ones."""
    return switch["switches"] > 2 and abs(size) < abs(way_back(switch, count)) / 2


@step
def _turn(switch: Record, size: float, count: int) -> None:
    if switch["switches"] > 2 or count < _YOUNG:
        wait = min(max(5 * (count - switch["last"]), min(20 * switch["switches"], _YOUNG) + _YOUNG // 2), _LONGEST_WAIT)
        switch["until"] = max(switch["until"], count + wait)
    else:
        switch["until"] = count + PROBATION * (switch["switches"] == 1)
    switch["way_back"], switch["last"] = -size, count
