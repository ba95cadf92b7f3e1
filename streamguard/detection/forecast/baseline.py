"""The forecast: the last reading, plus a learned blend of guesses at the next change."""

import numpy as np

from streamguard.core.compiled import Record, inlined, rare, step
from streamguard.detection.durations import YEAR
from streamguard.detection.forecast import cycles, regression, season
from streamguard.detection.options import FIND_SEASONS

DAY, WEEK, CYCLE = range(3)
DAY_BINS, WEEK_BINS, CYCLE_BINS = 288, 336, cycles.MAX_PERIOD
MOST_BINS = max(DAY_BINS, WEEK_BINS, CYCLE_BINS)
_DAY_SECONDS, _WEEK_SECONDS = 86_400.0, 604_800.0

# The features. A pull is the way from the last reading to a running level; a seasonal level moves with its profile.
_LAST_CHANGE, _TREND, _FAST_PULL, _SLOW_PULL, _LAST_DAY_CHANGE, _NAIVE_CHANGE = range(6)
_SEASON_CHANGE, _SEASON_PULL = 6, 9
_FAST_RATE = 0.25
_SLOW_RATE = 0.02
_SEASON_RATE = 0.08
_TREND_RATE = 0.08
_COMMON_SPIKES = 0.02  # of the readings
_MAX_COAST = 64  # steps that bridge a hole, however long it is
_DRIFT = 0.02  # the variance that each unseen point adds, however little the series persists

# Where the series stands. It is small, so it can be set aside while readings are in doubt.
MOTION = np.dtype(
    [
        ("steady", "f8"),
        ("local", "f8"),
        ("tick", "f8"),  # cadences so far: the axis of a cycle
        ("value", "f8"),
        ("change", "f8"),
        ("day_change", "f8"),
        ("trend", "f8"),
        ("fast_pull", "f8"),
        ("slow_pull", "f8"),
        ("season_pulls", "f8", 3),
        ("pace", "f8"),  # the largest change that the last real reading could lead one to expect
        ("doubt", "f8"),  # the variance that unseen points have added, in units of the one-step variance
    ],
    align=True,
)

_STORE = np.dtype([("bins", season.BIN, DAY_BINS + WEEK_BINS + CYCLE_BINS), ("last_changes", "f4", MOST_BINS)])

BASELINE = np.dtype(
    [
        ("motion", MOTION),
        ("next_steady", "f8"),  # the moment that was last forecast
        ("next_local", "f8"),
        ("next_tick", "f8"),
        ("features", "f8", regression.FEATURES),
        ("smooth", "f8"),  # the forecast change, without a jump
        ("jump", "f8"),  # a jump that is due
        ("maybe_jump", "f8"),  # one that a season has shown, but not yet often enough
        ("pulse", "f8"),  # a spike that is due at about this time
        ("spike_rate", "f8"),
        ("seen", season.JUMP),
        ("persistence", "f8"),  # the share of a surprise that carries into the next forecast
        ("cycle_by_clock", "?"),
        ("yearly", "?"),  # the cycle is the year
        ("seasons", season.SEASON, 3),
        ("regression", regression.REGRESSION),
        ("store", _STORE),
    ],
    align=True,
)


@rare
def begin(baseline: Record, point: Record, cadence: float, timed: bool, options: Record) -> None:
    """Start from this point, with the seasons that the cadence and the settings allow."""
    motion, seasons = baseline["motion"], baseline["seasons"]
    motion["steady"], motion["local"], motion["value"] = point["steady"], point["local"], point["value"]
    seasons[WEEK]["first_bin"], seasons[CYCLE]["first_bin"] = DAY_BINS, DAY_BINS + WEEK_BINS
    points, seconds = options["season_points"], options["season_seconds"]
    weekly = timed and (points == FIND_SEASONS or seconds == _WEEK_SECONDS)
    daily = weekly or (timed and seconds == _DAY_SECONDS)
    baseline["cycle_by_clock"] = timed and seconds > 0 and not daily
    for which in range(3):
        period = (_DAY_SECONDS, _WEEK_SECONDS, seconds if baseline["cycle_by_clock"] else points)[which]
        by_clock = which != CYCLE or baseline["cycle_by_clock"]
        count = int(min(np.rint(period / cadence if by_clock else period), (DAY_BINS, WEEK_BINS, CYCLE_BINS)[which]))
        wanted = count >= 2 and (daily, weekly, True)[which]
        season.begin(seasons[which], count if wanted else 0, period, point["local"] if by_clock else 0.0)
    if timed and cadence > 0.9 * _DAY_SECONDS and (points == FIND_SEASONS or abs(seconds / YEAR - 1) < 0.01):
        _follow_year(baseline, cadence)
    seasons[DAY if seasons[DAY]["bins"] else CYCLE]["keeps_last"] = True


@step
def _follow_year(baseline: Record, cadence: float) -> None:
    """In readings, as months are of uneven length. A daily series has a bin for each week."""
    period = YEAR / cadence if cadence < 3 * _WEEK_SECONDS else np.rint(YEAR / cadence)
    baseline["cycle_by_clock"], baseline["yearly"] = False, period >= 2
    season.begin(baseline["seasons"][CYCLE], min(int(np.rint(period)), 52) if period >= 2 else 0, period, 0.0)


