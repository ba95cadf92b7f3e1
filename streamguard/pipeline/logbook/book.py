"""The entries in force, applied to the readings of each series."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamguard.core.events import Event
from streamguard.core.series import SeriesTable
from streamguard.core.settings import matches
from streamguard.core.vocabulary import MARK_MAINTENANCE, MARK_NORMAL, NO_MARK, NO_TIME
from streamguard.pipeline.logbook import marks
from streamguard.pipeline.logbook.effects import Effect, effects_on, has_reached
from streamguard.pipeline.logbook.entries import Entry, Place

_WILD = re.compile(r"[*?[]")


def pattern_of(name: str) -> str:
    """The pattern that matches this name and no other."""
    return re.sub(r"[*?[]|^\s|\s$", r"[\g<0>]", name)


class Act(NamedTuple):
    """What must be done to a series before its next reading. The bounds are positions if it has no times."""

    action: str
    start: int
    end: int


class Logbook:
    def __init__(self, series: SeriesTable) -> None:
        # Lets the keeper of a consumer group hold an entry back from series whose place it has yet to record.
        self.withholds: Callable[[Entry, str], bool] = lambda _entry, _name: False
        self.version = 0  # changes with the entries
        self._series = series
        self._places = series.bank(marks.PLACE, "place")
        self._plans = series.bank(marks.PLAN)
        self._stale: set[str] = set()  # the series whose plans must be made again
        self.load(())
        series.on_add.append(lambda _, name: self._stale.add(name) if self.entries else None)

    def load(self, entries: Iterable[Entry]) -> None:
        """Start over with these entries, as they stand."""
        self.entries: dict[str, Entry] = {}  # by id, in the order in which they were made
        self.withdrawn: set[str] = set()
        self._order: dict[str, int] = {}
        self._repeats: Counter[tuple] = Counter()
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        self._by_glob: defaultdict[str, list[str]] = defaultdict(list)
        self._clear_plans()
        for entry in entries:
            self._index(entry if entry.id else self.identified(entry))
        self.version += 1

    def enter(self, entry: Entry) -> None:
        """Put in force an entry that has its id and its places, or a later form of one."""
        self._index(entry)
        self._stale.update(self.names(entry.series))
        self.version += 1

    def identified(self, entry: Entry) -> Entry:
        """A new entry with its id. A withdrawal also gets the pattern of what it withdraws."""
        if entry.action == "withdrawn":
            if entry.entry not in self.entries or self.entries[entry.entry].action == "withdrawn":
                raise ValueError(f"there is no entry {entry.entry!r:.40} to withdraw")
            entry = replace(entry, series=self.entries[entry.entry].series)
        return replace(entry, id=entry.id or entry.digest(self._repeats[entry.content]))

    def placed(self, entry: Entry, among: Iterable[str] | None = None) -> Entry:
        """The entry, such that it takes effect from the next reading of each series, or of each of these."""
        subject, after = self.entries.get(entry.entry, entry), dict(entry.after)
        for name in self.names(entry.series, among):
            if has_reached(subject, place := self.place(name)) and place.since:
                after[name] = max(place, after.get(name, place))
        return replace(entry, after=after)

    def revisions(self, filed: Iterable[Entry]) -> Iterator[Entry]:
        """What to enter, each before the next is taken, so that the book agrees with the entries of --logbook."""
        wanted = {entry.id or entry.content: entry for entry in filed}
        # An entry that a person has withdrawn does not come back for being still in the file.
        unfiled = {each.entry for each in self.entries.values() if each.filed}
        standing = [each for each in self.entries.values() if each.id not in unfiled and not each.entry]
        known = {*self.entries, *(entry.content for entry in standing)}
        for entry in standing:
            if entry.filed and entry.id not in wanted and entry.content not in wanted:
                yield self.identified(Entry("withdrawn", entry.series, entry=entry.id, filed=True))
        for key, entry in wanted.items():
            if key not in known and (not entry.entry or entry.entry in self.entries.keys() - self.withdrawn):
                yield self.identified(entry)

    def names(self, pattern: str, among: Iterable[str] | None = None) -> list[str]:
        """The known series that a pattern matches."""
        if among is None and not _WILD.search(pattern):
            return [pattern] if pattern in self._series.slots else []
        return [name for name in (self._series.slots if among is None else among) if matches(name, pattern)]

    def unmatched(self) -> list[str]:
        """The patterns that match no known series."""
        patterns = dict.fromkeys([*self._by_name, *self._by_glob])
        return [each for each in patterns if each not in self._series.slots and not self.names(each)]

    def entries_on(self, name: str) -> list[Entry]:
        globs = (ids for pattern, ids in self._by_glob.items() if matches(name, pattern))
        ids = sorted([*self._by_name.get(name, ()), *(each for ids in globs for each in ids)], key=self._order.get)  # type: ignore[arg-type]
        return [entry for each in ids if not self.withholds(entry := self.entries[each], name)]

    def place(self, name: str) -> Place:
        newest, since = self._places.records[self._series.slots[name]].item()
        return Place(newest ^ NO_TIME, since)

    def newest(self) -> int:
        """The latest time in any series."""
        return int((self._places.records["newest"] ^ NO_TIME).max(initial=NO_TIME))

    def timeless(self) -> list[str]:
        """The series whose readings have no times."""
        places = self._places.records
        return [self._series.names[slot] for slot in np.flatnonzero((places["newest"] == 0) & (places["since"] > 0))]

    def mark(self, rows: np.ndarray, acted: bool = False) -> int:
        """Mark rows up to the first before which there are `acts`, and return how many. `acted` passes the first."""
        if self._stale:
            self._plan()
        return marks.mark(rows, self._places.records, self._plans.records, self._effects, acted)

    def acts(self, name: str, time: int) -> list[Act]:
        """What is due before this series' next reading, which has that time."""
        here = self.place(name)
        there = Place(time, 1) if time > here.newest else Place(here.newest, here.since + 1)
        due = (effect for effect in self._awaited(name) if effect.after < there)
        return [_act(effect, here, time) for effect in sorted(due, key=lambda effect: effect.after)]

    def renew(self, name: str) -> None:
        """Forget all of a series but its place."""
        place = self._places.records[self._series.slots[name]].item()
        self._series.remove([name])
        self._places.records[self._series.slot(name)] = place

    def ending(self, event: Event, now: int = NO_TIME) -> str | None:
        """The action that ends this open event at the series' next reading, if its start has come by `now`."""
        if not self.entries or event.series not in self._series.slots:
            return None
        here = self.place(event.series)
        began = event.start_position if here.newest == NO_TIME else event.start_time
        is_answerable = event.severity and event.kind != "limit"  # a limit that the user has set holds
        for effect in self._awaited(event.series):
            action = effect.entry.action
            has_come = effect.after == here or (
                here.newest != NO_TIME != effect.after.newest and effect.bounds.start <= now
            )
            if has_come and (action != "normal" or (is_answerable and began <= _act(effect, here, now).end)):
                return action
        return None

    def excusing(self, silence: Event, now: int, grace: float = 0) -> str | None:
        """The action that makes an open gap no news. After maintenance, a series has `grace` seconds to be heard."""
        if not self.entries:
            return None
        here = self.place(silence.series)
        for effect in effects_on(silence.series, self.entries_on(silence.series)):
            entry, (start, end, first, last) = effect.entry, effect.bounds
            if effect.mark == NO_MARK and entry.action != "maintenance":
                is_timely = here.newest != NO_TIME != effect.after.newest and entry.action != "normal" and start <= now
                holds = here <= effect.after and (is_timely or (entry.start is None and effect.after == here))
            elif effect.mark == MARK_MAINTENANCE:
                is_counted = here.newest == NO_TIME and first <= here.since <= last
                holds = here < effect.until and (is_counted or start <= now <= end + grace * 1e9)
            else:
                holds = (
                    effect.mark == MARK_NORMAL and here < effect.until and start <= now and silence.start_time <= end
                )
            if holds:
                return entry.action
        return None

    def _awaited(self, name: str) -> list[Effect]:
        here = self.place(name)
        effects = effects_on(name, self.entries_on(name))
        return [effect for effect in effects if effect.mark == NO_MARK and here <= effect.after]

    def _index(self, entry: Entry) -> None:
        if entry.id not in self.entries:
            self._order[entry.id] = len(self._order)
            self._repeats[entry.content] += 1
            (self._by_glob if _WILD.search(entry.series) else self._by_name)[entry.series].append(entry.id)
        self.entries[entry.id] = entry
        if entry.action == "withdrawn":
            self.withdrawn.add(entry.entry)

    def _clear_plans(self) -> None:
        self._effects = np.empty(0, marks.EFFECT)
        self._shared: dict[tuple, int] = {}  # where each list of effects begins; series with the same share it
        self._plans.raw[:] = 0
        self._stale = set(self._series.slots)

    def _plan(self) -> None:
        in_use = int(self._plans.records["count"].sum()) if len(self._effects) > 1024 else 1024
        if len(self._effects) > 2 * in_use:  # most are of plans that have since been made again
            self._clear_plans()
        new: list[tuple[int, ...]] = []
        for name in self._stale & self._series.slots.keys() if self.entries else ():
            records = tuple(effect.record() for effect in effects_on(name, self.entries_on(name)))
            if records not in self._shared:
                self._shared[records] = len(self._effects) + len(new)
                new += records
            self._plans.records[self._series.slots[name]] = self._shared[records], len(records), 0, False, NO_MARK
        if new:
            self._effects = np.concatenate([self._effects, np.array(new, marks.EFFECT)])
        self._stale = set()


def _act(effect: Effect, here: Place, time: int) -> Act:
    entry, bounds = effect.entry, effect.bounds
    start, end = (bounds.first, bounds.last) if here.newest == NO_TIME else (bounds.start, bounds.end)
    if entry.action == "normal" and entry.start is None and entry.first is None:  # about what is going on now
        start = here.since - 1 if here.newest == NO_TIME else here.newest
        end = max(start, end)
    elif entry.action != "normal":
        end = time if entry.action == "retired" else min(bounds.end, time)
    return Act(entry.action, start, end)
