"""What the entries that match a series do to it."""

from collections.abc import Iterator
from typing import NamedTuple

from streamguard.core.vocabulary import MARK_FAULTY, MARK_MAINTENANCE, MARK_NORMAL, NO_MARK, NO_TIME
from streamguard.pipeline.logbook.entries import Entry, Place
from streamguard.pipeline.logbook.marks import NEVER

_MARKS = {"maintenance": MARK_MAINTENANCE, "normal": MARK_NORMAL, "faulty": MARK_FAULTY}
_FOR_EVER = Place(NEVER, NEVER)


class Bounds(NamedTuple):
    """Times, and positions for readings without times. All four are included."""

    start: int
    end: int
    first: int
    last: int


class Effect(NamedTuple):
    """As `marks.EFFECT` describes it."""

    entry: Entry
    mark: int
    after: Place
    until: Place
    bounds: Bounds

    def record(self) -> tuple[int, ...]:
        return self.mark, *self.after, *self.until, *self.bounds


def bounds_of(entry: Entry) -> Bounds:
    at_once = entry.start is None and entry.first is None
    start = NO_TIME if at_once else NEVER if entry.start is None else entry.start
    first = 0 if at_once and entry.end is None else NEVER if entry.first is None else entry.first
    # Without an end, `normal` is about one moment, and the others last until they are withdrawn.
    end, last = (start, first) if entry.action == "normal" else (NEVER, NEVER)
    return Bounds(start, end if entry.end is None else entry.end, first, last if entry.last is None else entry.last)


def has_reached(entry: Entry, place: Place) -> bool:
    """Whether the entry could have changed a row of a series that has come this far."""
    bounds = bounds_of(entry)
    return bounds.first < place.since if place.newest == NO_TIME else bounds.start <= place.newest


def effects_on(name: str, entries: list[Entry]) -> list[Effect]:
    """`entries` are in the order in which they were made."""
    withdrawals = {entry.entry: entry for entry in reversed(entries) if entry.action == "withdrawn"}
    standing = (entry for entry in entries if entry.action != "withdrawn")
    effects = [effect for entry in standing for effect in _effects(name, entry, withdrawals.get(entry.id))]
    renewals = [effect.after for effect in effects if effect.entry.action == "replaced"]
    return [_until_replaced(effect, renewals) for effect in effects]


def _effects(name: str, entry: Entry, withdrawal: Entry | None) -> Iterator[Effect]:
    bounds, made = bounds_of(entry), entry.after.get(name)
    until = withdrawal.after.get(name, Place()) if withdrawal else _FOR_EVER
    if mark := _MARKS.get(entry.action):
        yield Effect(entry, mark, made or Place(), until, bounds)
    begins = [made] if made else [Place(bounds.start, 0), Place(NO_TIME, bounds.first)]
    places = [] if entry.action == "faulty" else [place for place in begins if place < until]
    if entry.action == "maintenance":
        if withdrawal and withdrawal.start is not None:
            bounds = bounds._replace(end=min(bounds.end, withdrawal.start))
        if bounds.start <= bounds.end:  # it acts at its end too, as a sensor may have been off until then
            places.append(max(min(Place(bounds.end, NEVER), until), begins[0]))
        if made and made.newest > bounds.end:
            places = []  # it was over before it was entered
    for place in dict.fromkeys(places):
        if place != Place() and NEVER not in (place.newest, place.since if place.newest == NO_TIME else 0):
            yield Effect(entry, NO_MARK, place, until, bounds)


def _until_replaced(effect: Effect, renewals: list[Place]) -> Effect:
    """A sensor that is faulty until further notice is so until it is replaced."""
    if effect.mark != MARK_FAULTY or effect.entry.end is not None or effect.entry.last is not None:
        return effect
    begun = max(effect.after, Place(effect.bounds.start, 0) if effect.bounds.start < NEVER else Place())
    return effect._replace(until=min([effect.until, *(place for place in renewals if place >= begun)]))
