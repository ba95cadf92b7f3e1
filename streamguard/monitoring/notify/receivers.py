"""Each kind of receiver. An address may hold a secret, so only its scheme and host are ever shown."""

import base64
import hashlib
import http.client
import logging
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson

from streamguard import __version__
from streamguard.core.errors import SettingsError, needs_extra
from streamguard.core.events import iso
from streamguard.core.settings import Settings
from streamguard.core.tags import labels_of
from streamguard.core.vocabulary import WHOLE_INPUT
from streamguard.monitoring.notify.notices import FIRING, Notice, Record, Step
from streamguard.monitoring.notify.wording import Wording

Message = list[tuple[Notice, Step]]  # the gravest first

_TIMEOUT = 10  # seconds
_MOST_OTHERS = 100
_PER_POST = 500  # alerts, for Alertmanager
# Chat services, and Apprise for them, would read a name such as <!channel>, @everyone or [a](b) as a mention or a link.
_INERT = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "@\u200b", "]": "]\u200b"})


class Undelivered(Exception):
    """A failed delivery. Its message holds no secret, and may be logged."""


class Receiver:
    repeats_every: float | None = None  # seconds, for one that forgets an alert which it is not reminded of

    def __init__(self, url: str, settings: Settings) -> None:
        self.key = hashlib.sha256(url.encode()).hexdigest()[:16]
        self.name = url.partition("://")[0] + "://"

    def send(self, message: Message, title: str, wording: Wording) -> None:
        raise NotImplementedError


class _Http(Receiver):
    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(url, settings)
        try:
            parts = urlsplit(url)
            if not (parts.hostname and url.isascii() and url.isprintable()) or " " in url or parts.port == 0:
                raise ValueError
        except ValueError:
            raise SettingsError(f"A --notify address that begins with {self.name} is not a valid URL.") from None
        self._parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])
        self.name += self._parts.netloc
        self._headers = {"Content-Type": "application/json", "User-Agent": f"streamguard/{__version__}"}
        if parts.username is not None:
            pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"

    def _post(self, url: str, content: Any) -> None:
        request = urllib.request.Request(url, orjson.dumps(content), self._headers)
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT).close()
        except urllib.error.HTTPError as error:
            error.close()
            raise Undelivered(f"it answered {error.code}") from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Undelivered(getattr(cause, "strerror", None) or type(cause).__name__) from None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn the post into a GET, and lose the message."""

    def redirect_request(self, *_: Any) -> None:  # type: ignore[override]
        return None


class Webhook(_Http):
    def send(self, message: Message, title: str, wording: Wording) -> None:
        first, *others = (step.record | {"url": wording.url(step.record)} for _, step in message[: 1 + _MOST_OTHERS])
        about = {"alert": message[0][1].alert, "title": title, "text": wording.text(message)}
        self._post(self._parts.geturl(), first | about | {"count": len(message), "others": others})


class Alertmanager(_Http):
    repeats_every = 60.0

    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(url, settings)
        scheme, path = "https" if self._parts.scheme.endswith("+https") else "http", self._parts.path.rstrip("/")
        host = self._parts.netloc if self._parts.port or scheme == "https" else f"{self._parts.netloc}:9093"
        self._url, self._hold = f"{scheme}://{host}{path}/api/v2/alerts", settings.alert_hold

    def send(self, message: Message, title: str, wording: Wording) -> None:
        alerts = [alert for notice, step in message for alert in self._alerts(notice, step, wording)]
        for first in range(0, len(alerts), _PER_POST):
            self._post(self._url, alerts[first : first + _PER_POST])

    def _alerts(self, notice: Notice, step: Step, wording: Wording) -> Iterator[dict[str, Any]]:
        """The severity is a label, so an alert that escalates is a new one there, and the earlier one ends."""
        now, severity = time.time(), step.record["severity"]
        began = {each.record["severity"]: each.time for each in reversed(notice.steps) if each.time <= step.time}
        for earlier in began.keys() - {severity}:
            yield self._alert(step.record | {"severity": earlier}, began[earlier], now, wording)
        # A brief alert is held, as Alertmanager never sends one that ends while its group waits.
        end = now + 5 * self.repeats_every if step.alert == FIRING else max(now, began[severity] + self._hold)
        yield self._alert(step.record, began[severity], end, wording)

    @staticmethod
    def _alert(record: Record, start: float, end: float, wording: Wording) -> dict[str, Any]:
        name = "StreamguardCriticalIncident" if record["severity"] == "critical" else "StreamguardIncident"
        if record["kind"] == "gap":
            name = "StreamguardInputStopped" if record["series"] == WHOLE_INPUT else "StreamguardSensorSilent"
        labels = {"alertname": name, "job": "streamguard", "severity": record["severity"], "event_id": record["id"]}
        notes = {key: record.get(key) for key in ("reason", "kind", "value", "usual", "ended")}
        notes |= {"summary": wording.summary(record), "since": record["start"], "url": wording.url(record)}
        return {
            "labels": labels_of(record["series"]) | labels,
            "annotations": {key: str(value) for key, value in notes.items() if value is not None},
            "startsAt": iso(int(min(start, end) * 1e3) * 10**6),
            "endsAt": iso(int(end * 1e3) * 10**6),
        } | ({"generatorURL": notes["url"]} if notes["url"] else {})


class Apprise(Receiver):
    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(url, settings)
        with needs_extra("notify", f"--notify {self.name}"):
            import apprise
        logging.getLogger("apprise").disabled = True  # its messages can quote the address
        self._service = apprise.Apprise()
        if not self._service.add(url):
            raise SettingsError(f"Apprise does not understand the --notify address that begins with {self.name}.")

    def send(self, message: Message, title: str, wording: Wording) -> None:
        if all(step.alert != FIRING and notice.steps[-2].record["state"] == "closed" for notice, step in message):
            return  # people have read that it was over already
        step = message[0][1]
        kind = "success" if step.alert != FIRING else "failure" if step.record["severity"] == "critical" else "warning"
        text, title = wording.text(message).translate(_INERT), title.translate(_INERT)
        if wording.page:  # whose host may be an IPv6 address, in brackets
            text = text.replace(wording.page.translate(_INERT), wording.page)
        if not self._service.notify(text, title, notify_type=kind, body_format="text"):
            raise Undelivered("the service did not take it")


_KINDS = {"http": Webhook, "https": Webhook, "alertmanager": Alertmanager, "alertmanager+https": Alertmanager}


def receivers_of(settings: Settings) -> list[Receiver]:
    receivers: list[Receiver] = []
    for url in dict.fromkeys(map(str.strip, settings.notify)):
        scheme, found, _ = url.partition("://")
        if not (found and scheme.replace("+", "").isalnum()):
            raise SettingsError("A --notify address begins with a scheme, such as https:// or alertmanager://.")
        receivers.append(_KINDS.get(scheme.lower(), Apprise)(url, settings))
    return receivers
