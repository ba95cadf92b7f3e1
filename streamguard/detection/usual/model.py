"""What is usual for a series at each time, and how one reading compares with that."""

import numpy as np

from streamguard.core.compiled import Record, lanes, rare, step
from streamguard.core.vocabulary import (
    BY_COURSE,
    BY_DWELL,
    BY_ENVELOPE,
    BY_MEAN,
    BY_RANGE,
    BY_REACH,
    BY_UNREST,
    NO_CAUSE,
)
from streamguard.detection import views as v
from streamguard.detection.durations import DAY, HOUR, readings
from streamguard.detection.usual import calendar, course, envelope, extent
from streamguard.detection.usual.envelope import BOUNDS, SIGNALS
from streamguard.detection.views import VIEWS

_CLIP = 4.0  # ranges beyond the range: a wilder reading would echo in the running means for weeks
_HOLE = 3.5  # cadences
_FAST_RATE = 0.25
_MISS_RATE = 0.12
_RESTLESS_RATE, _RESTLESS = 0.06, 0.55
# Each running mean's memory in seconds, and the fewest and most readings that it may span.
_MEMORIES = np.array(
    [
        (HOUR / 3, 1.7, 100),
        (0.75 * HOUR, 4, 200),
        (1.5 * HOUR, 4, 400),
        (6 * HOUR, 12, 1500),
        (DAY, 24, 5000),
        (7 * DAY, 200, 20_000),
    ]
)
_SHORT, _MEDIUM, _LONG, _SLOW, _DAILY, _WEEKLY = range(len(_MEMORIES))

USUAL = np.dtype(
    [
        ("views", "f4", VIEWS),  # of the last reading, as many are running means
        ("origin", "f8"),  # all else is kept relative to this, so that a large level eats no precision
        ("last", "f8"),
        ("last_steady", "f8"),
        ("stale_until", "f8"),  # after a hole, the envelope's running signals still speak of the time before it
        ("resolution", "f8"),
        ("levels", "f8", 4),  # running means, from the shortest
        ("unrests", "f8", 3),
        ("restless", "f8"),  # the share of the last readings at which the unrest was above its envelope
        ("rates", "f8", len(_MEMORIES)),
        ("cadence", "f8"),  # that they are for
        ("half_hour", "i8"),
        ("extent", extent.EXTENT),
        ("envelope", envelope.ENVELOPE),
        ("course", course.COURSE),
    ],
    align=True,
)
BINS = np.dtype([("envelope", envelope.BINS), ("course", course.BINS)], align=True)


@step
def observe(usual: Record, bins: Record, sample: Record, result: Record) -> None:
    """Fill in the comparison for a reading, and learn from it."""
    views, span, rates = usual["views"], usual["extent"], usual["rates"]
    if not span["count"]:
        usual["origin"] = sample["value"] - sample["miss"]
    extent.follow(span, sample, result)
    place = calendar.place(sample["local"])
    if int(place) != usual["half_hour"]:
        _turn(usual, bins, sample, int(place))
    reach = _CLIP * result["range"]
    value = min(max(sample["value"], span["low"] - reach), span["high"] + reach)
    views[v.BEYOND] = value - min(max(value, span["low"]), span["high"])
    value -= usual["origin"]
    if sample["steady"] - usual["last_steady"] > _HOLE * sample["cadence"] and span["count"] > 1:
        _bridge(usual, sample, value)
    usual["last_steady"] = sample["steady"]
    _follow_misses(views, sample, reach + result["range"])
    _follow_levels(usual, views, value, result["far"])

    centre = course.at(usual["course"], calendar.share(place, sample["cadence"]))
    if not result["dead"]:
        course.learn(usual["course"], value, value - centre, rates[_DAILY])
    stray = views[v.STRAY] = value - centre if usual["course"]["known"] else 0.0
    _ease(views, v.SHORT_STRAY, stray, rates[_SHORT])
    _ease(views, v.LONG_STRAY, stray, rates[_LONG])

    envelope.observe(usual["envelope"], value, usual["levels"][1], usual["unrests"][1], views, v.OUTSIDE)
    if sample["steady"] < usual["stale_until"]:
        views[v.MEAN_OUTSIDE] = views[v.UNREST_OUTSIDE] = views[v.REACH_OUTSIDE] = 0.0
    short, medium, excess = usual["unrests"][0], usual["unrests"][1], views[v.UNREST_OUTSIDE]
    is_restless = (excess > 0) & (short > 1.2 * (medium - excess))  # the medium one alone may be a step's echo
    usual["restless"] += _RESTLESS_RATE * (is_restless + 1e-32 - usual["restless"])
    outside, result["restless"] = views[v.OUTSIDE], usual["restless"] > _RESTLESS
    scaled = outside / (envelope.width(usual["envelope"]) + 0.02 * result["range"]) if outside else 0.0
    _ease(views, v.LASTING, outside, rates[_MEDIUM])
    _ease(views, v.SCALED_OUTSIDE, min(max(scaled, -10), 10), rates[_SHORT])

    result["resolution"] = usual["resolution"]
    lanes.store(result["views"], lanes.load(views, VIEWS))
    result["usual"], result["visits"] = _within(span, usual["origin"] + centre), usual["envelope"]["visits"]
    result["readings"], result["days"] = span["count"], span["count"] * rates[_DAILY]


@step
def covered(usual: Record, last: float) -> tuple[float, float]:
    """The lowest and highest that the series has truly been. Until that is known, its `last` reading gives a sign."""
    return extent.covered(usual["extent"]) if usual["extent"]["count"] else (0.0 if last >= 0 else -np.inf, np.inf)


