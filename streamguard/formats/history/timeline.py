"""One input from its oldest record to its newest."""

import pickle
import tempfile
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.decoding.decoder import Decoded, Decoder
from streamguard.formats.decoding.known_series import NO_KNOWN_SERIES, KnownOverlay, KnownSeries
from streamguard.formats.decoding.records import Records
from streamguard.formats.history.dates import settle_dates
from streamguard.formats.history.inputs import CHUNK, Input
from streamguard.formats.history.repeated_hour import initial_clocks
from streamguard.formats.history.survey import Survey, survey


class History:
    def __init__(self, source: Input, found: Survey, label: str | None) -> None:
        self.source, self.survey, self._label = source, found, label
        self.decoder = Decoder(found.settings, source.name)
        self.done = 0
        self.begins_in_second_pass: bool | None = None  # of a repeated hour

    def read(self, size: int = CHUNK, known: KnownSeries = NO_KNOWN_SERIES) -> Iterator[Decoded]:
        if self.survey.begins is not None and self.survey.settings.timezone != "UTC":
            known = self._from_the_start(known, self.survey.begins)
        return self._read(size, known)

    def read_alone(self, size: int) -> Iterator[Decoded]:
        """Read without regard to earlier files, so that the first readings stay the same as the file grows."""
        return self._read(size, NO_KNOWN_SERIES)

    def _from_the_start(self, known: KnownSeries, begins: int) -> KnownSeries:
        def read() -> Iterator[pl.DataFrame]:
            return (decoded.batch.readings for decoded in self.read_alone(CHUNK))

        clocks = initial_clocks(read, begins, self.survey.settings.timezone, known, self.begins_in_second_pass)
        self.begins_in_second_pass = bool(clocks)
        return KnownOverlay(known, clocks)

    def _read(self, size: int, known: KnownSeries) -> Iterator[Decoded]:
        self.decoder = Decoder(self.survey.settings, self.source.name, known, live=self.source.size is None)
        records = self.source.records(self.survey.settings, self._label, size)
        for each in self._reversed(records) if self.survey.descending else records:
            self.done = self.done if self.survey.descending else self.source.done
            yield self.decoder.decode(self.decoder.read(each))
        self.done = self.source.done

    def _reversed(self, forward: Iterator[Records]) -> Iterator[Records]:
        """The records in reverse. They are spooled to a temporary file, so that memory stays bounded."""
        parts = []
        try:
            with tempfile.TemporaryFile() as spool:
                for records in forward:
                    parts.append((spool.tell(), records.plan_table))
                    pickle.dump(records[::-1].detached(), spool)
                for count, (start, plan_table) in enumerate(reversed(parts), 1):
                    spool.seek(start)
                    self.done = self.source.done * count // len(parts)
                    yield replace(pickle.load(spool), plan_table=plan_table)
        except OSError as error:
            why = f"{self.source.name} has its newest row first, and the temporary folder cannot hold it"
            raise StreamguardError(f"{why}: {error.strerror}.") from None


def histories(inputs: list[Input], settings: Settings, label: str | None) -> list[History]:
    """In the order given, unless that would put a series' later readings before its earlier ones."""
    dated = zip(inputs, settle_dates(inputs, settings, label), strict=True)
    given = [History(source, survey(source, own, label), label) for source, own in dated]
    latest: dict[str, int] = {}
    for history in given:
        begins = history.survey.begins
        if begins is not None:
            if any(latest.get(name, begins) > begins for name in history.survey.series):
                return sorted(given, key=lambda each: (each.survey.begins is None, each.survey.begins))
            latest |= dict.fromkeys(history.survey.series, begins)
    return given
