"""`note`: posts an entry to the logbook of a running monitor."""

import http.client
import json
import os
import sys
import urllib.error
import urllib.request
from argparse import Namespace
from datetime import UTC, datetime, timedelta
from typing import Any

from streamguard.cli.screen import printable, say
from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.reasons import counted
from streamguard.core.settings import Settings
from streamguard.core.settings.live import page_url
from streamguard.core.settings.loading import variable_of

_PATIENCE = 60  # seconds
_LONGEST = 100 * 365 * 86_400


def main(arguments: Namespace, _settings: Settings) -> None:
    status, made = _post(_address(arguments.url), _entry(arguments))
    said = [f"Entry {made['id']}: {made['action']}, for {counted(made['matched'], 'series')} that this monitor has."]
    if status == http.HTTPStatus.ACCEPTED:
        said.append("It is safe, but some workers have yet to take it.")
    if not made["is_kept"]:
        said.append("The monitor has no --state, so the entry ends with its run.")
    say(printable(" ".join(said)), sys.stdout)


def _address(url: str) -> str:
    url = url if "://" in url else f"http://127.0.0.1:{url}" if url.isdecimal() else f"http://{url}"
    try:
        return page_url(url.partition("#")[0].removesuffix("/api/logbook"))
    except ValueError:
        raise SettingsError("The URL is that of the live page, such as http://127.0.0.1:8080.") from None


def _entry(arguments: Namespace) -> dict[str, Any]:
    action, length = arguments.action, arguments.length
    entry = {"action": action, "entry" if action == "withdrawn" else "series": arguments.pattern}
    entry |= {"start": arguments.start, "end": arguments.end, "note": arguments.note}
    if length is not None and (arguments.start or arguments.end or action not in ("maintenance", "normal", "faulty")):
        raise SettingsError("--for counts from now, for maintenance, normal or faulty; or give --start and --end.")
    if action == "maintenance" and length is None and not arguments.end:
        raise SettingsError("Maintenance needs an end: add --for, such as --for 2h.")
    now = datetime.now(UTC)
    if length is not None:
        entry["end"] = (now + timedelta(seconds=min(length, _LONGEST))).isoformat()
    if entry["end"] or action == "withdrawn":
        entry["start"] = arguments.start or now.isoformat()
    return entry


def _post(url: str, entry: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    request = urllib.request.Request(
        f"{url}/api/logbook", json.dumps(entry).encode(), {"Content-Type": "application/json"}
    )
    if token := os.environ.get(variable := variable_of("web_token"), "").strip():
        if not (token.isascii() and token.isprintable()):
            raise SettingsError(f"{variable} must be printable ASCII.")
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        try:
            response = urllib.request.urlopen(request, timeout=_PATIENCE)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            status, answer = response.status, json.load(response)
        cause = None if status in (201, 202) else answer["error"]
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise StreamguardError(f"Cannot reach {url}: {getattr(reason, 'strerror', None) or reason}.") from None
    except (ValueError, TypeError, KeyError):
        raise StreamguardError(f"What answers at {url} is not the live page of a monitor (--web).") from None
    if status == http.HTTPStatus.UNAUTHORIZED:
        raise StreamguardError(f"The monitor wants its token: set {variable}.")
    if cause:
        raise (SettingsError if status == http.HTTPStatus.BAD_REQUEST else StreamguardError)(cause)
    return status, answer