@step
def follow_cycle(baseline: Record, period: float, cadence: float) -> None:
    """Use a period that was found in the data, unless the calendar covers it."""
    cycle, tick = baseline["seasons"][CYCLE], baseline["motion"]["tick"]
    for which in (DAY, WEEK):
        other = baseline["seasons"][which]
        times = period * cadence / other["period"]
        if other["bins"] and times > 0.5 and abs(times / np.rint(times) - 1) < 0.04:
            return
    times = max(period / cycle["period"], cycle["period"] / period)
    if baseline["yearly"] and period > 0.2 * cycle["period"] and abs(times / np.rint(times) - 1) < 0.1:
        return
    baseline["yearly"] = False
    if cycle["bins"] and abs(period / cycle["period"] - 1) < 0.015:
        cycle["origin"] = tick - (tick - cycle["origin"]) * period / cycle["period"]  # keeps the phase
        cycle["period"] = period
    else:
        season.empty(cycle, baseline["store"])
        season.begin(cycle, int(min(np.rint(period), CYCLE_BINS)), period, tick)


@inlined
def forecast(baseline: Record, point: Record, cadence: float) -> float:
    """The value expected at this point. Any points skipped on the way are taken to have been as expected."""
    motion = baseline["motion"]
    elapsed = point["steady"] - motion["steady"]
    if abs(point["local"] - motion["local"] - elapsed) > 7200:  # more than a clock change: the clock was set
        motion["local"] = point["local"] - elapsed
    ticks = _bridge(baseline, point, np.floor(elapsed / cadence + 0.4)) if elapsed >= 1.6 * cadence else 1.0
    baseline["next_steady"], baseline["next_local"] = point["steady"], point["local"]
    baseline["next_tick"] = motion["tick"] + ticks
    _look_ahead(baseline)
    return motion["value"] + baseline["smooth"] + baseline["jump"]


@rare
def _bridge(baseline: Record, point: Record, ticks: float) -> float:
    """Coast through a hole of so many cadences, but for the last stride. Returns the cadences in that."""
    motion = baseline["motion"]
    for left in range(int(min(ticks, _MAX_COAST)), 1, -1):
        stride = np.floor(ticks / left)
        baseline["next_steady"] = motion["steady"] + (point["steady"] - motion["steady"]) * (stride / ticks)
        baseline["next_local"] = motion["local"] + (point["local"] - motion["local"]) * (stride / ticks)
        baseline["next_tick"], ticks = motion["tick"] + stride, ticks - stride
        _look_ahead(baseline)
        coast(baseline)
    return ticks


@inlined
def _look_ahead(baseline: Record) -> None:
    motion, seasons, features = baseline["motion"], baseline["seasons"], baseline["features"]
    for which in range(3):
        by_clock = which != CYCLE or baseline["cycle_by_clock"]
        since = motion["local"] if by_clock else motion["tick"]
        until = baseline["next_local"] if by_clock else baseline["next_tick"]
        season.look_up(seasons[which], baseline["store"], since, until)
        known = seasons[which]["known"]
        if which == WEEK and not known:
            seasons[WEEK]["change"] = seasons[DAY]["change"]
        features[_SEASON_CHANGE + which] = seasons[which]["change"] if known else 0.0
        features[_SEASON_PULL + which] = motion["season_pulls"][which] if known else 0.0
    if seasons[WEEK]["known"]:  # as what the week adds to the day, so that its first use changes little
        features[_SEASON_CHANGE + WEEK] -= features[_SEASON_CHANGE + DAY]
        features[_SEASON_PULL + WEEK] -= features[_SEASON_PULL + DAY]
    main = seasons[DAY] if seasons[DAY]["bins"] else seasons[CYCLE]
    features[_LAST_CHANGE], features[_TREND] = motion["change"], motion["trend"]
    features[_FAST_PULL], features[_SLOW_PULL] = motion["fast_pull"], motion["slow_pull"]
    features[_LAST_DAY_CHANGE], features[_NAIVE_CHANGE] = motion["day_change"], main["last_change"] - main["change"]
    # Fed on its own forecasts an autoregression can run away, so it is held to what real readings have shown.
    limit = motion["pace"] + 2 * (abs(main["change"]) + abs(seasons[WEEK]["change"]) + abs(seasons[CYCLE]["change"]))
    baseline["smooth"] = min(max(regression.predict(baseline["regression"], features), -limit), limit)
    _expect_jump(baseline)


@inlined
def _expect_jump(baseline: Record) -> None:
    """The week's word counts over the day's, and the day's over the cycle's."""
    baseline["jump"] = baseline["maybe_jump"] = baseline["pulse"] = 0.0
    chance = contaminated(baseline)  # where spikes are common, a few alike prove less
    for which in (CYCLE, DAY, WEEK):
        profile = baseline["seasons"][which]
        streak = profile["streak"] - (chance and which == WEEK)
        if profile["pulse_streak"] >= (4 if chance else 2):
            baseline["pulse"] = profile["pulse"]
        if streak > 1:
            baseline["jump"] = profile["jump"]
            baseline["maybe_jump"] = profile["jump"] if streak > 2 or chance else 0.0
        elif streak == 1 and not chance:
            baseline["maybe_jump"] = profile["jump"]


