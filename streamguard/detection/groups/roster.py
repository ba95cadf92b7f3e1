"""Which slots each group has. It is not stored: it follows from the names, and from the seats in members' records."""

import zlib

import numpy as np

from streamguard.core.series import Bank, SeriesTable
from streamguard.core.settings import Settings
from streamguard.detection.groups.layout import LARGEST_GROUP, MEMBER, PLAN
from streamguard.detection.groups.membership import group_of
from streamguard.detection.options import options_of


def _plan_of(settings: Settings) -> tuple:
    return 0, 0, options_of(settings)


class Roster:
    def __init__(self, settings: Settings, series: SeriesTable, members: Bank) -> None:
        self.plans = series.options(settings, PLAN, _plan_of)
        self.labels = [""]  # by line; line 0 stands for no group
        self.largest = 1
        self.excess: dict[int, int] = {}  # the line of each slot that is one too many for a group not yet disbanded
        self._settings, self._members = settings, members
        self._seats = np.full((1, LARGEST_GROUP), -1, np.int32)
        self._lines: dict[str, int] = {}
        self._slots: dict[int, set[int]] = {}
        self._line_of: dict[int, int] = {}  # a plan's `group` is 0 while its group is too large
        self._disbanded: set[int] = set()
        self._free: list[int] = []
        self._changed: set[int] = set()
        series.on_add.append(self._add)
        series.on_remove.append(self._remove)

    def seats(self) -> np.ndarray:
        """For each line, the slot in each seat. A new member takes its seat in the kernel, at its first reading."""
        while self._changed:
            self._seat(self._changed.pop())
        return self._seats

    def slots(self, line: int) -> np.ndarray:
        return np.array(sorted(self._slots[line]), np.int64)

    def disband(self, line: int) -> None:
        """Leave each member on its own, for as long as there are too many."""
        slots = self.slots(line)
        self.plans.records["group"][slots] = self._members.records["seat"][slots] = 0
        self._forget(slots.tolist())
        self._disbanded.add(line)
        self._changed.add(line)
        self.excess = {slot: its for slot, its in self.excess.items() if its != line}

    def _add(self, slot: int, name: str) -> None:
        if (label := group_of(self._settings, name)) is None:
            return
        line = self._line_of[slot] = self._lines.get(label) or self._open(label)
        self._slots[line].add(slot)
        self._changed.add(line)
        self.largest = max(self.largest, min(len(self._slots[line]), LARGEST_GROUP))
        plan, fits = self.plans.records[slot], len(self._slots[line]) <= LARGEST_GROUP
        plan["group"], plan["key"] = line * fits, zlib.crc32(label.encode(errors="replace"))
        if not fits and line not in self._disbanded:
            self.excess[slot] = line

    def _open(self, label: str) -> int:
        if not self._free:
            self._free.append(len(self.labels))
            self.labels.append("")
        line = self._lines[label] = self._free.pop()
        self.labels[line], self._slots[line] = label, set()
        if line == len(self._seats):
            self._seats = np.concatenate([self._seats, self._seats])
        return line

    def _remove(self, slots: np.ndarray) -> None:
        for slot in slots.tolist():
            if not (line := self._line_of.pop(slot, 0)):
                continue
            self._slots[line].remove(slot)
            self.excess.pop(slot, None)
            self._changed.add(line)
            if len(self._slots[line]) == LARGEST_GROUP:  # it fits again
                self.plans.records["group"][self.slots(line)] = line
                self._disbanded.discard(line)
                self.excess = {other: its for other, its in self.excess.items() if its != line}
            if not self._slots[line]:
                del self._slots[line], self._lines[self.labels[line]]
                self._changed.remove(line)
                self._free.append(line)

    def _seat(self, line: int) -> None:
        members, plans = self._members.records, self.plans.records
        seat_of = members["seat"]
        self._seats[line] = -1
        if line in self._disbanded:
            return
        seated = [slot for slot in self._slots[line] if seat_of[slot] and plans["group"][slot]]
        seated.sort(key=seat_of.__getitem__)
        if not seated:
            return
        self._seats[line, : len(seated)] = seated
        numbers, key = np.arange(1, len(seated) + 1), plans["key"][seated[0]]
        whole = members["group"]["size"][seated[0]] == len(seated) and (seat_of[seated] == numbers).all()
        if whole and (members["key"][seated] == key).all():
            return
        # A member has gone, or the groups were redrawn. The rest learn afresh; their open events close in turn.
        self._forget(seated)
        seat_of[seated], members["key"][seated], members["group"]["size"][seated[0]] = numbers, key, len(seated)

    def _forget(self, slots: list[int]) -> None:
        members = self._members.records
        for part in ("group", "drift", "model"):
            members[part][slots] = np.zeros((), MEMBER[part])
        members["episode"]["last_frame"][slots], members["episode"]["quiet_until"][slots] = -(2**62), 0
