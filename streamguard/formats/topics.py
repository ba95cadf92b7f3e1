"""Readings from MQTT messages, named as they are from the lines of `mosquitto_sub -v`."""

import itertools
import re
from dataclasses import replace

import numpy as np

from streamguard.core.records import Batch, joined
from streamguard.core.settings import Settings
from streamguard.formats.decoding.known_series import NO_KNOWN_SERIES, KnownSeries
from streamguard.formats.messages import MessageDecoder

_LINE_PROTOCOL = re.compile(rb'[^\s{\["](?:\\.|[^\s\\])* [^\s=]+=')
_BETWEEN_OBJECTS = re.compile(rb"(?<=\})[ \t\r]*\n\s*(?=\{)")


class TopicDecoder:
    """Line protocol names its own series, and so does any payload under --format json, influx or csv."""

    def __init__(self, settings: Settings, known: KnownSeries = NO_KNOWN_SERIES) -> None:
        self._format = settings.format
        self._with_topic = MessageDecoder(replace(settings, format="mqtt", encoding="utf-8"), "MQTT", known)
        self._alone = MessageDecoder(replace(settings, encoding="utf-8"), "MQTT", known)
        self._encoding = settings.encoding
        self._count = 0

    def decode(self, topics: list[str], payloads: list[bytes]) -> Batch:
        """A reject's source is its topic, and its position counts the run's messages."""
        if self._encoding != "utf-8":
            payloads = [payload.decode(self._encoding, "replace").encode(errors="replace") for payload in payloads]
        batches, start = [], 0
        for alone, alike in itertools.groupby(payloads, self._stands_alone):
            texts = list(alike)
            if not alone:
                texts = list(map(_line, topics[start : start + len(texts)], texts))
            batch = (self._alone if alone else self._with_topic).decode(texts, np.full(len(texts), -1))
            batch.readings.drop_in_place("origin")
            batch.rejects = [
                reject._replace(source=topics[at], position=self._count + at + 1)
                for reject in batch.rejects
                for at in [start + reject.position]
            ]
            batches.append(batch)
            start += len(texts)
        self._count += start
        return joined(batches)

    def _stands_alone(self, payload: bytes) -> bool:
        if self._format == "auto":
            return b"=" in payload and bool(_LINE_PROTOCOL.match(payload))
        return self._format != "mqtt"


def _line(topic: str, payload: bytes) -> bytes:
    """Each line of a payload needs its topic. A tab marks where that ends, as it may hold spaces."""
    head = topic.replace("\n", " ").replace("\t", " ").encode() + b"\t"
    if b"\n" not in payload:
        return head + payload
    return b"\n".join(head + part.strip().replace(b"\n", b" ") for part in _BETWEEN_OBJECTS.split(payload))