@rare
def at(usual: Record, bins: Record, local: float, cadence: float) -> tuple[float, float, float]:
    """The usual course at any time on the wall clock, and the lowest and highest readings that are usual then."""
    half_hour, origin, bounds = int(calendar.place(local)), usual["origin"], lanes.room(BOUNDS)
    centre = origin + course.look_up(usual["course"], bins["course"], half_hour, usual["levels"][3])
    centre = _within(usual["extent"], centre)
    if not envelope.read(bins["envelope"], half_hour, calendar.leeway(cadence), bounds):
        low, high = extent.covered(usual["extent"])
        return centre, low, high
    return centre, min(origin - bounds[SIGNALS], centre), max(origin + bounds[0], centre)


@rare
def explain(usual: Record, comparison: Record, view: int, value: float, event: Record) -> None:
    """Write into an event the figures behind one view of the last reading."""
    signals, bounds, signal = usual["envelope"]["signals"], usual["envelope"]["bounds"], view - v.OUTSIDE
    cause, seen, low, high = BY_COURSE, value, comparison["usual"], comparison["usual"]
    if view == v.MISS:
        cause = NO_CAUSE
    elif view == v.BEYOND:
        cause, low, high = BY_RANGE, comparison["low"], comparison["high"]
    elif view == v.DWELL:
        cause, seen = BY_DWELL, np.rint(usual["views"][view] / usual["rates"][_DAILY])
        low = high = usual["origin"] + usual["levels"][3]
    elif 0 <= signal < SIGNALS:
        origin = 0.0 if view == v.UNREST_OUTSIDE else usual["origin"]
        cause = (BY_ENVELOPE, BY_MEAN, BY_UNREST, BY_REACH)[signal]
        seen = origin + (signals[signal] if usual["views"][view] > 0 else -signals[SIGNALS + signal])
        low, high = origin - bounds[SIGNALS + signal], origin + bounds[signal]
        if cause == BY_REACH:  # only one side of it has a meaning
            low, high = (-np.inf, high) if usual["views"][view] > 0 else (low, np.inf)
    event["cause"], event["seen"], event["low"], event["high"] = cause, seen, low, high


@rare
def _bridge(usual: Record, sample: Record, value: float) -> None:
    """What the series did in a hole was no step, as far as it was foretold."""
    moved, unseen = (
        value - sample["miss"] - usual["last"],
        (sample["steady"] - usual["last_steady"]) / sample["cadence"],
    )
    usual["last"] += moved
    for i, rate in enumerate((1.0, usual["rates"][_LONG], usual["rates"][_SLOW])):
        usual["levels"][i] += moved * min(rate * unseen, 1.0)
    usual["stale_until"] = sample["steady"] + sample["cadence"] * min(2 * unseen, 2 / usual["rates"][_LONG])


@step
def _within(span: Record, value: float) -> float:
    """A level and a profile can add up to what the series has never been."""
    low, high = extent.covered(span)
    return min(max(value, low), high)


@step
def _ease(views: np.ndarray, view: int, target: float, rate: float) -> None:
    """Move a running mean. It stops short of 0, as some processors are very slow on the smallest floats."""
    views[view] += rate * (target + 1e-32 - views[view])


@step
def _follow_misses(views: np.ndarray, sample: Record, limit: float) -> None:
    miss = views[v.MISS] = min(max(sample["miss"], -limit), limit)
    _ease(views, v.LONG_MISS, miss, _MISS_RATE)
    scaled = views[v.SCALED_MISS] = min(max(sample["miss"] / sample["deviation"], -1e3), 1e3)
    _ease(views, v.SCALED_LONG_MISS, min(max(scaled, -20), 20), _FAST_RATE)


@step
def _follow_levels(usual: Record, views: np.ndarray, value: float, far: bool) -> None:
    levels, unrests, rates, youth = usual["levels"], usual["unrests"], usual["rates"], 1 / usual["extent"]["count"]
    change, usual["last"] = value - usual["last"], value
    views[v.CHANGE], views[v.JOLT] = change, value - levels[0]
    if change and usual["extent"]["count"] > 1 and not 0 < usual["resolution"] < abs(change):
        usual["resolution"] = abs(change)
    lasting = 0.0 if far else max(rates[_WEEKLY], youth)
    for i, rate in enumerate((_FAST_RATE, max(rates[_LONG], youth), max(rates[_SLOW], youth), lasting)):
        levels[i] += rate * (value - levels[i])
    for i, rate in enumerate((_FAST_RATE, max(rates[_MEDIUM], youth), lasting)):
        unrests[i] += rate * (abs(change) - unrests[i])
    views[v.LEVEL], views[v.SWELL] = value - levels[3], levels[0] - levels[1]
    for i in range(3):
        views[v.SHORT_LEVEL + i] = levels[i] - levels[3]
    for i in range(2):
        views[v.SHORT_UNREST + i] = unrests[i] - unrests[2]
    side = -np.copysign(1.0, levels[3] - value)
    views[v.DWELL] = side * (rates[_DAILY] + max(side * views[v.DWELL], 0.0))


@step
def _turn(usual: Record, bins: Record, sample: Record, now: int) -> None:
    for i in range(len(_MEMORIES) if sample["cadence"] != usual["cadence"] else 0):
        usual["rates"][i] = 1 / readings(sample, _MEMORIES[i, 0], _MEMORIES[i, 1], _MEMORIES[i, 2])
    envelope.turn(usual["envelope"], bins["envelope"], usual["half_hour"], now, calendar.leeway(sample["cadence"]))
    course.turn(usual["course"], bins["course"], usual["half_hour"], now, usual["levels"][3])
    usual["half_hour"], usual["cadence"] = now, sample["cadence"]
