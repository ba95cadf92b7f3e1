"""An event: one episode in one series."""

import hashlib
import math
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from streamguard.core import reasons
from streamguard.core.vocabulary import ALERTS, ENDINGS, KINDS, NO_CAUSE, NO_TIME

# One record of an event, as compiled stages write it.
EVENT = np.dtype(
    [
        ("slot", "i4"),
        ("row", "i4"),  # the row of the batch that caused this record, which orders the records
        ("track", "u1"),  # a series can have one open event on each track
        ("closed", "?"),
        ("kind", "u1"),
        ("severity", "u1"),
        ("ended", "u2"),
        ("cause", "u2"),
        ("key", "i8"),  # the time, or else position, at which it was noticed: unlike `start`, never revised
        ("start_time", "i8"),
        ("end_time", "i8"),
        ("start_position", "i8"),
        ("end_position", "i8"),
        ("points", "i8"),
        ("magnitude", "f8"),
        ("score", "f8"),
        ("value", "f8"),  # the most telling reading, with its forecast and band
        ("expected", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("rate", "f8"),  # innovational: the share left after each point; variance change: new spread over old
        ("usual", "f8"),  # at the time of the most telling reading
        ("excess", "f8"),  # the sum of its readings, less that of the usual
        ("seen", "f8"),  # the figures of its cause
        ("low", "f8"),
        ("high", "f8"),
    ],
    align=True,
)
DEPARTURE_TRACK, DEPARTURE_TRACKS = 0, 2  # the first of two
FAULT_TRACK, GAP_TRACK, GROUP_TRACK, SPREAD_TRACK, LIMIT_TRACK, TRACKS = range(DEPARTURE_TRACKS, 8)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Event(NamedTuple):
    """One record of an event. The last record with the same `id` stands."""

    series: str
    track: int
    closed: bool
    kind: str
    severity: str | None
    key: int
    start_time: int
    end_time: int
    start_position: int
    end_position: int
    points: int
    magnitude: float
    score: float
    value: float
    expected: float
    lower: float
    upper: float
    rate: float
    usual: float = math.nan
    excess: float = math.nan
    seen: float = math.nan
    low: float = math.nan
    high: float = math.nan
    cause: int = NO_CAUSE
    ended: str | None = None

    @property
    def id(self) -> str:
        return hashlib.blake2b(f"{self.series}\n{self.track}\n{self.key}".encode(), digest_size=8).hexdigest()

    @property
    def state(self) -> str:
        return "closed" if self.closed else "open"

    @property
    def start(self) -> str | int:
        return self.start_position if self.start_time == NO_TIME else iso(self.start_time)

    @property
    def end(self) -> str | int:
        return self.end_position if self.end_time == NO_TIME else iso(self.end_time)

    @property
    def reason(self) -> str:
        return reasons.of(self)

    def as_dict(self) -> dict[str, Any]:
        """The record as users see it, ready for JSON."""
        return {
            "id": self.id,
            "series": self.series,
            "start": self.start,
            "end": self.end,
            "points": self.points,
            "state": self.state,
            "kind": self.kind,
            "magnitude": _tidy(self.magnitude),
            "score": _tidy(self.score),
            "severity": self.severity,
            "reason": self.reason,
            "fade_rate": _tidy(self.rate) if self.kind == "innovational" else None,
            "value": _tidy(self.value),
            "usual": _tidy(self.usual, 9),
            "excess": _tidy(self.excess, 6),
            "ended": self.ended if self.closed and self.severity else None,
        }


def named(records: np.ndarray, names: list[str]) -> list[Event]:
    """Events from `EVENT` records, given the name of the series in each slot."""
    return [
        Event._make((names[slot], track, closed, KINDS[kind] or "", ALERTS[severity], *rest, cause, ENDINGS[ended]))
        for slot, _, track, closed, kind, severity, ended, cause, *rest in records.tolist()
    ]


def iso(time: int) -> str:
    """ISO 8601 with as many groups of three decimals as the time needs."""
    seconds, nanoseconds = divmod(time, 10**9)
    fraction = f".{nanoseconds:09}".removesuffix("000").removesuffix("000").removesuffix(".000")
    return f"{_EPOCH + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}{fraction}Z"


def _tidy(number: float, digits: int = 12) -> float | None:
    """Without the last digits, which a subtraction leaves as noise."""
    return float(f"{number:.{digits}g}") if abs(number) < float("inf") else None
