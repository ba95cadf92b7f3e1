"""Failures that a user can act on. Each message is one sentence that names the cause."""

import contextlib
import shlex
import sys
from collections.abc import Iterator


class StreamguardError(Exception):
    """The job could not be done. The command exits with status 1."""


class SettingsError(StreamguardError, ValueError):
    """A wrong call or setting. The command exits with status 2."""


@contextlib.contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an optional library: answers its absence with the command that installs it."""
    try:
        yield
    except ModuleNotFoundError:
        # Any pip but this install's own would fetch an unrelated project of the same name.
        pip = f"{shlex.quote(sys.executable)} -m pip"
        raise SettingsError(f"{purpose} needs an extra: {pip} install 'streamguard[{extra}]'") from None
