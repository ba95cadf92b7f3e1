"""Places that take bytes: standard output or a device, a file that grows, a file that is replaced whole."""

import contextlib
import fcntl
import glob
import itertools
import logging
import os
import secrets
import select
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from streamguard.core.errors import StreamguardError

_STDOUT = 1
_DRAFT = ".streamguard.tmp"


@contextlib.contextmanager
def writing(name: str | Path) -> Iterator[None]:
    """Words a failure to write. A closed pipe passes, as it ends a run quietly."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise StreamguardError(f"Cannot write to {name}: {reason}.") from None


def is_stream(name: str) -> bool:
    """Whether this is standard output, a pipe or a device, none of which can be replaced or read back."""
    path = Path(name)
    if name == "-" or path.absolute().is_relative_to("/dev/fd") or str(path) in ("/dev/stdout", "/dev/stderr"):
        return True
    try:
        return path.exists() and not path.is_file()
    except OSError:  # whoever opens it will say why, and knows whether that is to read or to write
        return False


class Destination:
    """Bytes are added at the end, with no buffer between them and the reader."""

    def __init__(self, name: str) -> None:
        self.name = "standard output" if name == "-" else name
        self.file = Path(name)  # where the bytes are until it closes
        with writing(self.name):
            self._file = self._open(name)
            self._is_file = stat.S_ISREG(os.fstat(self._file).st_mode)

    def _open(self, name: str) -> int:
        if name == "-":
            return os.dup(_STDOUT)
        is_new = not Path(name).exists()
        file = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        if is_new:
            _sync_folder(Path(name).resolve())
        return file

    def write(self, data: bytes | memoryview) -> None:
        """A file gets all of it or nothing, so that a full disk leaves no half row."""
        rest = memoryview(data)
        with writing(self.name):
            while rest:
                try:
                    rest = rest[os.write(self._file, rest) :]
                except BlockingIOError:  # some parents hand down a pipe that does not block
                    select.select([], [self._file], [])
                except OSError:
                    if self._is_file and len(rest) < len(data):
                        os.ftruncate(self._file, os.lseek(self._file, len(rest) - len(data), os.SEEK_CUR))
                    raise

    def take_over(self) -> None:
        """Begin with what the path holds now."""

    def confirm(self) -> None:
        if self._is_file:
            with writing(self.name):
                os.fsync(self._file)

    def close(self, success: bool) -> None:
        with writing(self.name):
            os.close(self._file)


class Replacement(Destination):
    """Written beside its path, which it takes only on success.

    A result that was cut short never replaces an earlier one: it is left beside it, as `name.partial.csv`.
    """

    def __init__(self, name: str, is_whole: Callable[[], bool] = lambda: True) -> None:
        super().__init__(name)
        self._is_whole = is_whole

    def _open(self, name: str) -> int:
        self._path = Path(name).resolve()  # a link keeps pointing at the result
        self._confirmed = False
        mode = None
        if self._path.exists():
            os.close(os.open(self._path, os.O_WRONLY))  # a read-only file is not ours to replace
            mode = stat.S_IMODE(self._path.stat().st_mode)
        _remove_abandoned_drafts(self._path)
        file = self._begin_draft(0o666 if mode is None else mode)
        if mode is not None:
            os.fchmod(file, mode)
        return file

    def _begin_draft(self, mode: int) -> int:
        """Its lock shows that it is in use, and ends with the process however that ends."""
        while True:
            self.file = self._path.with_name(f".{self._path.name[:100]}.{secrets.token_hex(4)}{_DRAFT}")
            file = os.open(self.file, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, mode)
            with contextlib.suppress(OSError):  # where nothing can be locked, nothing is removed either
                fcntl.flock(file, fcntl.LOCK_EX)
            if self.file.exists():  # another run may have come by before the lock
                return file
            os.close(file)

    def take_over(self) -> None:
        with writing(self.name):
            shutil.copyfile(self._path, self.file)

    def confirm(self) -> None:
        super().confirm()
        self._confirmed = True

    def close(self, success: bool) -> None:
        lock = os.dup(self._file)
        try:
            super().close(success)
            if success:
                with writing(self.name):
                    self._put_in_place()
        finally:
            self.file.unlink(missing_ok=True)
            os.close(lock)

    def _put_in_place(self) -> None:
        path = self._path
        if path.exists() and not self._is_whole():
            names = (
                path.with_stem(f"{path.stem}.partial{number if number > 1 else ''}") for number in itertools.count(1)
            )
            path = next(name for name in names if not name.exists())
            logging.getLogger("streamguard").warning("%s is as it was; the output so far is in %s.", self.name, path)
        self.file.replace(path)
        if self._confirmed:
            _sync_folder(path)


def _remove_abandoned_drafts(path: Path) -> None:
    """Those that killed runs left in this path's folder. Release 0.1.0 gave its own a plainer name."""
    for pattern in (f".*{_DRAFT}", f".{glob.escape(path.name[:100])}.{'[0-9a-f]' * 8}.tmp"):
        for draft in path.parent.glob(pattern):
            with contextlib.suppress(OSError), draft.open("r+b", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                draft.unlink()


def _sync_folder(path: Path) -> None:
    """A new name survives a power cut only once its folder is on disk."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
