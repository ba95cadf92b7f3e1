"""What the rest of the package needs from a Kafka library. `confluent` and `kafka_python` each provide it."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol

from streamguard.core.errors import StreamguardError

EARLIEST, LATEST = -2, -1  # Kafka's own codes, given in place of a time
TIMEOUT = 10.0  # seconds to wait for the answer to one request


class RetriableError(StreamguardError):
    """A failure that may pass: a broker is away, or the group has rebalanced. A plain `StreamguardError` is fatal."""


class OutOfRange(RetriableError):
    """The topic no longer has the offset that was to be read next."""


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.number}"


Offsets = dict[Partition, int]


class CommitPoint(NamedTuple):
    """A committed offset, and the metadata that Kafka keeps with it."""

    offset: int
    metadata: str = ""


class Messages(NamedTuple):
    """Consecutive messages of one partition, as columns."""

    offsets: list[int]
    stamps: list[int]  # milliseconds since the epoch
    keys: list[bytes | None]
    values: list[bytes | None]


class Reader(Protocol):
    """Reads the partitions that it is told to, outside any group. It sees committed transactions only."""

    def assign(self, offsets: Offsets) -> None: ...

    def poll(self, seconds: float) -> dict[Partition, Messages]:
        """What has arrived, as soon as there is anything."""

    def position(self, partition: Partition) -> int:
        """The offset before which all has been returned. Transaction markers take up offsets too."""

    def pause(self, partition: Partition) -> None: ...

    def resume(self, partition: Partition) -> None: ...

    def close(self) -> None: ...


class Member(Protocol):
    """A place in a consumer group. It reads nothing, and its partitions change hands only within `poll`.

    Partitions are assigned round robin. The libraries' default would give each topic's first to the same member.
    """

    # The group's metadata as of the last assignment. The libraries clear theirs when the member is expelled, and with
    # cleared metadata a broker would not fence the member's transaction.
    generation: Any

    def subscribe(self, topics: list[str]) -> None: ...

    def poll(self) -> bool:
        """Take part in any rebalance, and say whether there was one."""

    def partitions(self) -> list[Partition] | None:
        """None while a rebalance is under way."""

    def committed(self, partitions: list[Partition]) -> dict[Partition, CommitPoint]: ...

    def commit(self, commit_points: dict[Partition, CommitPoint]) -> None: ...

    def close(self) -> None: ...


class Writer(Protocol):
    def send(
        self, topic: str, keys: Sequence[bytes | None], values: Sequence[bytes | None], partition: int | None = None
    ) -> None:
        """Blocks while too much is waiting to be delivered."""

    def flush(self, seconds: float) -> bool:
        """Whether all has been delivered. Raises if anything never will be."""

    def begin(self) -> None: ...

    def commit(self, commit_points: dict[Partition, CommitPoint], member: Member) -> None:
        """End the transaction, with the group's offsets in it."""

    def close(self) -> None:
        """Drop whatever is undelivered or uncommitted."""


class Client(Protocol):
    def cluster_id(self) -> str: ...

    def topics(self) -> dict[str, int]:
        """How many partitions each topic has."""

    def topic_id(self, topic: str) -> str:
        """What tells a topic from an earlier one of the same name."""

    def topic_setting(self, topic: str, name: str) -> str | None:
        """None if this user may not know it."""

    def limit_batches(self, size: int) -> None:
        """Let writers that are made from now on suit a topic that takes so many bytes at once."""

    def create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        """A topic that exists is left as it is. -1 partitions is the broker's default."""

    def offsets(self, partitions: list[Partition], time: int) -> Offsets:
        """The first offset at or after a time in milliseconds, for the partitions that have one."""

    def reader(self) -> Reader: ...

    def member(self, group: str) -> Member: ...

    def writer(self, transactional_id: str | None = None) -> Writer:
        """A transactional writer fences off any other with the same id, and aborts what that one left open."""

    def close(self) -> None: ...


def with_timeout(call: Callable[[], None]) -> None:
    """Raise `TimeoutError` rather than wait for ever: both libraries have transaction calls that can."""
    result: Future[None] = Future()

    def run() -> None:
        try:
            call()
            result.set_result(None)
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    result.result(TIMEOUT)
