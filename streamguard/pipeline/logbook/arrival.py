"""Readings without times cannot be compared with an entry's `start` and `end`, so a live run goes by their arrival.

It makes an entry for them when the stretch begins, and withdraws that when it ends. A replay then needs no clock.
"""

from collections.abc import Iterator

from streamguard.pipeline.logbook.book import Logbook
from streamguard.pipeline.logbook.entries import Entry

BY_ARRIVAL = "-by-arrival"  # ends the id of such an entry


def due_by_arrival(logbook: Logbook, now: int) -> Iterator[Entry]:
    if not logbook.entries or not (timeless := logbook.timeless()):
        return
    for entry in list(logbook.entries.values()):
        if entry.action not in ("maintenance", "faulty") or entry.start is None or entry.first is not None:
            continue
        twin = entry.id + BY_ARRIVAL
        holds = entry.start <= now <= (entry.end or now) and entry.id not in logbook.withdrawn
        if holds and twin not in logbook.entries and logbook.names(entry.series, timeless):
            yield Entry(entry.action, entry.series, first=0, note=entry.note, id=twin)
        elif not holds and twin in logbook.entries and twin not in logbook.withdrawn:
            yield logbook.identified(Entry("withdrawn", "", entry=twin))
