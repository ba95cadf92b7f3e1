"""The partitions that a source's address stands for, and where in them to start."""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.transports.kafka.address import Address
from streamguard.transports.kafka.client import EARLIEST, LATEST, Client, Offsets, Partition, RetriableError

_log = logging.getLogger("streamguard")
_LOOK_EVERY = 10.0  # seconds between looks for new topics and partitions


class Topics:
    def __init__(self, client: Client, address: Address, settings: Settings, vitals: Vitals) -> None:
        self.client, self.address, self._settings, self._vitals = client, address, settings, vitals
        self.look()
        self._original = set(self.partitions)
        if not self.partitions:
            nothing = f"No topic at {address.servers} matches {','.join(address.topics)}"
            if settings.stop_at_end:
                raise StreamguardError(f"{nothing}.")
            _log.warning("%s yet.", nothing)

    def look(self) -> None:
        self._looked = time.monotonic()
        existing = self.client.topics()
        existing.pop(self._settings.state_topic or "", None)
        self.partitions = self.address.partitions(existing)

    def look_now_and_then(self) -> None:
        if time.monotonic() > self._looked + _LOOK_EVERY:
            with suppress(RetriableError):
                self.look()

    def ends(self, partitions: Iterable[Partition]) -> Offsets:
        return self.client.offsets(list(partitions), LATEST)

    def oldest(self, partitions: Iterable[Partition]) -> Offsets:
        return self.client.offsets(list(partitions), EARLIEST)

    def start_of(self, partitions: Iterable[Partition]) -> Offsets:
        """Where `--from` says to start. A partition that appeared during the run is read whole."""
        start, offsets = self._settings.from_, self.oldest(partitions)
        original = [partition for partition in offsets if partition in self._original]
        if start != "earliest":
            offsets |= self.ends(original)
        if isinstance(start, datetime):
            moment = self._settings.instant(start)
            offsets |= self.client.offsets(original, max(round(moment * 1000), 0))
        return offsets

    def in_range(self, offsets: Offsets) -> Offsets:
        """These offsets, but the oldest that is left in place of any that the topic does not have."""
        oldest, ends = self.oldest(offsets), self.ends(offsets)
        gone = {each: oldest[each] for each, offset in offsets.items() if not oldest[each] <= offset <= ends[each]}
        for partition, offset in gone.items():
            missed = offset - offsets[partition]
            why = f"{missed} messages expired unread" if missed > 0 else "the partition was cut short or replaced"
            self.report_reset(partition, offset, f"Offset {offsets[partition]} of {partition} is gone: {why}")
        return offsets | gone

    def report_reset(self, partition: Partition, offset: int, why: str) -> None:
        _log.warning("%s. Reset %s to offset %d.", why, partition, offset)
        self._vitals.offset_resets += 1
