"""Rows, events and rejects on their way to Kafka."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.formats.encode import json_messages
from streamguard.transports.kafka.client import Client, CommitPoint, Member, Partition, RetriableError, Writer

_log = logging.getLogger("streamguard")
_WARN_AFTER = 10.0  # seconds
_HELD_BACK = "Kafka has yet to take the %s. The input is held back until it does."


class Outbox:
    """Delivers at least once. It waits for a broker for as long as that takes, so any failure is final."""

    def __init__(self, client: Client) -> None:
        self._writer = client.writer()

    def send(
        self, topic: str, keys: Sequence[bytes | None], values: Sequence[bytes | None], partition: int | None = None
    ) -> None:
        with _final():
            self._writer.send(topic, keys, values, partition)

    def flush(self) -> None:
        with _final():
            _flush(self._writer)

    def close(self) -> None:
        self._writer.close()


class PlainCommits:
    """Commits offsets by themselves, once the outputs are out. A crash between the two repeats those outputs."""

    open = False

    def restart(self, name: str) -> None:
        pass

    def commit(self, commit_points: dict[Partition, CommitPoint], member: Member) -> None:
        if not commit_points:
            return
        # librdkafka waits out a whole outage in this call, which has no timeout.
        warning = threading.Timer(_WARN_AFTER, _log.warning, [_HELD_BACK % "commit"])
        warning.start()
        try:
            member.commit(commit_points)
        finally:
            warning.cancel()

    def close(self) -> None:
        pass


class Transactions:
    """Delivers outputs and commits offsets together, or does neither."""

    def __init__(self, client: Client) -> None:
        self.open = False
        self._client = client
        self._writer: Writer | None = None

    def restart(self, name: str) -> None:
        self.close()
        try:
            self._writer = self._client.writer(name)
        except RetriableError as error:
            raise RetriableError(
                f"{error} Transactions need transaction.state.log.replication.factor brokers."
            ) from None

    def send(self, topic: str, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> None:
        """A failure shows at the commit, where the worker can go back and do the work again."""
        try:
            self._begun().send(topic, keys, values)
        except RetriableError as error:
            _log.warning("%s", error)
            self.close()

    def flush(self) -> None:
        if self.open:
            _flush(self._begun())

    def commit(self, commit_points: dict[Partition, CommitPoint], member: Member) -> None:
        self._begun().commit(commit_points, member)
        self.open = False

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer, self.open = None, False

    def _begun(self) -> Writer:
        if self._writer is None:
            raise RetriableError("The transaction was aborted.")
        if not self.open:
            self._writer.begin()
            self.open = True
        return self._writer


class TopicSink:
    """One JSON message for each line of a table, keyed by its series."""

    def __init__(self, outbox: Outbox | Transactions, topic: str, room: int) -> None:
        self._outbox, self._topic, self._room = outbox, topic, room

    def write(self, table: pl.DataFrame) -> None:
        if table.is_empty():
            return
        keys = table["series"].cast(pl.Binary).to_list() if "series" in table.columns else [None] * len(table)
        self._outbox.send(self._topic, keys, json_messages(table, self._room))

    def confirm(self) -> None:
        self._outbox.flush()

    def close(self, success: bool) -> None:
        try:
            if success:
                self.confirm()
        finally:
            self._outbox.close()


@contextmanager
def _final() -> Iterator[None]:
    try:
        yield
    except RetriableError as error:
        raise StreamguardError(str(error)) from None


def _flush(writer: Writer) -> None:
    if not writer.flush(_WARN_AFTER):
        _log.warning(_HELD_BACK, "output")
        while not writer.flush(_WARN_AFTER):
            pass
