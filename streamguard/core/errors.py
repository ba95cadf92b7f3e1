"""Failures that a user can act on. Each message is one sentence that names the cause."""

import contextlib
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
        raise SettingsError(f"{purpose} needs an extra: pip install 'streamguard[{extra}]'") from None
