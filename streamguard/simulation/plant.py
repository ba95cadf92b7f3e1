"""An endless, seeded stream of labelled readings."""

import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl

from streamguard.core.records import TIME
from streamguard.simulation.faults import FAULTS, Planted, Stretch
from streamguard.simulation.sensors import SENSORS, Healthy, name_of

_ROUND = 288  # readings of a sensor in which each pump has one fault
_KINDS = pl.Series("fault", [None, *(fault.kind for fault in FAULTS)])
_PLACE = {sensor.name: place for place, sensor in enumerate(SENSORS)}


class Plant:
    """Times are nanoseconds since the epoch. No fault comes within the first `calm` readings of a sensor."""

    def __init__(self, sensors: int, start: int, interval: int, calm: int, seed: int) -> None:
        self._start, self._interval, self._calm = start, interval, calm
        self._random = np.random.default_rng(seed)
        self._healthy = Healthy(sensors, self._random)
        self._names = pl.Series("series", [name_of(index) for index in range(sensors)])
        self._spread = self._healthy.trait("noise")
        self._offset, self._gain = np.zeros(sensors), np.ones(sensors)
        self._turn = 0

    def rounds(self, steps: int | None = None) -> Iterator[tuple[pl.DataFrame, list[Planted]]]:
        """Readings with their `label` and `fault`, and the faults among them, for so many steps or for ever."""
        for first in itertools.count(0, _ROUND) if steps is None else range(0, steps, _ROUND):
            times = self._start + self._interval * np.arange(first, first + _ROUND)
            noise, load = self._healthy.noise(_ROUND) * self._gain, self._healthy.load(_ROUND)
            values = self._healthy.course(times / 1e9) + self._offset + noise + load
            labels = np.zeros(values.shape, np.uint8)
            planted = list(self._plant(times, values, noise, load, labels)) if first >= self._calm else []
            kept = _ROUND if steps is None else min(_ROUND, steps - first)
            table = self._table(times[:kept], values[:kept], labels[:kept])
            yield table, [fault for fault in planted if fault.start <= times[kept - 1]]

    def _plant(
        self, times: np.ndarray, values: np.ndarray, noise: np.ndarray, load: np.ndarray, labels: np.ndarray
    ) -> Iterator[Planted]:
        for pump, first in enumerate(range(0, len(self._names), len(SENSORS))):
            choice = (self._turn + pump) % len(FAULTS)
            fault = FAULTS[choice]
            if (index := first + _PLACE[fault.sensor]) >= len(self._names):
                continue
            at = int(self._random.integers(_ROUND // 8, _ROUND // 2))
            tail, own = np.s_[at:, index], np.s_[index : index + 1]
            stretch = Stretch(
                values[tail], noise[tail], load[tail], self._spread[index], self._offset[own], self._gain[own]
            )
            fault.apply(stretch, fault.points)
            labels[at : at + fault.points, index] = choice + 1
            yield Planted(self._names[index], fault.kind, int(times[at]), int(times[at + fault.points - 1]))
        self._turn += 1

    def _table(self, times: np.ndarray, values: np.ndarray, labels: np.ndarray) -> pl.DataFrame:
        scale = 10.0 ** self._healthy.trait("decimals")
        step, sensor = np.nonzero(~np.isnan(values))
        return pl.DataFrame(
            {
                "timestamp": pl.Series(times[step]).cast(TIME),
                "series": self._names.gather(sensor),
                "value": (np.round(values * scale) / scale)[step, sensor],
                "label": labels[step, sensor] > 0,
                "fault": _KINDS.gather(labels[step, sensor].astype(np.uint32)),
            }
        )
