"""Fast paths in paho for the two packets that each reading costs: PUBLISH and PUBACK."""

from collections.abc import Callable
from typing import NamedTuple

from paho.mqtt import client as paho
from paho.mqtt.enums import MQTTErrorCode

_PUBACK = bytes([paho.PUBACK, 2])


class Message(NamedTuple):
    topic: str
    payload: bytes
    packet_id: int  # 0 where it needs no acknowledgement
    again: bool  # it may have been sent before
    retained: bool


class Paho(paho.Client):
    receive: Callable[[Message], None]

    def acknowledge(self, packet_ids: list[int]) -> None:
        if packet_ids:
            self._packet_queue(paho.PUBACK, b"".join([_PUBACK + each.to_bytes(2) for each in packet_ids]), 0, 1)

    def _handle_publish(self) -> MQTTErrorCode:
        """Section 3.3 of the standard: the topic, an id above QoS 0, properties in version 5, and the payload."""
        flags, packet = self._in_packet["command"], bytes(self._in_packet["packet"])
        if flags & 0b100:  # QoS 2, which was not asked for
            return MQTTErrorCode.MQTT_ERR_PROTOCOL
        at = 2 + int.from_bytes(packet[:2])
        topic, packet_id = packet[2:at].decode(errors="replace"), 0
        if flags & 0b10:
            packet_id, at = int.from_bytes(packet[at : at + 2]), at + 2
        if self._protocol == paho.MQTTv5:
            at = _after_properties(packet, at)
        self.receive(Message(topic, packet[at:], packet_id, bool(flags & 0b1000), bool(flags & 1)))
        return MQTTErrorCode.MQTT_ERR_SUCCESS


def _after_properties(packet: bytes, at: int) -> int:
    """Their size comes first, in up to four bytes of seven bits."""
    size = 0
    for place, byte in enumerate(packet[at : at + 4]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return at + place + 1 + size
    return len(packet)
