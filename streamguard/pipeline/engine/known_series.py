"""The series that the engine knows, for the decoder of their next readings."""

from collections.abc import Iterator, Mapping

import numpy as np

from streamguard.core.series import SeriesTable
from streamguard.detection import Detector


class KnownSeries(Mapping[str, tuple[int, int]]):
    """Each series' last time and usual step, in nanoseconds. It follows the engine: another thread needs a `copy`."""

    def __init__(self, series: SeriesTable, detector: Detector) -> None:
        self._slots, self._detector = series.slots, detector

    def copy(self) -> dict[str, tuple[int, int]]:
        return dict(zip(self._slots, self._of(list(self._slots.values())), strict=True))

    def __getitem__(self, name: str) -> tuple[int, int]:
        return self._of([self._slots[name]])[0]

    def __contains__(self, name: object) -> bool:
        return name in self._slots

    def __iter__(self) -> Iterator[str]:
        return iter(self._slots)

    def __len__(self) -> int:
        return len(self._slots)

    def _of(self, slots: list[int]) -> list[tuple[int, int]]:
        times, steps = self._detector.course(np.array(slots, np.int64))
        return list(zip(times.tolist(), steps.tolist(), strict=True))
