"""What the loop needs from the world outside it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import polars as pl

from streamguard.core.records import Batch, Output

if TYPE_CHECKING:
    from streamguard.pipeline.logbook import Entry


class Source(Protocol):
    def read(self) -> Batch | None:
        """Whatever has arrived; an empty batch after a short wait for nothing; None at the end."""

    def close(self) -> None: ...


class Sink(Protocol):
    """Takes rows, events or rejects, as a table."""

    def write(self, table: pl.DataFrame) -> None: ...

    def confirm(self) -> None:
        """Return once all that was written would survive a crash, or raise."""

    def close(self, success: bool) -> None: ...


class Keeper(Protocol):
    """Saves progress and state, never ahead of the outputs."""

    def keep(self, batch: Batch, confirm: Callable[[], None]) -> None:
        """Called after each batch is written. `confirm` confirms every sink."""

    def close(self, confirm: Callable[[], None]) -> None:
        """Called at a clean end."""


class Observer(Protocol):
    """Looks on and changes nothing: metrics, periodic reports, the terminal."""

    def see(self, batch: Batch, output: Output) -> None:
        """Called on every turn of the loop, idle ones too."""

    def close(self) -> None: ...


class ControlStore(Protocol):
    """Stores at once what cannot wait for a snapshot: new logbook entries, and what each receiver has been told."""

    is_durable: bool  # it outlasts the run
    is_shared: bool  # with other workers

    def enter(self, entry: "Entry") -> None:
        """Return once the entry is safe, and in force for this run's series. Call it between batches."""

    def catch_up(self) -> None:
        """Return once all that was stored is safe, and what other workers have entered is known here."""

    def is_in_force(self, entry: "Entry") -> bool:
        """For the series of every worker."""

    def notices(self) -> dict[str, bytes]: ...

    def keep_notices(self, changes: dict[str, bytes | None]) -> None:
        """None deletes one."""
