"""An entry of the logbook, and its form as JSON."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from streamguard.core.events import iso
from streamguard.core.vocabulary import NO_TIME

ACTIONS = ("maintenance", "replaced", "retired", "normal", "faulty", "withdrawn")


class Place(NamedTuple):
    """How far a series has come. Each reading moves it on, even a late one, or one without a time."""

    newest: int = NO_TIME  # the latest time so far
    since: int = 0  # the readings from that one on; so all of them, in a series without times


@dataclass(frozen=True)
class Entry:
    """`start` and `end` are times, and `first` and `last` the positions that count for readings without times.

    With neither `start` nor `first`, it holds from each series' next reading.
    """

    action: str
    series: str
    start: int | None = None
    end: int | None = None
    first: int | None = None
    last: int | None = None
    note: str = ""
    entry: str = ""  # the id of the entry that this one withdraws
    id: str = ""
    filed: bool = False  # it came from --logbook, and is withdrawn when it is no longer there
    # Where each series stood when the entry was made, if it had got as far as the start.
    after: Mapping[str, Place] = field(default_factory=dict)

    @property
    def content(self) -> tuple[Any, ...]:
        return self.action, self.series, self.start, self.end, self.first, self.last, self.note, self.entry

    def digest(self, repeat: int) -> str:
        """An id. Workers that are given the same entry agree on it."""
        return hashlib.blake2b(repr((self.content, repeat)).encode(), digest_size=8).hexdigest()

    def as_dict(self) -> dict[str, Any]:
        """As users see it, and as --logbook reads it."""
        start, end = (None if time is None else iso(time) for time in (self.start, self.end))
        record = {"id": self.id, "action": self.action, "series": self.series, "start": start, "end": end}
        # As text, since a JSON number cannot hold nanoseconds in most languages.
        after = {name: f"{place.newest}+{place.since}" for name, place in self.after.items()}
        rare = {"first": self.first, "last": self.last, "entry": self.entry or None, "after": after or None}
        return record | {"note": self.note} | {key: value for key, value in rare.items() if value is not None}

    def stored(self) -> dict[str, Any]:
        return vars(self) | {"after": {name: tuple(place) for name, place in self.after.items()}}

    @classmethod
    def from_stored(cls, record: dict[str, Any]) -> Self:
        fields: dict[str, Any] = record | {"after": {name: Place(*place) for name, place in record["after"].items()}}
        return cls(**fields)
