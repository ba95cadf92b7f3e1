"""How the sensors of a healthy pump behave."""

from typing import NamedTuple

import numpy as np

_DAY = 86_400


class Sensor(NamedTuple):
    name: str
    level: float
    noise: float
    decimals: int
    memory: float = 0.0  # the share of its noise that carries over to the next reading
    daily: float = 0.0  # the swing of its daily cycle
    weekend: float = 0.0  # the share of that swing that is missing at weekends
    load: float = 0.0  # how far it follows the pump's load, which several sensors share


SENSORS = (
    Sensor("temperature", 46.0, 0.25, 2, memory=0.5, daily=3.5),
    Sensor("pressure", 4.2, 0.02, 3, memory=0.6),
    Sensor("vibration", 2.1, 0.06, 3, memory=0.2),
    Sensor("demand", 310.0, 4.0, 1, memory=0.4, daily=80.0, weekend=0.3),
    Sensor("flow", 120.0, 0.5, 2, load=7.0),
    Sensor("current", 31.0, 0.1, 2, load=1.6),
)
_SITES = ("north", "south", "east", "west")


def name_of(index: int) -> str:
    pump, sensor = divmod(index, len(SENSORS))
    return f'pump_{SENSORS[sensor].name}{{device="pump-{pump + 1}",site="{_SITES[pump % len(_SITES)]}"}}'


class Healthy:
    """Each method gives an array of times by sensors."""

    def __init__(self, count: int, random: np.random.Generator) -> None:
        self._random = random
        self._pump, self._type = np.divmod(np.arange(count), len(SENSORS))
        self._level = self.trait("level") * random.uniform(0.95, 1.05, count)
        self._noise = np.zeros(count)

    def trait(self, name: str) -> np.ndarray:
        return np.array([getattr(sensor, name) for sensor in SENSORS])[self._type]

    def course(self, seconds: np.ndarray) -> np.ndarray:
        days = seconds[:, None] / _DAY
        on_weekend = (days + 3) % 7 >= 5  # the epoch began on a Thursday
        swing = self.trait("daily") * (1 - self.trait("weekend") * on_weekend)
        return self._level + swing * (1 - np.cos(2 * np.pi * days))

    def load(self, steps: int) -> np.ndarray:
        return self._random.normal(size=(steps, self._pump[-1] + 1))[:, self._pump] * self.trait("load")

    def noise(self, steps: int) -> np.ndarray:
        memory = self.trait("memory")
        noise = self._random.normal(size=(steps, len(memory))) * self.trait("noise") * np.sqrt(1 - memory**2)
        for row in noise:
            row += memory * self._noise
            self._noise = row.copy()
        return noise
