"""A folder that holds one snapshot of a whole engine, for one process at a time."""

import fcntl
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self

import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.logbook import Entry
from streamguard.pipeline.state import snapshot
from streamguard.pipeline.state.journal import Journal

_FILE, _LOGBOOK = "snapshot", "logbook"
_PART_BYTES = 4 << 20  # series are copied out and in this much at a time, so that memory is never doubled


class StateFolder:
    """The file `snapshot` is a run of parts, each after its length: the caller's notes, then the series.

    The file `journal` has what was appended since. Whoever restores the folder gets both.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.file = self.path / _FILE
        self._journal, self._generation = Journal(self.path / "journal"), 0
        with self._failing("opened"):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # the system frees it however the process ends
        except OSError as error:
            self.close()
            if isinstance(error, BlockingIOError):
                raise self._error("is in use by another process; stop that one, or use another folder") from None
            raise self._error(f"could not be locked: {error.strerror}") from None

    @staticmethod
    def holds_state(path: str | os.PathLike[str]) -> bool:
        return Path(path, _FILE).expanduser().exists()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        os.close(self._lock)

    def notes(self) -> dict[str, Any]:
        """What was saved beside the series; nothing in a new folder."""
        if not self.file.exists():
            return {}
        with self._reading() as (_, notes, _):
            return notes | self._journal.notes(self._generation)

    def restore(self, engine: Engine, progressed: Callable[[], None] = lambda: None) -> None:
        engine.logbook.load(self._saved_logbook())
        if self.file.exists():
            with self._reading() as (file, _, parts):
                for _ in range(parts):
                    engine.restore(snapshot.decode(_read_part(file)))
                    progressed()
                for readings in self._journal.readings(self._generation):
                    engine.learn(readings)
                    progressed()
        for entry in engine.logbook.revisions(engine.settings.entries):
            engine.logbook.enter(engine.logbook.placed(entry))

    def save(self, engine: Engine, notes: dict[str, Any], progressed: Callable[[], None] = lambda: None) -> int:
        """Replace the snapshot in one step, and return its size. Whatever fails, the earlier one stands."""
        if engine.logbook.entries:
            self.save_logbook(engine.logbook.entries.values())
        with self._draft() as file:
            generation = self._generation + self._journal.exists()
            for part in _parts(engine, {"notes": notes, "generation": generation}):
                file.writelines([len(part).to_bytes(8, "little"), part])
                progressed()
            self._put_in_place(file, self.file)
            self._generation = generation
            self._journal.clear()
            return file.tell()

    def append(self, notes: dict[str, Any], readings: pl.DataFrame) -> None:
        """Add what the engine has judged since the last `save` or `append`, and the notes that have changed."""
        with self._failing("saved"):
            if self._journal.append(self._generation, notes, readings):
                os.fsync(self._lock)

    def save_logbook(self, entries: Iterable[Entry]) -> None:
        """Entries say where they take effect, so they may be ahead of the snapshot."""
        with self._draft() as file:
            file.write(json.dumps([entry.stored() for entry in entries]).encode())
            self._put_in_place(file, self.path / _LOGBOOK)

    def _saved_logbook(self) -> list[Entry]:
        path = self.path / _LOGBOOK
        try:
            with self._failing("read"), snapshot.reading():
                return [Entry.from_stored(each) for each in json.loads(path.read_bytes())] if path.exists() else []
        except snapshot.DamagedSnapshot as error:
            raise self._error(f"{error}; put back a copy, or delete {path} to do without its entries") from None

    def _put_in_place(self, draft: BinaryIO, path: Path) -> None:
        draft.flush()
        os.fsync(draft.fileno())
        Path(draft.name).replace(path)
        os.fsync(self._lock)

    def check_writable(self) -> None:
        """So that a run fails before it takes any input, rather than at its first save."""
        with self._draft() as file:
            file.write(b"\0")

    @contextmanager
    def _draft(self) -> Iterator[BinaryIO]:
        draft = self.file.with_suffix(".new")
        with self._failing("saved"):
            draft.unlink(missing_ok=True)  # a crash may have left one
            try:
                with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    yield file
            finally:
                draft.unlink(missing_ok=True)

    @contextmanager
    def _reading(self) -> Iterator[tuple[BinaryIO, dict[str, Any], int]]:
        try:
            with self._failing("read"), self.file.open("rb") as file:
                with snapshot.reading():
                    head = json.loads(bytes(snapshot.unseal(_read_part(file))[0]))
                    notes, parts = dict(head["notes"]), int(head["parts"])
                    self._generation = int(head.get("generation", 0))
                yield file, notes, parts
        except snapshot.DamagedSnapshot as error:
            raise self._error(f"{error}; put back a copy, or delete {self.file} to start afresh") from None
        except snapshot.NewerSnapshot as error:
            raise self._error(f"{error}; upgrade streamguard, or use another folder") from None

    @contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except FileExistsError:
            raise self._error(f"could not be {verb}: that is a file, and a folder is needed") from None
        except OSError as error:
            raise self._error(f"could not be {verb}: {error.strerror}") from None

    def _error(self, problem: str) -> StreamguardError:
        return StreamguardError(f"The state in {self.path} {problem}.")


def _parts(engine: Engine, head: dict[str, Any]) -> Iterator[bytes]:
    names = list(engine.series.slots)
    size = 1 + _PART_BYTES // sum(bank.layout.itemsize for bank in engine.series.banks.values())
    starts = range(0, len(names), size)
    yield snapshot.seal([json.dumps({"parts": len(starts), **head}).encode()])
    for start in starts:
        yield snapshot.encode(engine.export(names[start : start + size]))


def _read_part(file: BinaryIO) -> bytes:
    length = int.from_bytes(file.read(8), "little")
    if not 0 < length <= os.fstat(file.fileno()).st_size - file.tell():
        raise snapshot.DamagedSnapshot("is damaged (it is cut short)")
    return file.read(length)
