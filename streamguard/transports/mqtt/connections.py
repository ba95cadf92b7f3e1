"""Opens the MQTT source and sinks of one run, and refuses those that do not go together."""

import logging
import re
import secrets
from threading import Event

from streamguard.core.errors import SettingsError
from streamguard.core.ports import Sink, Source
from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.formats.decoding.known_series import KnownSeries
from streamguard.pipeline.state import FolderKeeper
from streamguard.transports.mqtt.client import Client, matches
from streamguard.transports.mqtt.sink import TopicSink
from streamguard.transports.mqtt.source import Subscription
from streamguard.transports.network import Address

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_FILTER = re.compile(r"(?:(?:\+|[^/+#\0]*)/)*(?:[+#]|[^/+#\0]*)")
_SHARED = re.compile(r"^\$share/[^/]+/")
_LONGEST_TOPIC = 65_535  # bytes


class Connections:
    def __init__(self, settings: Settings, vitals: Vitals) -> None:
        self._settings, self._vitals, self._login = settings, vitals, settings.mqtt
        self._source: Address | None = None
        self._sinks = 0

    def source(self, url: str, keeper: FolderKeeper | None, stop: Event, known: KnownSeries) -> Source:
        """Call it before `sink`."""
        self._source = address = _parse(url)
        notes = keeper.notes if keeper else {}
        session = notes.setdefault("mqtt", {})
        client_id = self._login.get("client-id") or session.get("client-id") or _new_id()
        if keeper:  # the id is saved before the broker hears of it, or a crash could leave a session without an owner
            if (session.get("client-id"), session.get("server")) != (client_id, address.server):
                session |= {"client-id": client_id, "server": address.server, "filter": None}
            keeper.begin()
        client = Client(address, self._login, client_id, persistent=keeper is not None)
        source = Subscription(client, address.path, notes, self._settings, self._vitals, stop, known)
        client.open(stop)
        try:
            if session.get("filter") != address.path:  # or else the answer is known, and comes behind the backlog
                client.await_subscriptions()
            if keeper and session["filter"] != address.path and not stop.is_set():
                session["filter"] = address.path
                keeper.begin()
        except BaseException:
            source.close()
            raise
        logging.getLogger("streamguard").info("Subscribed to %s at %s.", address.path, address.server)
        return source

    def sink(self, url: str) -> Sink:
        address, source = _parse(url), self._source
        if "+" in address.path or "#" in address.path:
            raise SettingsError("An mqtt:// output must name one topic, without + or #.")
        if source and source.server == address.server and matches(_SHARED.sub("", source.path), address.path):
            raise SettingsError(
                f"The output topic {address.path} is within {source.path}, so the run would read its own output."
            )
        self._sinks += 1  # a broker allows one connection for each id
        given = self._login.get("client-id")
        client = Client(address, self._login, f"{given}-{self._sinks}" if given else _new_id())
        client.open(Event())
        return TopicSink(client, address.path)


def _parse(url: str) -> Address:
    address = Address.parse(url, _PORTS, "mqtt")
    if not (0 < len(address.path.encode(errors="replace")) <= _LONGEST_TOPIC and _FILTER.fullmatch(address.path)):
        raise SettingsError(
            "An mqtt:// address must end in a topic, such as mqtt://HOST:1883/plant/#, "
            "in which + stands for a whole level and # for all the rest."
        )
    return address


def _new_id() -> str:
    """23 letters and digits, which is what every broker must accept."""
    return f"streamguard{secrets.token_hex(6)}"
