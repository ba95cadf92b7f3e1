"""The logbook: what people know and the data cannot show. Its entries are part of the engine's input."""

from streamguard.pipeline.logbook.arrival import BY_ARRIVAL, due_by_arrival
from streamguard.pipeline.logbook.book import Act, Logbook, pattern_of
from streamguard.pipeline.logbook.entries import Entry, Place
from streamguard.pipeline.logbook.reading import entries_of, with_entries

__all__ = [
    "BY_ARRIVAL",
    "Act",
    "Entry",
    "Logbook",
    "Place",
    "due_by_arrival",
    "entries_of",
    "pattern_of",
    "with_entries",
]
