"""`--history` in a consumer group.

A file does not say which partition a series comes on. So each worker learns all of it aside, and takes a series from
there at its first message.
"""

from collections import defaultdict
from collections.abc import Callable

import polars as pl

from streamguard.pipeline.engine import Engine
from streamguard.transports.kafka.homes import Homes


class Reserve:
    def __init__(self, spare: Engine | None, engine: Engine, homes: Homes, is_elsewhere: Callable[[str], bool]) -> None:
        """`spare` has learned the history. `is_elsewhere` says whether a unit belongs on another worker."""
        self._spare, self._engine, self._homes, self._is_elsewhere = spare, engine, homes, is_elsewhere
        self._members: defaultdict[str, list[str]] = defaultdict(list)
        for name in spare.series.slots if spare else ():
            self._members[homes.unit(name)].append(name)

    def draw(self, readings: pl.DataFrame) -> None:
        """Give the engine the past of each series that it is about to meet, and of the rest of its group."""
        if not self._spare:
            return
        known = self._engine.series.slots
        new = [name for name in readings["series"].unique(maintain_order=True).to_list() if name not in known]
        units = dict.fromkeys(map(self._homes.unit, new))
        ours = [unit for unit in units if unit in self._members and not self._is_elsewhere(unit)]
        if names := [name for unit in ours for name in self._members[unit] if name not in known]:
            self._engine.restore(self._spare.export(names))
            self._homes.enrol(names)
