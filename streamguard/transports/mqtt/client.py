"""One connection to a broker, which paho keeps up on a thread of its own. MQTT 5, or 3.1.1 where that is all."""

import ssl
import sys
import time
from collections.abc import Callable, Mapping
from threading import Condition, Event
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from streamguard.core.errors import StreamguardError
from streamguard.transports.mqtt.packets import Message, Paho
from streamguard.transports.network import Address, Outage, cause_of, tls_context

TIMEOUT = 10.0  # seconds
_KEEPALIVE = 30  # seconds
_NEVER_EXPIRES = 0xFFFFFFFF
_RECEIVE_MAXIMUM = 65_535  # unacknowledged messages; Mosquitto would else allow 20, and drop what it cannot queue
_SEND_MAXIMUM = 16  # paho does not heed the broker's own maximum, so this is below Mosquitto's and EMQX's
_LARGEST_PACKET = 268_435_455
_WRONG_VERSION, _UNTRUSTED = 0x84, -1  # MQTT's reason code, and one for a refusal of our own
_TRY_AGAIN = (0x88, 0x89)  # server unavailable, server busy

matches = paho.topic_matches_sub


class Client:
    """`on_…` are called on paho's thread. Once it has connected, it reconnects for as long as that takes."""

    def __init__(self, address: Address, login: Mapping[str, str], client_id: str, persistent: bool = False) -> None:
        self.name = f"The MQTT broker at {address.server}"
        self.on_connect: Callable[[bool], None] = lambda session_present: None
        self.on_message: Callable[[Message], None] = lambda message: None
        self.connected = False
        self.connection = 0  # counts them, as a packet id means nothing on another
        self.largest_packet = _LARGEST_PACKET
        self.delivered = 0
        self._address, self._login, self._id, self._persistent = address, login, client_id, persistent
        self._outage = Outage(self.name)
        self._changed = Condition()
        self._cause, self._refusal = "it does not answer", 0
        self._failure: str | None = None
        self._unanswered: set[int | None] = set()
        self._established = self._closing = False

    def open(self, stop: Event) -> None:
        for version in (paho.MQTTv5, paho.MQTTv311):
            self._start(version)
            deadline = time.monotonic() + TIMEOUT
            self.wait(lambda: self._established or bool(self._refusal) or stop.is_set(), deadline)
            if self._established or stop.is_set():
                return
            self._end()
            if self._refusal != _WRONG_VERSION:
                break
        raise StreamguardError(f"Cannot connect to the MQTT broker at {self._address.server}: {self._cause}.")

    def subscribe(self, topic_filter: str) -> None:
        with self._changed:
            if self._paho.protocol == paho.MQTTv5:
                options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
                self._unanswered.add(self._paho.subscribe(topic_filter, options=options)[1])
            else:
                self._unanswered.add(self._paho.subscribe(topic_filter, qos=1)[1])

    def unsubscribe(self, topic_filter: str) -> None:
        self._paho.unsubscribe(topic_filter)

    def await_subscriptions(self) -> None:
        self.wait(lambda: not (self._unanswered and self.connected), time.monotonic() + TIMEOUT)

    def acknowledge(self, connection: int, packet_ids: list[int]) -> None:
        """What came on an earlier connection is sent again, and acknowledged then."""
        with self._changed:
            if connection == self.connection:
                self._paho.acknowledge(packet_ids)

    def publish(self, topic: str, payload: bytes) -> None:
        """paho keeps the message until the broker has taken it, across reconnections."""
        self._paho.publish(topic, payload, qos=1)

    def wait(self, until: Callable[[], bool], deadline: float) -> bool:
        with self._changed:
            while not (until() or self._failure) and time.monotonic() < deadline:
                self._changed.wait(0.1)
        self.check()
        return until()

    def check(self) -> None:
        if self._failure:
            raise StreamguardError(f"{self.name} {self._failure}.")

    def close(self) -> None:
        self._closing = True
        self._end()

    def _start(self, version: MQTTProtocolVersion) -> None:
        is_5 = version == paho.MQTTv5
        clean_session = None if is_5 else not self._persistent
        client = Paho(CallbackAPIVersion.VERSION2, self._id, clean_session, protocol=version)
        self._paho, self._refusal = client, 0
        if self._address.scheme == "mqtts":
            client.tls_set_context(tls_context(self._login))
        if self._login.keys() & {"username", "password"}:
            client.username_pw_set(self._login.get("username", ""), self._login.get("password"))
        client.max_inflight_messages = _SEND_MAXIMUM
        client.reconnect_delay_set(1, 2)
        client.on_connect, client.on_connect_fail, client.on_disconnect = self._answered, self._missed, self._lost
        client.on_subscribe, client.on_publish = self._subscribed, self._published
        client.receive = self.on_message
        session: dict[str, Any] = {}
        if is_5:
            properties = Properties(PacketTypes.CONNECT)
            properties.ReceiveMaximum = _RECEIVE_MAXIMUM
            properties.SessionExpiryInterval = _NEVER_EXPIRES if self._persistent else 0
            session = {"clean_start": not self._persistent, "properties": properties}
        client.connect_async(self._address.host, self._address.port, _KEEPALIVE, **session)
        client.loop_start()

    def _end(self) -> None:
        self._paho.disconnect()
        self._paho.loop_stop()

    def _answered(self, _client: Any, _data: Any, flags: paho.ConnectFlags, reason: ReasonCode, terms: Any) -> None:
        if reason.is_failure:
            self._refusal = 0 if reason.value in _TRY_AGAIN else reason.value
            return self._trouble(f"it refuses the login ({str(reason).lower()})")
        with self._changed:
            self.largest_packet = getattr(terms, "MaximumPacketSize", _LARGEST_PACKET)
            self._unanswered.clear()
            self._outage.end()
            self.on_connect(flags.session_present)
            self.connected = self._established = True
            self._changed.notify_all()

    def _missed(self, _client: Any, _data: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error
        self._refusal = _UNTRUSTED if isinstance(error, ssl.SSLCertVerificationError) else 0
        self._trouble(cause_of(error))

    def _lost(self, _client: Any, _data: Any, flags: paho.DisconnectFlags, reason: ReasonCode, _terms: Any) -> None:
        with self._changed:
            was_connected, self.connected = self.connected, False
            self.connection += 1
        if was_connected and not self._closing:
            told = flags.is_disconnect_packet_from_server
            self._trouble(f"it closed the connection ({str(reason).lower()})" if told else "the connection was lost")
        elif not self._established and not self._refusal:
            self._cause = "it hangs up; check whether that port takes mqtt:// or mqtts://, and needs a certificate"

    def _trouble(self, cause: str) -> None:
        self._cause = cause
        if self._established:
            self._outage.begin(cause)

    def _subscribed(self, _client: Any, _data: Any, packet_id: int, reasons: list[ReasonCode], _terms: Any) -> None:
        with self._changed:
            if reasons[0].is_failure:
                self._failure = f"refuses the subscription ({str(reasons[0]).lower()})"
            elif self._persistent and not reasons[0].value:
                self._failure = "grants only QoS 0, so it would keep no message for a run with --state"
            self._unanswered.discard(packet_id)
            self._changed.notify_all()

    def _published(self, _client: Any, _data: Any, _packet_id: int, reason: ReasonCode, _terms: Any) -> None:
        with self._changed:
            if reason.is_failure:
                self._failure = f"refuses the output ({str(reason).lower()})"
            self.delivered += 1
            self._changed.notify_all()
