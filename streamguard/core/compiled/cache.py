"""Keeps the machine code of kernels on disk."""

import atexit
import contextlib
import fcntl
import functools
import hashlib
import logging
import os
import platform
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core import caching, codegen
from numba.core.runtime import rtsys

_numba: Any = numba  # what is used of it here is not in its type hints

_ADVICE = "Set STREAMGUARD_CACHE_DIR to a lasting folder that this user can write."
_CORE = Path(__file__).parents[1]
_SHARED = ("records", "events", "vocabulary", "series/waiting", "series/window")
_LAYOUTS = [_CORE / f"{name}.py" for name in _SHARED] + sorted(Path(__file__).parent.glob("*.py"))


def _stage_of(file: Path) -> Path:
    """The package at the top of streamguard that holds a file. A kernel's steps are in there, or are shared."""
    return next((folder for folder in file.parents if folder.parent == _CORE.parent), file.parent)


@functools.cache
def _fingerprint(folder: Path) -> str:
    """numba watches only a kernel's own file, so a change in a callee would leave stale code in use."""
    digest = hashlib.sha256(f"{numba.__version__} {_numba.config.BOUNDSCHECK}".encode())
    for path in _LAYOUTS + sorted(folder.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@functools.cache
def _machine() -> str:
    """Machines that share a folder, perhaps without locks, keep each processor's code apart."""
    name, features = _numba.config.CPU_NAME, _numba.config.CPU_FEATURES
    processor = f"{platform.machine()} {name or binding.get_host_cpu_name()} "
    processor += codegen.get_host_cpu_features() if features is None else features
    return f"{sys.implementation.cache_tag}-{hashlib.sha256(processor.encode()).hexdigest()[:8]}"


@functools.cache
def _usual_root() -> Path | None:
    """None where there is no home."""
    if chosen := os.environ.get("STREAMGUARD_CACHE_DIR"):
        return Path(chosen)
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return home / "streamguard" if home.is_absolute() else None


@functools.cache
def _spare_root() -> Path:
    """A temporary folder that only this user can write, as what it holds is run. Later starts find it again."""
    root = Path(tempfile.gettempdir(), f"streamguard-{os.getuid()}")
    root.mkdir(mode=0o700, exist_ok=True)
    found = root.lstat()
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
        return root
    root = Path(tempfile.mkdtemp(prefix="streamguard-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


@functools.cache
def _folder(stamp: str) -> Path:
    """One that cannot be written still serves if it has been filled, as in an image."""
    name = f"{_machine()}-{stamp}"
    if root := _usual_root():
        with contextlib.suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(root, os.W_OK) or (root / name).is_dir():
                return root / name
    try:
        return _spare_root() / name
    except OSError:  # nowhere at all: saving fails, and says so
        return Path(os.devnull, name)


@functools.cache
def _warn(message: str) -> None:
    logging.getLogger("streamguard").warning("%s", message)


class _Locator(caching._CacheLocator):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._py_file = function.__code__.co_filename
        self._line = function.__code__.co_firstlineno
        self._stamp = _fingerprint(_stage_of(Path(self._py_file)))

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(_folder(self._stamp))

    def get_source_stamp(self) -> str:
        return self._stamp

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]  # type: ignore[list-item]  # noqa: RUF012


class Cache(caching.FunctionCache):
    _impl_class = _Files

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's own would first import all of its compiler, and scipy: a third of start-up, and needless here.
        rtsys.initialize(context)
        found = self._load_overload(signature, context)
        if found is None:
            _warn("Compiling for this machine. This happens once, and takes up to a minute.")
            if Path(self.cache_path).parent != _usual_root():
                _warn(f"The usual folder for compiled code cannot be written, so it may not last. {_ADVICE}")
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            Path(self.cache_path).mkdir(exist_ok=True)
            with Path(self.cache_path, "lock").open("a") as lock:
                with contextlib.suppress(OSError):  # some network file systems have no locks
                    fcntl.flock(lock, fcntl.LOCK_EX)  # numba numbers its files, and two at once would take one number
                super().save_overload(signature, result)
        except OSError as error:
            _warn(f"Compiled code could not be kept: {error.strerror}. {_ADVICE}")
