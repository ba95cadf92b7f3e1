"""A subscription as a source."""

import logging
import time
from functools import partial
from threading import Condition, Event
from typing import Any

from streamguard.core.records import Batch
from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.formats.decoding.known_series import KnownSeries
from streamguard.formats.topics import TopicDecoder
from streamguard.pipeline.state import Receipt
from streamguard.transports.mqtt.client import Client
from streamguard.transports.mqtt.packets import Message
from streamguard.transports.mqtt.repeats import Repeats

_log = logging.getLogger("streamguard")
_IDLE, _LULL, _GATHER = 0.2, 0.002, 0.25  # seconds: to wait for a message, for the next one, and for all of a batch
_MOST_MESSAGES, _MOST_BYTES = 50_000, 16 << 20  # held in memory; beyond that, the broker must wait
_BACKLOG = 5000  # messages in a batch


class Subscription:
    """Under --state a message is acknowledged through its batch's receipt, and else as soon as it is read."""

    def __init__(
        self,
        client: Client,
        topic_filter: str,
        notes: dict[str, Any],
        settings: Settings,
        vitals: Vitals,
        stop: Event,
        known: KnownSeries,
    ) -> None:
        self._client, self._filter = client, topic_filter
        self._earlier: str | None = notes.get("mqtt", {}).get("filter")  # of the session that the broker should have
        self._repeats = Repeats(notes.get("mqtt-read", []))
        self._vitals, self._stop, self._persistent = vitals, stop, bool(settings.state)
        self._decoder = TopicDecoder(settings, known)
        self._arrived = Condition()
        self._inbox: list[tuple[int, Message]] = []  # each with the number of its connection
        self._bytes = 0
        self._ended = False
        client.on_connect, client.on_message = self._subscribe, self._receive

    def read(self) -> Batch | None:
        if self._ended:
            return None
        self._client.check()
        self._gather()
        with self._arrived:
            self._ended = self._stop.is_set()  # what has arrived is still judged, as it may not be sent again
            inbox, self._inbox, self._bytes = self._inbox, [], 0
            self._arrived.notify()
        # A broker marks as retained only the stored copy that it sends to a new subscription. An empty one clears it.
        news = [message for _, message in inbox if message.payload and not message.retained]
        news = self._repeats.without(news) if self._persistent else news
        batch = self._decoder.decode([each.topic for each in news], [each.payload for each in news])
        if inbox:
            last = inbox[-1][0]
            packet_ids = [each.packet_id for connection, each in inbox if each.packet_id and connection == last]
            acknowledge = partial(self._client.acknowledge, last, packet_ids)
            if self._persistent:
                batch.position = Receipt({"mqtt-read": self._repeats.fingerprints}, acknowledge)
            else:
                acknowledge()
        self._vitals.connected = self._client.connected
        batch.caught_up = self._client.connected and len(inbox) < _BACKLOG
        return batch

    def close(self) -> None:
        with self._arrived:
            self._ended = True
            self._arrived.notify()
        try:
            if self._persistent and self._client.connected:
                # Hanging up on unread messages can discard the last acknowledgements. An answer proves that they came.
                self._client.subscribe(self._filter)
                self._client.await_subscriptions()
        finally:
            self._client.close()

    def _gather(self) -> None:
        """A lone message is answered at once, and a flood in batches."""
        with self._arrived:
            if not self._arrived.wait_for(lambda: self._inbox, _IDLE):
                return
        deadline, seen = time.monotonic() + _GATHER, 0
        while seen < len(self._inbox) and time.monotonic() < deadline:
            seen = len(self._inbox)
            time.sleep(_LULL if seen < 100 else 10 * _LULL)

    def _subscribe(self, session_present: bool) -> None:
        if self._earlier and not session_present:
            _log.warning(
                "%s has forgotten the subscription, so what was published meanwhile is lost. Turn its persistence on.",
                self._client.name,
            )
        if session_present and self._earlier not in (None, self._filter):
            self._client.unsubscribe(str(self._earlier))
        self._client.subscribe(self._filter)
        self._earlier = self._filter if self._persistent else None

    def _receive(self, message: Message) -> None:
        with self._arrived:
            while not self._ended and (len(self._inbox) >= _MOST_MESSAGES or self._bytes >= _MOST_BYTES):
                self._arrived.wait()
            if self._ended:
                return
            if not self._inbox:
                self._arrived.notify()
            self._inbox.append((self._client.connection, message))
            self._bytes += len(message.payload)
