"""Failures that a user can act on. Each message is one sentence that names the cause."""


class StreamguardError(Exception):
    """The job could not be done. The command exits with status 1."""


class SettingsError(StreamguardError, ValueError):
    """A wrong call or setting. The command exits with status 2."""
