"""Rows, events and rejects on their way to an MQTT topic."""

import logging
import math
import time

import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.formats.encode import json_messages
from streamguard.transports.mqtt.client import TIMEOUT, Client

_log = logging.getLogger("streamguard")
_MOST_WAITING = 2000  # messages
_OVERHEAD = 10  # bytes of a PUBLISH packet besides its topic and payload


class TopicSink:
    """One JSON message for each line of a table, at least once. It waits for the broker for as long as that takes."""

    def __init__(self, client: Client, topic: str) -> None:
        self._client, self._topic = client, topic
        self._sent = 0

    def write(self, table: pl.DataFrame) -> None:
        self._client.check()
        room = self._client.largest_packet - _OVERHEAD - len(self._topic.encode())
        for payload in json_messages(table):
            if len(payload) > room:  # the broker would hang up, and get it again, for ever
                raise StreamguardError(f"{self._client.name} takes no message of {len(payload):,} bytes.")
            if self._sent - self._client.delivered >= _MOST_WAITING:
                self._wait(_MOST_WAITING // 2)
            self._client.publish(self._topic, payload)
            self._sent += 1

    def confirm(self) -> None:
        self._wait(0)

    def close(self, success: bool) -> None:
        try:
            if success:
                self.confirm()
        finally:
            self._client.close()

    def _wait(self, most: int) -> None:
        def has_room() -> bool:
            return self._sent - self._client.delivered <= most

        if not self._client.wait(has_room, time.monotonic() + TIMEOUT):
            _log.warning("%s has yet to take the output. The input is held back until it does.", self._client.name)
            self._client.wait(has_room, math.inf)
