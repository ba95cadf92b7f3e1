"""A network of one hidden layer, fitted by multiple-instance logistic regression with Adam."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamguard.detection.alerting.features import AGE, FEATURES
from tools.fit.examples import Examples

_ROUNDS = (100, 200, 300, 500)  # steps, between which the most believed readings are sought anew
_BATCH = 1200
_RATE = 0.015
_DROPOUT = 0.15
_CENTRE = np.float32(0.3)  # of the features, roughly
_IS_SIZE = (np.arange(FEATURES) < AGE)[:, None]


class Lesson(NamedTuple):
    examples: Examples
    miss: float  # the cost of a missed incident
    false: float  # and of a false alert
    owners: np.ndarray | None = None  # the series to learn from, if not all


@dataclass(frozen=True)
class Design:
    units: int
    decay: float  # the L2 penalty
    monotone: bool = False  # a larger size never lowers the belief; otherwise that is only discouraged
    features: tuple[int, ...] = tuple(range(FEATURES))


class Network:
    def __init__(self, design: Design, random: np.random.Generator) -> None:
        shape, self._design = (FEATURES, design.units), design
        self._used = np.isin(np.arange(FEATURES), design.features)[:, None]
        self._signs = np.resize(np.array([-1, 1], "f4"), design.units)  # concave and convex units in turn
        weights = random.exponential(0.3, shape) * (random.random(shape) < 0.15) * self._used
        votes = np.full(design.units, 4 / np.sqrt(design.units))
        self._parts = [np.array(part, "f4") for part in (weights, np.zeros(design.units), votes, [-3])]

    def believe(self, inputs: np.ndarray) -> np.ndarray:
        return self._hidden(inputs - _CENTRE) @ self._parts[2] + self._parts[3]

    def fit(self, lessons: list[Lesson], random: np.random.Generator) -> "Network":
        adam = _Adam(self._parts)
        for steps in _ROUNDS:
            inputs, due, costs = (np.concatenate(part) for part in zip(*map(self._hardest, lessons), strict=True))
            chances = np.sqrt(costs) * (1 + 2 * due)
            chances /= chances.sum()
            weights = (costs / costs[due].sum() / chances / _BATCH).astype("f4")
            for step, batch in enumerate(random.choice(len(due), (steps, _BATCH), p=chances)):
                gradients = self._gradients(inputs[batch], due[batch], weights[batch], random)
                adam.step(gradients, _RATE * (min(1, 2 - 2 * step / steps) if steps == _ROUNDS[-1] else 1))
                self._constrain()
        return self

    def as_data(self, share: float) -> dict[str, Any]:
        """In the form of the rule's file, as this share of a mean of networks."""
        weights, biases, votes, offset = (part.astype(float) for part in self._parts)
        units = zip(weights.T, biases - _CENTRE * weights.sum(axis=0), votes * share, self._signs > 0, strict=True)
        return {
            "offset": float(offset[0] * share),
            "units": [
                {
                    "convex": bool(convex),
                    "vote": round(vote, 4),
                    "bias": round(bias, 4),
                    "weights": own.round(4).tolist(),
                }
                for own, bias, vote, convex in units
            ],
        }

    def _hidden(self, centred: np.ndarray) -> np.ndarray:
        sums = centred @ self._parts[0] + self._parts[1]
        return sums * (sums * self._signs > 0)

    def _hardest(self, lesson: Lesson) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every incident, the ordinary stretches that look most like one, and a sample of the rest."""
        found, most = lesson.examples, max(1500, np.count_nonzero(lesson.examples.due))
        starts = range(0, len(found.bags), 20_000)
        beliefs = np.concatenate([self.believe(found.inputs(slice(start, start + 20_000))) for start in starts])
        peaks, costs = found.peaks(beliefs), np.where(found.due, lesson.miss, lesson.false * ~found.forced)
        costs *= True if lesson.owners is None else np.isin(found.owners, lesson.owners)
        ordinary = np.flatnonzero(~found.due & (costs > 0))
        easy = ordinary[np.argsort(-beliefs[peaks[ordinary, 0]])][most:]
        stride = max(4 * len(easy) // most, 1)
        costs[easy] *= stride * (np.arange(len(easy)) % stride == stride // 2)
        return found.inputs(peaks[costs > 0]) - _CENTRE, found.due[costs > 0], costs[costs > 0]

    def _gradients(self, bags: np.ndarray, due: np.ndarray, costs: np.ndarray, random: np.random.Generator) -> list:
        weights, _, votes, offset = self._parts
        kept = (random.random((len(bags), len(votes)), "f4") > _DROPOUT) / np.float32(1 - _DROPOUT)
        hidden = self._hidden(bags.reshape(-1, FEATURES)).reshape(len(bags), -1, len(votes)) * kept[:, None]
        best = np.arange(len(bags)), (hidden @ votes).argmax(axis=1)
        hidden = hidden[best]
        errors = (0.5 + 0.5 * np.tanh((hidden @ votes + offset) / 2) - due) * costs
        back = errors[:, None] * votes * kept * (hidden != 0)
        decay = self._design.decay * np.where(_IS_SIZE & (weights < 0), np.float32(4), np.float32(1))
        votes_gradient = errors @ hidden + self._design.decay * votes
        return [bags[best].T @ back + decay * weights, back.sum(axis=0), votes_gradient, errors.sum(keepdims=True)]

    def _constrain(self) -> None:
        weights, _, votes, _ = self._parts
        weights *= self._used & ~(self._design.monotone & _IS_SIZE & (weights < 0))
        votes *= votes > 0


class _Adam:
    def __init__(self, parts: list[np.ndarray]) -> None:
        self._parts, self._steps = parts, 0
        self._means, self._squares = [0 * part for part in parts], [0 * part for part in parts]

    def step(self, gradients: list[np.ndarray], rate: float) -> None:
        self._steps += 1
        for part, gradient, mean, square in zip(self._parts, gradients, self._means, self._squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            part -= rate * mean / (1 - 0.9**self._steps) / (np.sqrt(square / (1 - 0.99**self._steps)) + 1e-8)
