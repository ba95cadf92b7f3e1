"""The logbook and notifications of a run without a consumer group: in its state folder, if it has one."""

import functools
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from streamguard.core.errors import StreamguardError
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.logbook import Entry, due_by_arrival
from streamguard.pipeline.state.folder import StateFolder

_TABLE = "create table if not exists notices (id text primary key, notice blob not null)"


class LocalControlStore:
    """A `ControlStore` of `ports.py`."""

    is_shared = False

    def __init__(self, engine: Engine, folder: StateFolder | None = None) -> None:
        self._engine, self._logbook, self._folder = engine, engine.logbook, folder
        self.is_durable = folder is not None
        self._next_look = 0.0

    def enter(self, entry: Entry) -> None:
        self._enter(entry)
        self._enter_by_arrival()

    def _enter(self, entry: Entry) -> None:
        entry = self._logbook.placed(entry)
        if self._folder:
            self._folder.save_logbook([*self._logbook.entries.values(), entry])
        self._engine.enter(entry, time.time_ns())

    def follow_clock(self) -> None:
        """Call it on every turn of a live run."""
        if self._logbook.entries and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + 1
            self._enter_by_arrival()

    def _enter_by_arrival(self) -> None:
        for entry in due_by_arrival(self._logbook, time.time_ns()):
            self._enter(entry)

    def catch_up(self) -> None:
        pass

    def is_in_force(self, entry: Entry) -> bool:
        return True

    def notices(self) -> dict[str, bytes]:
        with self._notices() as table:
            return dict(table.execute("select id, notice from notices order by rowid"))

    def keep_notices(self, changes: dict[str, bytes | None]) -> None:
        with self._notices() as table:
            table.executemany("replace into notices values (?, ?)", [each for each in changes.items() if each[1]])
            table.executemany("delete from notices where id = ?", [(key,) for key in changes if not changes[key]])

    def close(self) -> None:
        if "_database" in vars(self):
            self._database.close()

    @contextmanager
    def _notices(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database as transaction:
                yield transaction
        except sqlite3.Error as error:
            raise StreamguardError(f"The notifications in {self._path} could not be kept: {error}.") from None

    @property
    def _path(self) -> str:
        return str(self._folder.path / "notices.db") if self._folder else ":memory:"

    @functools.cached_property
    def _database(self) -> sqlite3.Connection:
        if self._folder:
            (self._folder.path / "notices.db").touch(0o600)
        database = sqlite3.connect(self._path)
        # So a change outlasts a kill at once, and the stream does not wait for the disk.
        database.executescript(f"pragma journal_mode = wal; pragma synchronous = normal; {_TABLE}")
        return database