@step
def contaminated(baseline: Record) -> bool:
    """Whether brief faults are so common that they are the first explanation of anything odd."""
    return baseline["spike_rate"] > _COMMON_SPIKES


@rare
def coast(baseline: Record) -> None:
    """Pass the point that was just forecast without seeing it."""
    motion = baseline["motion"]
    doubt = min(baseline["persistence"], 1.1) ** 2 * (1 + motion["doubt"]) + _DRIFT
    _advance(baseline, baseline["smooth"], baseline["jump"])
    motion["doubt"] = min(max(doubt, motion["doubt"] + _DRIFT), 1e4)


@inlined
def _advance(baseline: Record, change: float, jump: float) -> None:
    """Levels are kept as pulls, relative to the last value, so a jump carries them all along."""
    motion, seasons, pulls = baseline["motion"], baseline["seasons"], baseline["motion"]["season_pulls"]
    youth = 1 / (baseline["regression"]["count"] + 1)
    motion["steady"], motion["local"], motion["tick"] = (
        baseline["next_steady"],
        baseline["next_local"],
        baseline["next_tick"],
    )
    motion["value"] += change + jump
    motion["change"], motion["doubt"] = change, 0.0
    motion["day_change"] = seasons[DAY]["change"] if seasons[DAY]["bins"] else seasons[CYCLE]["change"]
    motion["trend"] += max(_TREND_RATE, youth) * (change - motion["trend"])
    motion["fast_pull"] = (1 - max(_FAST_RATE, youth)) * (motion["fast_pull"] - change)
    motion["slow_pull"] = (1 - max(_SLOW_RATE, youth)) * (motion["slow_pull"] - change)
    for which in range(3):
        pull = (1 - _SEASON_RATE) * (pulls[which] + seasons[which]["change"] - change)
        pulls[which] = pull if seasons[which]["known"] else pulls[DAY] if which == WEEK else 0.0


@inlined
def learn(baseline: Record, error: float, scale: float, surprise: float, reach: float) -> None:
    """Take in the point that was just forecast. `error` is the part of its miss that is noise, of about this `scale`.

    `surprise` is how far its change missed the forecast one; beyond `reach` it counts as a jump.
    """
    motion, smooth, due = baseline["motion"], baseline["smooth"], baseline["jump"]
    change, limit = smooth + error, abs(smooth) + 2 * reach
    change = min(max(change, -limit), limit)  # the rest of a wild change is a step of the level
    seen, jumped = baseline["seen"], abs(surprise) > reach
    jump = due + surprise if jumped or due != 0 else np.nan
    seen["size"], seen["tolerance"] = 0.0 if jumped and abs(jump) < 0.7 * reach else jump, 0.7 * reach
    seen["lasts"] = True
    for which in range(3):
        season.learn(baseline["seasons"][which], baseline["store"], change, seen)
    baseline["spike_rate"] *= 1 - 1 / min(baseline["regression"]["count"] + 50, 300)
    if error != 0 and baseline["motion"]["doubt"] == 0:
        _fit(baseline, change, scale * scale + error * error * (1 / 6))
    _advance(baseline, change, due)
    if error != 0:
        pulls = abs(motion["fast_pull"]) + abs(motion["slow_pull"]) + abs(motion["season_pulls"][DAY])
        motion["pace"] = 2 * abs(change) + abs(motion["trend"]) + min(pulls, 2 * reach)


@rare
def learn_spike(baseline: Record, size: float, reach: float) -> None:
    """Pass a point that was a brief fault. The seasons only note it, in case it comes again at the same time."""
    seen, due = baseline["seen"], baseline["jump"]
    seen["size"], seen["tolerance"], seen["lasts"] = due if due else size, 0.7 * reach, due != 0
    for which in range(3):
        season.learn(baseline["seasons"][which], baseline["store"], baseline["smooth"], seen)
    baseline["spike_rate"] += 1 / min(baseline["regression"]["count"] + 50, 300)
    _advance(baseline, baseline["smooth"], due)


@inlined
def _fit(baseline: Record, change: float, variance: float) -> None:
    features, weights = baseline["features"], baseline["regression"]["weights"]
    leverage = (features[_LAST_CHANGE] ** 2 + features[_FAST_PULL] ** 2) * 0.001
    if regression.observe(baseline["regression"], features, change, 1 / max(variance + leverage, 1e-60)):
        carried = 1 + weights[_LAST_CHANGE] + _TREND_RATE * weights[_TREND]
        carried -= (1 - _FAST_RATE) * weights[_FAST_PULL] + (1 - _SLOW_RATE) * weights[_SLOW_PULL]
        carried -= (1 - _SEASON_RATE) * (weights[_SEASON_PULL + DAY] + weights[_SEASON_PULL + CYCLE])
        baseline["persistence"] = max(carried, 0.0)
