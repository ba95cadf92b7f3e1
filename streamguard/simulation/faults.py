"""One way to go wrong for each kind of event."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

ERROR_CODE = -999.0


class Planted(NamedTuple):
    series: str
    kind: str
    start: int  # nanoseconds since the epoch
    end: int


@dataclass
class Stretch:
    """One sensor's readings from the start of a fault, to be changed in place."""

    values: np.ndarray
    noise: np.ndarray  # the part of the values that is noise
    load: np.ndarray  # and the part that follows the pump's load
    spread: float  # the standard deviation of the readings about their course
    offset: np.ndarray  # these two have one element each, and last beyond the stretch
    gain: np.ndarray


def _spike(sensor: Stretch, points: int) -> None:
    sensor.values[:points] += 14 * sensor.spread


def _shock(sensor: Stretch, _points: int) -> None:
    sensor.values += 16 * sensor.spread * 0.85 ** np.arange(len(sensor.values))


def _step(sensor: Stretch, _points: int) -> None:
    step = -sensor.offset[0] or 12 * sensor.spread  # up and down by turns, so that an endless run stays in range
    sensor.values += step
    sensor.offset += step


def _rattle(sensor: Stretch, _points: int) -> None:
    gain = 5.0 if sensor.gain[0] == 1 else 1.0
    sensor.values += sensor.noise * (gain / sensor.gain[0] - 1)
    sensor.gain[0] = gain


def _drift(sensor: Stretch, points: int) -> None:
    sensor.values[:points] += 24 * sensor.spread * np.sin(np.linspace(0, np.pi, points))


def _freeze(sensor: Stretch, points: int) -> None:
    sensor.values[:points] = sensor.values[0]


def _fall_silent(sensor: Stretch, points: int) -> None:
    sensor.values[: points - 1] = np.nan  # the reading that ends the gap is the one that can carry a label


def _fail(sensor: Stretch, points: int) -> None:
    sensor.values[:points] = ERROR_CODE


def _disagree(sensor: Stretch, points: int) -> None:
    sensor.values[:points] -= 2.5 * sensor.load[:points]  # the larger swing shows which of a pair is wrong


class Fault(NamedTuple):
    kind: str
    sensor: str
    points: int  # how many readings are labelled: of a lasting change, just its start
    apply: Callable[[Stretch, int], None]


FAULTS = (
    Fault("additive", "temperature", 1, _spike),
    Fault("level_shift", "pressure", 24, _step),
    Fault("stuck", "demand", 36, _freeze),
    Fault("innovational", "temperature", 12, _shock),
    Fault("joint", "current", 18, _disagree),
    Fault("variance_change", "vibration", 48, _rattle),
    Fault("gap", "pressure", 36, _fall_silent),
    Fault("pattern", "demand", 72, _drift),
    Fault("out_of_range", "temperature", 2, _fail),
)
