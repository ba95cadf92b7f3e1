"""Settings for the logbook, the live page and notifications."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from streamguard.core.settings.declare import READERS, duration, setting
from streamguard.core.settings.metrics import Address, address


def logbook(given: Any) -> Any:
    """A path; or, from Python, a table or a list of entries."""
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    if hasattr(given, "columns"):
        given = given.to_dicts() if hasattr(given, "to_dicts") else given.to_dict("records")
    if not isinstance(given, list | tuple):
        raise ValueError("expected a path, a table or a list of entries")
    return tuple(given)


def page_url(text: Any) -> str:
    parts = urlsplit(str(text).strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query or parts.fragment:
        raise ValueError("expected an address such as https://guard.example.com")
    return parts.geturl().rstrip("/")


@dataclass(frozen=True, kw_only=True)
class Live:
    logbook: Any = setting(
        None,
        "Maintenance, replaced sensors and false alarms, as CSV or JSON.",
        parse=logbook,
        metavar="FILE",
        **READERS,
    )
    web: Address | None = setting(
        None, "Serve the live page, and the metrics; the host is 127.0.0.1.", parse=address, metavar="[HOST:]PORT"
    )
    web_url: str | None = setting(
        None,
        "The address at which people reach the page, for links. Default: that of --web.",
        parse=page_url,
        metavar="URL",
    )
    web_token: str | None = setting(
        None,
        "The secret that opens the page. Any host but 127.0.0.1 needs one.",
        commands=(),
        metavar="SECRET",
        secret=True,
    )
    notify: tuple[str, ...] = setting(
        (),
        "Send alerts to a webhook, alertmanager://HOST:PORT, or an address that Apprise knows.",
        metavar="URL",
        repeatable=True,
        secret=True,
        commands=("run",),
    )
    notify_by: tuple[str, ...] = setting(
        ("site",),
        "Alerts that come together, with the same value of this tag, are sent as one message.",
        metavar="TAG",
        repeatable=True,
        commands=("run",),
    )
    notify_wait: float = setting(
        5.0, "How long a message waits for more alerts.", parse=duration, metavar="DURATION", commands=("run",)
    )
