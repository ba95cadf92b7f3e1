"""Refuses outputs that cannot be meant, before anything is opened."""

import os
import stat
from collections.abc import Hashable, Sequence
from pathlib import Path

from streamguard.core.errors import SettingsError
from streamguard.transports.schemes import SINKS, forms, scheme_of

_STDIN, _STDOUT = 0, 1


def check_outputs(inputs: Sequence[str], outputs: Sequence[str | None]) -> None:
    """No file may be both read and written, or written twice, under whatever names."""
    read = {_identity(name, _STDIN) for name in inputs}
    written = set()
    for name in outputs:
        if name is None or scheme_of(name) in SINKS:
            continue
        if not name or "://" in name:
            raise SettingsError(f"An output must be {forms(SINKS, 'a path', '-')}.")
        if (identity := _identity(name, _STDOUT)) is None:
            continue
        shown = "Standard output" if name == "-" else name
        if identity in read:
            raise SettingsError(f"{shown} is both an input and an output; name another output.")
        if identity in written and name != "-":
            raise SettingsError(f"{shown} is named for two outputs; give each its own.")
        written.add(identity)


def _identity(name: str, standard: int) -> Hashable:
    """The same for any two names of one file. None for terminals and the like, which can be shared."""
    try:
        found = os.fstat(standard) if name == "-" else Path(name).stat()
    except OSError:
        return os.path.realpath(name)
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) or stat.S_ISFIFO(found.st_mode) else None
