"""The stage that holds members' rows until their frame is judged."""

import logging

import numpy as np

from streamguard.core.compiled import Record, kernel, step
from streamguard.core.events import EVENT, GROUP_TRACK
from streamguard.core.records import ROW
from streamguard.core.series import SeriesTable, waiting
from streamguard.core.series.waiting import is_full, is_in_turn, put
from streamguard.core.settings import Settings
from streamguard.core.stage import Judged
from streamguard.core.vocabulary import LIMIT, NO_ALERT, NO_TIME
from streamguard.detection.groups.frames import advance, hand_on, tick
from streamguard.detection.groups.incidents import admit, fold, is_live, is_premature
from streamguard.detection.groups.layout import (
    EVENTS_OUT,
    LARGEST_GROUP,
    LIMITS,
    MEMBER,
    ROWS_OUT,
    SEAT,
    UNALIGNED,
    Work,
    from_1,
)
from streamguard.detection.groups.roster import Roster

_NO_SLOTS = np.empty(0, np.int64)
_MOST_NAMED = 20  # groups that are too large
_ALL_HEARD = 100  # readings of one series, by when the others of its group should have had one


class Groups:
    def __init__(self, settings: Settings, series: SeriesTable) -> None:
        self._members = series.bank(MEMBER, "group", limits=LIMITS, migrations=(from_1,))
        self._queues = series.bank(waiting.layout(settings.max_wait), "group_waiting")
        self._roster = Roster(settings, series, self._members)
        self._max_wait = settings.max_wait
        self._seats, self._matrix = np.zeros(LARGEST_GROUP, SEAT), np.zeros((LARGEST_GROUP, LARGEST_GROUP))
        self._warned: set[str] = set()
        self._overfull: set[str] = set()

    def push(self, rows: np.ndarray, events: np.ndarray) -> Judged:
        if not len(rows):
            return rows, events
        if self._roster.largest < 2 and rows[-1]["position"] >= _ALL_HEARD:
            self._warn(
                "No group has two series so far, so each is judged alone. "
                "--group takes a pattern such as 'pump_*' or 'flow|current', and --group-by the name of a tag."
            )
        parts = []
        while self._roster.excess and (over := np.isin(rows["slot"], list(self._roster.excess))).any():
            # A group is disbanded at the very row that overfills it, so that batch sizes change nothing.
            cut = int(over.argmax())
            line, earlier = self._roster.excess[rows["slot"][cut]], (events["row"] < cut) & (cut > 0)
            parts.append(self._run(rows[:cut], events[earlier], self._roster.slots(line)))
            parts.append((rows[:0], self._disband(line)))
            rows, events = rows[cut:], events[~earlier]
            events["row"] -= cut
        parts.append(self._run(rows, events, _NO_SLOTS))
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def flush(self, slots: np.ndarray) -> Judged:
        """Release the rows of these series' whole groups."""
        rows, events = np.empty(0, ROW), np.empty(0, EVENT)
        return self._run(rows, events, slots.astype(np.int64)) if len(slots) else (rows, events)

    def standing(self, slots: np.ndarray, events: np.ndarray) -> np.ndarray:
        """The open joint events of these series, after their own open events, which lose any folded severity."""
        members = self._members.records
        folds, at = members["fold"][events["slot"]], (np.arange(len(events)), events["track"])
        folded = (folds["key"][at] == events["key"]) & (folds["hidden"][at] >= events["severity"])
        events["severity"][folded] = np.minimum(events["severity"], folds["shown"][at])[folded]
        slots = slots[members["episode"]["open"][slots]]
        joint = members["episode"]["event"][slots]
        joint["slot"] = slots
        return np.concatenate([events, joint])

    def abandon(self, slots: np.ndarray) -> np.ndarray:
        """Close the joint events of those of these series that no longer have a group."""
        overfull = [self._disband(line) for line in sorted(set(self._roster.excess.values()))]
        return np.concatenate([*overfull, self._close_events(slots)])

    def _disband(self, line: int) -> np.ndarray:
        self._roster.disband(line)
        label = self._roster.labels[line]
        if len(self._overfull) < _MOST_NAMED and label not in self._overfull:
            self._overfull.add(label)
            logging.getLogger("streamguard").warning(
                "The group %r has more than %d series, so each is judged alone; --group can choose fewer.",
                *(label, LARGEST_GROUP),
            )
        return self._close_events(self._roster.slots(line))

    def _close_events(self, slots: np.ndarray) -> np.ndarray:
        episodes = self._members.records["episode"]
        slots = slots[episodes["open"][slots] & (self._roster.plans.records["group"][slots] == 0)]
        events = episodes["event"][slots]
        events["slot"], events["closed"], episodes["open"][slots] = slots, True, False
        return events

    def _run(self, rows: np.ndarray, events: np.ndarray, flushed: np.ndarray) -> Judged:
        roster, queues, plans = self._roster.seats(), self._queues.records, self._roster.plans.records
        touched = min((len(rows) + len(flushed)) * self._roster.largest, len(queues))
        most = len(rows) + touched * self._max_wait
        out, caused = np.empty(most, ROW), np.empty(len(events) + 2 * most + touched, EVENT)
        tally, members = np.zeros(3, np.int64), self._members.records
        arrays = members, plans, queues["cursor"], queues["rows"], self._seats, self._matrix, out, caused, tally
        _run(rows, events, flushed, roster, arrays)
        if tally[UNALIGNED]:
            self._warn(
                "The series of the group %s come too far apart to be judged together: "
                "give the input in order of time, or raise --max-wait.",
                self._roster.labels[plans["group"][tally[UNALIGNED] - 1]],
            )
        return out[: tally[ROWS_OUT]], caused[: tally[EVENTS_OUT]]

    def _warn(self, message: str, *details: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logging.getLogger("streamguard").warning(message, *details)


@kernel
def _run(rows: np.ndarray, events: np.ndarray, flushed: np.ndarray, roster: np.ndarray, arrays: tuple) -> None:
    work = Work(*arrays)
    _push(rows, events, roster, work)
    _flush(flushed, roster, work)


@step
def _push(rows: np.ndarray, events: np.ndarray, roster: np.ndarray, work: Work) -> None:
    read = 0
    for i in range(len(rows)):
        row = rows[i]
        member, plan, folded = work.members[row["slot"]], work.plans[row["slot"]], NO_ALERT
        seats = roster[plan["group"]]
        if plan["group"] and not member["seat"]:
            _join(row["slot"], seats, work.members, plan["key"])
        if plan["group"] and row["alert"] and not _is_admitted(row, member, work.members[seats[0]]["group"]):
            folded, row["alert"] = row["alert"], NO_ALERT
        while read < len(events) and (events[read]["row"] <= i or i == len(rows) - 1):
            event = events[read]
            if work.plans[event["slot"]]["group"] and event["track"] < GROUP_TRACK:
                fold(work.members[event["slot"]]["fold"], event, folded)
            work.events[work.tally[EVENTS_OUT]] = event
            work.tally[EVENTS_OUT] += 1
            read += 1
        if not plan["group"] or not (is_in_turn(row) or work.cursors[row["slot"]]["count"]):
            _release(row["slot"], work)  # rows from when it had a group
            work.rows[work.tally[ROWS_OUT]] = row
            work.tally[ROWS_OUT] += 1
            continue
        group = work.members[seats[0]]["group"]
        if is_in_turn(row):
            if _starts_over(row, member, group):
                advance(group, seats, work, 0.0, True)
            tick(member["clock"], row)
            group["last_seat"] = member["seat"]
        put(work.cursors, work.queued, row)
        awaited = group["awaited"] == 0 or group["awaited"] == member["seat"]
        if awaited or row["time"] > group["deadline"] or is_full(work.cursors, work.queued, row["slot"]):
            advance(group, seats, work, float(row["time"]), False)


@step
def _is_admitted(row: Record, member: Record, group: Record) -> bool:
    """Whether a member's own alert is raised."""
    if row["kind"] == LIMIT:  # the user asked to hear of this very series
        return True
    return (is_live(group) or not is_premature(member, row)) and admit(group, member["seat"], row["alert"])


@step
def _starts_over(row: Record, member: Record, group: Record) -> bool:
    """The member's clock went back or, where there are no times, the next message has begun."""
    if not group["awaited"]:
        return False
    if row["time"] == NO_TIME:
        return member["seat"] <= group["last_seat"]
    return member["clock"]["started"] and row["time"] < member["clock"]["time"]


@step
def _join(slot: int, seats: np.ndarray, members: np.ndarray, key: int) -> None:
    group = members[slot if seats[0] < 0 else seats[0]]["group"]
    group["size"], group["refresh_in"] = 1 if seats[0] < 0 else group["size"] + 1, 0
    seats[group["size"] - 1] = slot
    members[slot]["seat"], members[slot]["key"] = group["size"], key


@step
def _flush(slots: np.ndarray, roster: np.ndarray, work: Work) -> None:
    for slot in slots:
        seats = roster[work.plans[slot]["group"]]
        if seats[0] >= 0 and work.cursors[slot]["count"]:
            advance(work.members[seats[0]]["group"], seats, work, 0.0, True)
        _release(slot, work)


@step
def _release(slot: int, work: Work) -> None:
    while work.cursors[slot]["count"]:
        hand_on(slot, work.cursors, work.queued, work.rows, work.tally)
