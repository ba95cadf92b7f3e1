"""Keeps the machine code of kernels on disk."""

import functools
import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.runtime import rtsys

_numba: Any = numba  # what is used of it here is not in its type hints

_PACKAGE = Path(__file__).parents[1]
_SHARED = ("records", "events", "vocabulary", "series/waiting", "series/window")
_LAYOUTS = [_PACKAGE / f"{name}.py" for name in _SHARED] + sorted(Path(__file__).parent.glob("*.py"))


@functools.cache
def _fingerprint(folder: Path) -> str:
    """numba watches only a kernel's own file, so a change in a callee would leave stale code in use."""
    digest = hashlib.sha256(f"{numba.__version__} {_numba.config.BOUNDSCHECK}".encode())
    for path in _LAYOUTS + sorted(folder.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@functools.cache
def _cache_root() -> Path:
    """A folder that only this user can write, as what it holds is run."""
    home = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    root = Path(os.environ.get("STREAMGUARD_CACHE_DIR") or Path(home, "streamguard"))
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return Path(tempfile.mkdtemp(prefix="streamguard-"))
    return root


@functools.cache
def _announce() -> None:
    logging.getLogger("streamguard").warning("Compiling for this machine. This happens once, and takes up to a minute.")


class _Locator(caching._CacheLocator):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._py_file = function.__code__.co_filename
        self._line = function.__code__.co_firstlineno
        self._stamp = _fingerprint(Path(self._py_file).parent)

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(_cache_root() / f"{sys.implementation.cache_tag}-{self._stamp}")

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
            _announce()
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError as error:
            logging.getLogger("streamguard").warning("Compiled code could not be kept: %s.", error)
