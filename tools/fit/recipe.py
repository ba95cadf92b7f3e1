"""What each network of the alert rule is fitted on, and at what costs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from streamguard.detection.alerting import features
from tools.fit import corpus, faults, habits
from tools.fit.corpus import DUE, Series, runs
from tools.fit.examples import Examples, examples
from tools.fit.network import Design, Lesson, Network

ROLES = ("incidents", "novelties", "healthy")  # the folders of corpora
GRACE = {"incidents": 10, "novelties": 0, "healthy": 0}  # a novelty is labelled with a window round it
MADE = 1400  # generated series with faults
_PLAIN = 0.3  # and for each of those, plain ones without
_PLAIN_HABITS = (habits.steady, habits.steady, habits.steady, habits.traffic, habits.showers)
_WEEK = 7 * habits.DAY

# A habit goes by time. Told the count of readings too, its network would learn the cadences of the labelled corpora.
_BY_TIME = (*range(features.AGE), *range(features.AGE + 2, features.FEATURES))
_RECORDS = (*range(features.OVER_RECORD, features.SIZE + 2), *range(features.AGE, features.CHARACTER))
# Each is the mean of this many networks. The last figure moves it from even odds to where it alerts.
HEADS = {
    "habit": (Design(16, 3e-5, features=_BY_TIME), 4, -0.2),
    "shock": (Design(10, 2e-4), 3, 0.1),
    "novelty": (Design(8, 4e-4, monotone=True, features=_RECORDS), 4, 1.5),
}


@dataclass
class Corpus:
    role: str
    series: list[Series]
    examples: Examples  # of the series and of their variations
    copies: float  # how many times over that has them, roughly

    @property
    def incidents(self) -> int:
        """At least 100, so that no single incident of a small corpus counts for much."""
        return max(sum(len(runs(each.truth == DUE)) for each in self.series), 100)


@dataclass
class Material:
    corpora: dict[str, Corpus]
    planted: dict[str, Examples]  # the healthy corpora, with faults
    made: Examples
    plain: Examples


def gather(folder: Path, seed: int, made: int = MADE) -> Material:
    random, corpora, planted = np.random.default_rng(seed), {}, {}
    for role in ROLES:
        for path in sorted(folder.glob(f"{role}/*.csv*")):
            name, given = path.name.partition(".")[0], corpus.read(path)
            readings = sum(len(each.values) for each in given)
            times = 12 if role == "novelties" else int(np.clip(8e5 // readings, 1, 4))
            every = given + [corpus.varied(each, random) for each in given * times]
            if role == "healthy":
                planted[name] = examples([faults.planted(each, random) for each in given * 4], len(given))
            else:
                every = [corpus.as_judged(each, GRACE[role]) for each in every]
            corpora[name] = Corpus(role, every[: len(given)], examples(every, len(given)), 1 + 0.8 * times)
    calm = [habits.healthy(random, _PLAIN_HABITS[i % len(_PLAIN_HABITS)]) for i in range(int(_PLAIN * made))]
    return Material(corpora, planted, examples(generated(random, made)), examples(calm))


def generated(random: np.random.Generator, count: int) -> list[Series]:
    return [faults.planted(habits.healthy(random), random) for _ in range(count)]


def fit(material: Material, seed: int, kept: dict[str, np.ndarray] | None = None, heads: Any = HEADS) -> dict[str, Any]:
    """The networks, as the rule's file has them. `kept` gives the series to learn from, where that is not all."""
    random, networks = np.random.default_rng(seed), {}
    for head in heads:
        design, count, shift = HEADS[head]
        lessons = [each for each in _lessons(material, COSTS[head], kept or {}) if each.miss or each.false]
        members = [Network(design, random).fit(lessons, random).as_data(1 / count) for _ in range(count)]
        offset = round(sum(member["offset"] for member in members) + shift, 4)
        networks[head] = {"offset": offset, "units": [unit for member in members for unit in member["units"]]}
    return networks


# The cost of missing every incident of a kind of corpus, and of as many false alerts. In healthy series, the second
# is that of one false alert a week, and in plain ones that of one in each series.
COSTS = {
    "habit": {"incidents": (0, 0.25), "novelties": (0, 0), "healthy": (0.5, 0.5), "made": (5, 3.5), "plain": (0, 0.5)},
    "shock": {
        "incidents": (1, 0.6),
        "novelties": (0, 0),
        "healthy": (0.5, 0.8),
        "made": (0.35, 0.45),
        "plain": (0, 0.3),
    },
    "novelty": {
        "incidents": (0, 0.12),
        "novelties": (3.3, 0.27),
        "healthy": (0.01, 0.06),
        "made": (0.003, 0.1),
        "plain": (0, 0.25),
    },
}


def _lessons(material: Material, costs: dict[str, tuple[float, float]], kept: dict[str, np.ndarray]) -> list[Lesson]:
    faults_made, plain_count = np.count_nonzero(material.made.due), material.plain.owners.max() + 1
    lessons = [
        Lesson(material.made, *np.divide(costs["made"], faults_made)),
        Lesson(material.plain, *np.divide(costs["plain"], plain_count)),
    ]
    for name, each in material.corpora.items():
        owners = kept.get(name, np.arange(len(each.series)))
        if not len(owners):
            continue
        (miss, false), share = costs[each.role], each.copies * len(owners) / len(each.series)
        if each.role == "healthy":
            weeks = sum(np.ptp(series.seconds) for series in each.series) / _WEEK
            lessons.append(Lesson(each.examples, 0, false / weeks / share, owners))
            lessons.append(Lesson(material.planted[name], miss / material.planted[name].due.sum(), 0, owners))
        else:
            lessons.append(Lesson(each.examples, miss / each.incidents / share, false / each.incidents / share, owners))
    return lessons
