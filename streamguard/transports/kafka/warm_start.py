"""`--history` in a consumer group.

A file does not say which partition a series comes on. So each worker learns all of it aside, and takes a series from
there at its first message.
"""

from collections import defaultdict
from collections.abc import Callable

import polars as pl

from streamguard.pipeline.engine import Engine
from streamguard.transports.kafka.affinity import Affinity


class WarmStart:
    def __init__(
        self, history_engine: Engine | None, engine: Engine, affinity: Affinity, is_elsewhere: Callable[[str], bool]
    ) -> None:
        """`is_elsewhere` says whether a unit belongs on another worker."""
        self._history_engine, self._engine, self._affinity, self._is_elsewhere = (
            history_engine,
            engine,
            affinity,
            is_elsewhere,
        )
        self._members: defaultdict[str, list[str]] = defaultdict(list)
        for name in history_engine.series.slots if history_engine else ():
            self._members[affinity.unit(name)].append(name)

    def restore_new_series(self, readings: pl.DataFrame) -> None:
        """Give the engine the past of each series that it is about to meet, and of the rest of its group."""
        if not self._history_engine:
            return
        known = self._engine.series.slots
        new = [name for name in readings["series"].unique(maintain_order=True).to_list() if name not in known]
        units = dict.fromkeys(map(self._affinity.unit, new))
        ours = [unit for unit in units if unit in self._members and not self._is_elsewhere(unit)]
        if names := [name for unit in ours for name in self._members[unit] if name not in known]:
            self._engine.restore(self._history_engine.export(names))
            self._affinity.register(names)
