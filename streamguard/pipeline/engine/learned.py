"""What is known of some series, and how it carries over into another release or other settings."""

import functools
import json
import logging
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from streamguard.core.errors import StreamguardError
from streamguard.core.events import EVENT, Event, named
from streamguard.core.records import ROW
from streamguard.core.series import SeriesTable, waiting
from streamguard.core.series.bank import Bank
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import ALERTS, ENDINGS, KINDS, STATUSES

_SETTINGS = "settings"  # not a stage's bank: for each series, a digest of each setting that some bank depends on
_CODES = {"kind": len(KINDS) - 1, "severity": len(ALERTS) - 1, "alert": len(ALERTS) - 1, "status": len(STATUSES) - 1}
_CODES["ended"] = len(ENDINGS) - 1
_ROWS_WAIT = (
    "The state holds rows that wait for later points, and these settings would lose them; "
    "run once with the earlier settings and --flush."
)


@dataclass
class Learned:
    """For each bank, one record for each name."""

    names: list[str]
    banks: dict[str, np.ndarray]
    versions: dict[str, int] = field(default_factory=dict)  # of the banks that are past version 1

    def readings(self) -> dict[str, int]:
        """How many each series has had."""
        return dict(zip(self.names, self.banks["use"]["readings"].tolist(), strict=True))

    def only(self, kept: list[bool]) -> "Learned":
        if all(kept):
            return self
        banks = {name: bank[kept] for name, bank in self.banks.items()}
        return Learned(list(compress(self.names, kept)), banks, self.versions)


def taken(banks: dict[str, Bank], names: list[str], slots: np.ndarray) -> Learned:
    versions = {name: bank.version for name, bank in banks.items() if bank.migrations}
    return Learned(names, {name: bank.take(slots) for name, bank in banks.items()}, versions)


class Carrier:
    """Moves records out of and into a table whose stages have all made their banks."""

    def __init__(self, settings: Settings, series: SeriesTable) -> None:
        self._series = series
        self._keys = sorted({"method"}.union(*(bank.depends for bank in series.banks.values())))
        self._digests = series.options(settings, np.dtype([(key, "u4") for key in self._keys]), self._digest)
        self.said: set[str] = set()
        self.ended: list[Event] = []  # the closing records of events that were open in what had to be dropped

    def banks(self) -> dict[str, Bank]:
        return self._series.banks | {_SETTINGS: self._digests}

    def export(self, names: list[str], slots: np.ndarray) -> Learned:
        return taken(self.banks(), names, slots)

    def restore(self, learned: Learned, slots: np.ndarray) -> None:
        changed = self._changed(learned.banks.get(_SETTINGS), slots)
        unused = sorted(learned.banks.keys() - self._series.banks.keys() - {_SETTINGS})
        for name in unused:  # before anything is said to have been dropped
            _refuse_to_drop_rows(learned.banks[name])
        for name in unused:
            self._end_events(learned.banks[name], slots)
            self._say(f"What was learned for `{name}` is no longer used, and was dropped")
        for name, bank in self._series.banks.items():
            if name not in learned.banks:
                bank.clear(slots)
                continue
            records = self._in_layout(learned.banks[name], bank, name, learned.versions.get(name, 1))
            bank.put(slots, records)
            for key in changed.keys() & bank.depends:
                self._reset(name, slots[changed[key]], f"The setting `{key}` has changed")
            self._reset(name, slots[_past_limits(records, bank.limits)], "Some records were out of bounds")

    def _digest(self, settings: Settings) -> tuple[int, ...]:
        # As JSON, with 2 and 2.0 alike, so that the digest outlives changes to a setting's class.
        values = [json.loads(json.dumps(getattr(settings, key), default=repr), parse_int=float) for key in self._keys]
        return tuple(zlib.crc32(json.dumps(value, sort_keys=True).encode()) for value in values)

    def _changed(self, old: np.ndarray | None, slots: np.ndarray) -> dict[str, np.ndarray]:
        """For each setting that has changed, a mask of the series for which it has."""
        new = self._digests.take(slots)
        if old is None or (old.dtype == new.dtype and old.tobytes() == new.tobytes()):
            return {}
        masks = {key: old[key] != new[key] for key in self._keys if _field(old.dtype, key) == new.dtype[key]}
        return {key: mask for key, mask in masks.items() if mask.any()}

    def _in_layout(self, old: np.ndarray, bank: Bank, name: str, version: int) -> np.ndarray:
        if version > bank.version:
            raise StreamguardError(f"The state of `{name}` was written by a later release, which is needed to read it.")
        if old.dtype == bank.layout and version == bank.version:
            return np.ascontiguousarray(old)
        new = np.zeros(len(old), bank.layout)
        if _max_wait(old.dtype) is not None and _max_wait(new.dtype) is not None:
            return _requeued(old, new.dtype)
        for part in _carry(old, new, name, bank.elastic or version < bank.version):
            self._say(f"The layout of `{part}` has changed, so it starts afresh")
        try:
            with np.errstate(all="ignore"):
                for migrate in bank.migrations[version - 1 :]:
                    migrate(old, new)
        except (ValueError, LookupError, TypeError):
            raise StreamguardError(f"The state of `{name}` is not laid out as its version says.") from None
        return new

    def _reset(self, name: str, slots: np.ndarray, reason: str) -> None:
        if len(slots):
            self._end_events(self._series.banks[name].take(slots), slots)
            self._series.banks[name].clear(slots)
            self._say(f"{reason}, so `{name}` starts afresh", f" in series such as {self._series.names[slots[0]]!r}")

    def _end_events(self, records: np.ndarray, slots: np.ndarray) -> None:
        for places, events in _open_events(records):
            events["slot"], events["closed"], events["ended"] = slots[places], True, ENDINGS.index("forgotten")
            self.ended += named(events[~_past_limits(events, {})], self._series.names)

    def _say(self, message: str, example: str = "") -> None:
        if message not in self.said:
            self.said.add(message)
            logging.getLogger("streamguard").warning("%s%s; the rest of the state is kept.", message, example)


