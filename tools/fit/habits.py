"""Healthy sensors, drawn at random: schedules, jobs, cycles, loads and weather, none of which repeats exactly."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from tools.fit.corpus import HEALTHY, Series

HOUR, DAY = 3600, 86_400
_MONDAY = 1_672_617_600
# Seconds between readings, and the days that such a series lasts.
_CADENCES = {10: 3, 60: 18, 120: 24, 300: 42, 600: 42, 900: 49, 1800: 56, 3600: 70, DAY: 400}
_SHARES = (0.02, 0.15, 0.04, 0.21, 0.11, 0.2, 0.05, 0.1, 0.12)
_WEEKS = ([1] * 5 + [0, 0], [1] * 7, [1] * 6 + [0], [1] * 5 + [0.5, 0], [0] + [1] * 6, [1] * 4 + [0, 0, 1])


class Clock:
    """The times of one series, and random things that vary over them."""

    def __init__(self, random: np.random.Generator, cadence: int, days: int) -> None:
        self.random, self.cadence = random, cadence
        start = random.choice([0, random.integers(7 * DAY) // cadence * cadence])
        self.seconds = start + np.arange(0, days * DAY, cadence)
        self.days, self.hours = self.seconds // DAY, self.seconds % DAY / HOUR

    def size(self, low: float, high: float) -> float:
        """A size whose order of magnitude is what is uncertain."""
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def each(self, counts: np.ndarray, deviation: float) -> np.ndarray:
        """A normal draw for each day, run or cycle."""
        return self.random.normal(0, deviation, counts.max() + 1)[counts]

    def wander(self, seconds: float) -> np.ndarray:
        """Red noise of unit variance."""
        kept = np.exp(-self.cadence / seconds)
        shocks = self.random.normal(0, np.sqrt(1 - kept**2), len(self.seconds))
        return lfilter([1], [1, -kept], shocks, zi=[kept * self.random.normal()])[0]

    def inertia(self, signal: np.ndarray, longest: float) -> np.ndarray:
        if self.random.random() < 0.45:
            return signal
        kept = np.exp(-self.cadence / self.size(longest / 15, longest))
        return lfilter([1 - kept], [1, -kept], signal, zi=[kept * signal[0]])[0]

    def week(self) -> np.ndarray:
        """How busy each reading's day is."""
        week = np.array(_WEEKS[self.random.choice(len(_WEEKS), p=(0.5, 0.25, 0.08, 0.09, 0.04, 0.04))], float)
        rest = self.random.choice([0, self.random.uniform(0.2, 0.8)], p=(0.65, 0.35))
        return (rest + (1 - rest) * week)[self.days % 7]


