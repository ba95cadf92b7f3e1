"""Finds whether a file has its newest row first."""

import numpy as np

from streamguard.core.settings import Settings
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.decoding.cells import Cells
from streamguard.formats.decoding.decoder import Decoder
from streamguard.formats.decoding.plan_table import GrowableArray
from streamguard.formats.history.inputs import HEAD, Input
from streamguard.formats.kernels.faults import NO_FAULT
from streamguard.formats.kernels.readings import STEP_COUNTS, count_steps

_STRAYS = 0.02  # the share of steps that may go against the rest, as in a repeated hour


class Trend:
    """A quick look at whether time ever falls from one row to the next, before it first rises."""

    def __init__(self) -> None:
        self.is_open, self.falls = True, False
        self._last = np.empty(0, np.int64)

    def see(self, cells: Cells) -> None:
        times = cells.times[cells.faults == NO_FAULT]
        if self.is_open and len(times):
            times = np.concatenate([self._last, times[times != NO_TIME]])
            self.falls, self._last = bool((times[1:] < times[:-1]).any()), times[-1:]
            self.is_open = len(times) > 0 and times.min() == times.max()


def start_if_descending(source: Input, settings: Settings, label: str | None) -> int | None:
    """The earliest time, if time descends within each series."""
    decoder, series = Decoder(settings, source.name), GrowableArray(STEP_COUNTS)
    ups = downs = 0
    for records in source.records(settings, label, 4 * HEAD):
        extracted = decoder.decode(decoder.read(records)).extracted
        series.grow_to(max(series.size, int(extracted.series.max(initial=0)) + 1))
        count_steps(extracted.series, extracted.times, series.items)
        ups, downs = int(series.items["ups"].sum()), int(series.items["downs"].sum())
        if ups > downs:
            return None
    if not downs or ups > max(_STRAYS * downs, downs >= 8) or (series.items["ups"] > series.items["downs"]).any():
        return None
    return int(series.items["last"][series.items["begun"]].min())