def _open_events(records: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The events that a flag `open` beside them marks, and which record holds each."""
    flags = _field(records.dtype, "open")
    for name in records.dtype.names or ():
        part = records.dtype[name]
        if (
            flags is not None
            and flags.base.kind in "bu"
            and _field(part.base, "severity") is not None
            and part.shape == flags.shape
        ):
            where = np.nonzero(records["open"])
            events = np.zeros(len(where[0]), EVENT)
            events["usual"] = events["excess"] = np.nan  # which the first release did not have
            _carry(records[name][where], events, "", elastic=False)
            yield where[0], events
        else:
            yield from _open_events(records[name])


def _carry(old: np.ndarray, new: np.ndarray, path: str, elastic: bool) -> list[str]:
    """Copy the fields of the same name, and return the paths of the records that were left as zeros.

    Where a field no longer fits, its neighbours are dropped with it, as they may count or point into it.
    """
    shared = [name for name in new.dtype.names or () if _field(old.dtype, name) is not None]
    if not all(_fits(old.dtype[name], new.dtype[name], elastic) for name in shared):
        return [path]
    dropped = []
    for name in shared:
        common = tuple(slice(min(sizes)) for sizes in zip(old[name].shape, new[name].shape, strict=True))
        if new[name].dtype.names:
            dropped += _carry(old[name][common], new[name][common], f"{path}.{name}", elastic)
        else:
            with np.errstate(all="ignore"):
                new[name][common] = old[name][common]
    return dropped


def _fits(old: np.dtype, new: np.dtype, elastic: bool) -> bool:
    same_shape = old.ndim == new.ndim if elastic else old.shape == new.shape
    return same_shape and old.base.kind.replace("u", "i") == new.base.kind.replace("u", "i")


def _field(layout: np.dtype, name: str) -> np.dtype | None:
    return layout[name] if name in (layout.names or ()) else None


def _past_limits(records: np.ndarray, limits: dict[str, int]) -> np.ndarray:
    """Compiled code checks no bounds, so an index must be checked as it comes in."""
    wrong = np.zeros(len(records), bool)
    for path, limit in (_known_limits(records.dtype) | limits).items():
        values = functools.reduce(lambda record, name: record[name], path.split("."), records)
        if values.size and not 0 <= values.min() <= values.max() <= limit:
            wrong |= ~((values >= 0) & (values <= limit)).reshape(len(records), -1).all(axis=1)
    return wrong


@functools.cache
def _known_limits(layout: np.dtype) -> dict[str, int]:
    """The limits in every event, row and queue of rows that a layout holds."""
    names = layout.names or ()
    if (most := _max_wait(layout)) is not None:
        return {"cursor.head": most, "cursor.count": most} | {f"rows.{k}": v for k, v in _known_limits(ROW).items()}
    if layout in (EVENT, ROW):
        return {name: limit for name, limit in _CODES.items() if name in names}
    return {f"{name}.{path}": limit for name in names for path, limit in _known_limits(layout[name].base).items()}


def _max_wait(layout: np.dtype) -> int | None:
    """How many rows may wait, if this is the layout of a queue of rows."""
    rows, cursor = _field(layout, "rows"), _field(layout, "cursor")
    is_queue = rows is not None and cursor is not None and _field(cursor, "count") is not None
    return rows.shape[0] - 1 if is_queue and rows is not None and rows.ndim == 1 and rows.itemsize else None


def _requeued(old: np.ndarray, layout: np.dtype) -> np.ndarray:
    queues = np.zeros(len(old), waiting.layout(_max_wait(old.dtype) or 0))
    resized = None if _carry(old, queues, "", elastic=False) else waiting.resized(queues, layout)
    if resized is None:
        raise StreamguardError(_ROWS_WAIT)
    return resized


def _refuse_to_drop_rows(records: np.ndarray) -> None:
    if _max_wait(records.dtype) is not None and records["cursor"]["count"].tobytes().strip(b"\0"):
        raise StreamguardError(_ROWS_WAIT)