def schedule(clock: Clock) -> np.ndarray:
    """Opening hours, shifts or meals."""
    random, jitter = clock.random, clock.size(0.01, 0.4)
    spells = random.choice([1, 1, 2, 3])
    edges = np.sort(random.uniform(4, 23, 2 * spells)) if spells > 1 else random.uniform([4, 14], [10, 23])
    load = np.zeros(len(clock.seconds))
    for start, stop in edges.reshape(-1, 2):
        hours = clock.hours - clock.each(clock.days, jitter), clock.hours - clock.each(clock.days, jitter)
        load += random.uniform(0.5, 1) * ((hours[0] >= start) & (hours[1] < max(stop, start + 1)))
    if random.random() < 0.15:  # round the clock, from one day's first shift to the next's
        load = np.roll(clock.week(), int(random.choice([0, edges[0]]) * HOUR / clock.cadence))
        return clock.inertia(load * np.exp(clock.each(clock.days // 7, clock.size(0.002, 0.1))), 2 * HOUR)
    load *= clock.week() * np.exp(clock.each(clock.days, clock.size(0.02, 0.18)))
    return clock.inertia(load * random.choice([1, 1, 1, -1]), 2 * HOUR)


def traffic(clock: Clock) -> np.ndarray:
    """A smooth day with a peak or two."""
    random, load = clock.random, np.zeros(len(clock.seconds))
    hours = clock.hours + clock.inertia(clock.each(clock.days, clock.size(0.02, 0.4)), HOUR)
    for _ in range(random.integers(1, 4)):
        angle = (hours - random.uniform(6, 22)) * np.pi / 12
        load += random.uniform(0.3, 1) * np.exp(clock.size(0.7, 10) * (np.cos(angle) - 1))
    drift = clock.size(0.02, 0.15) * clock.wander(clock.size(HOUR, 2 * DAY))
    return load / load.max() * clock.inertia(np.maximum(clock.week(), 0.3), 2 * HOUR) * np.exp(drift)


def jobs(clock: Clock) -> np.ndarray:
    """Something that a timer starts: a backup, a defrost, a flush."""
    random = clock.random
    period = HOUR * random.choice([1, 2, 3, 4, 6, 8, 12, 24, 24, 24, 24, 168])
    length = max(clock.size(600, min(period / 3, 4 * HOUR)), clock.cadence)
    count, since = np.divmod(clock.seconds + random.integers(period), period)
    since = since - 0.2 * period - clock.each(count, min(clock.size(20, 900), period / 25))
    running = (since >= 0) & (since < length * np.exp(clock.each(count, clock.size(0.02, 0.2))))
    load = running * np.exp(clock.each(count, clock.size(0.02, 0.18)))
    return clock.inertia(load * random.choice([1, 1, 1, -1]), length)


def cycle(clock: Clock) -> np.ndarray:
    """A controller that works between two limits, at a pace of its own."""
    random = clock.random
    period = max(clock.size(1200, 40 * HOUR), 4 * clock.cadence)
    pace = np.exp(clock.size(0.02, 0.5) * clock.wander(period))
    count, phase = np.divmod(np.cumsum(pace) * clock.cadence / period + random.random(), 1)
    duty = random.choice([0.02, 0.98, random.uniform(0.15, 0.85), random.uniform(0.15, 0.85)])
    if 0.1 < duty < 0.9 and random.random() < 0.6:
        return clock.inertia(1.0 * (phase < duty), period / 5)
    return np.interp(phase, [0, duty, 1], [0, 1, 0]) * np.exp(clock.each(count.astype(int), clock.size(0.002, 0.08)))


def demand(clock: Clock) -> np.ndarray:
    """Appliances, lifts or taps, used when someone wants them."""
    random, count = clock.random, len(clock.seconds)
    awake = np.abs(traffic(clock)) ** 2 if random.random() < 0.6 else np.ones(count)
    load = np.zeros(count)
    for _ in range(random.integers(1, 4)):
        each_day, height, spread = clock.size(3, 30), random.uniform(0.3, 1), clock.size(0.01, 0.25)
        length, own = clock.size(200, min(2 * HOUR, 0.3 * DAY / each_day)) / clock.cadence, np.zeros(count)
        for at in np.flatnonzero(random.random(count) < awake / awake.mean() * each_day * clock.cadence / DAY):
            own[at : at + 1 + int(length * random.uniform(0.4, 1.6))] = height * np.exp(random.normal(0, spread))
        load += own
    return clock.inertia(load, HOUR)


def weather(clock: Clock) -> np.ndarray:
    """Air, water or sunlight."""
    random = clock.random
    day = np.cos((clock.hours - random.uniform(11, 16)) * np.pi / 12)
    fronts = clock.inertia(clock.wander(clock.size(6 * HOUR, 5 * DAY)), 3 * HOUR)
    if random.random() < 0.35:
        cover = fronts + clock.size(0.3, 1.5) * clock.wander(clock.size(600, 2 * HOUR)) + random.uniform(0, 1.5)
        return np.maximum(day + random.uniform(-0.3, 0.3), 0) * (0.6 + 0.4 * np.tanh(cover))
    return random.uniform(0, 0.5) * day * np.exp(0.25 * clock.wander(DAY)) + clock.size(0.03, 0.3) * fronts


def steady(clock: Clock) -> np.ndarray:
    """A level, a trend or a random walk."""
    random, count = clock.random, len(clock.seconds)
    walk = np.cumsum(random.normal(size=count)) / np.sqrt(count) * clock.size(0.3, 30)
    return [np.zeros(count), np.zeros(count), walk, np.linspace(0, random.normal(0, 10), count)][random.integers(4)]


def showers(clock: Clock) -> np.ndarray:
    """Rain, errors or bursts of work: nothing for most of the time, and then any amount."""
    wet = clock.wander(clock.cadence * clock.size(1, 30)) > clock.random.uniform(0, 1.5)
    return wet * clock.random.gamma(clock.size(0.6, 2), 0.2, len(wet))


def calendar(clock: Clock) -> np.ndarray:
    """Daily totals, with a week and a year."""
    year = np.cos(2 * np.pi * (clock.days / 365.25 + clock.random.random()))
    if clock.random.random() < 0.2:
        return showers(clock) * (1 + year)
    week = clock.week() if clock.random.random() < 0.5 else 1 + clock.each(clock.days % 7, clock.size(0.03, 0.2))
    return week * (1 + clock.random.uniform(0, 0.3) * year + clock.size(0.01, 0.1) * clock.wander(10 * DAY))


HABITS = (schedule, traffic, jobs, cycle, demand, weather, steady, showers)
_HABIT_SHARES = (0.25, 0.12, 0.18, 0.14, 0.08, 0.09, 0.1, 0.04)


def healthy(random: np.random.Generator, habit: Callable[[Clock], np.ndarray] | None = None) -> Series:
    cadence = int(random.choice(list(_CADENCES), p=_SHARES))
    clock = Clock(random, cadence, _CADENCES[cadence])
    habit = habit or (calendar if cadence == DAY else HABITS[random.choice(len(HABITS), p=_HABIT_SHARES)])
    signal = habit(clock)
    if cadence < DAY and random.random() < 0.3:
        signal = signal + clock.size(0.1, 0.8) * HABITS[random.integers(len(HABITS))](clock)
    values = _measured(clock, signal - signal.min() + random.choice([0, clock.size(0.05, 10)], p=(0.15, 0.85)))
    if np.mean(signal == 0) > 0.3 and random.random() < 0.3:  # a meter that reads exactly 0 while nothing runs
        values = np.where(signal == 0, 0, values - np.median(values[signal == 0]))
    return Series(habit.__name__, _MONDAY + clock.seconds, values, np.full(len(values), HEALTHY))


def _measured(clock: Clock, level: np.ndarray) -> np.ndarray:
    """What a sensor makes of a level: counts, or readings with noise of some kind and a last digit."""
    random, size, level = clock.random, clock.size(0.004, 0.09), level + (not level.any())
    if random.random() < 0.12:
        return random.poisson(level / level.mean() * clock.size(0.3, 2000)).astype(float)
    noise = random.standard_t(random.choice([6, 100, 100]), len(level))
    noise += random.choice([0, random.uniform(0.5, 2)]) * clock.wander(clock.size(600, 4 * HOUR))
    if random.random() < 0.25:
        skew = random.uniform(0.2, 0.7)
        noise = np.expm1(skew * np.clip(noise / noise.std(), -4.5, 4.5)) / skew
    values = level + size * noise * (level / level.max() if random.random() < 0.45 else 1)
    digit = size * clock.size(0.01, 3)
    return np.round(values / digit) * digit * 100
