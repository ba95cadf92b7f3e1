"""Recognises messages that the broker sends again because their acknowledgement never reached it."""

import zlib
from collections import deque

from streamguard.transports.mqtt.packets import Message

_BATCHES = 4  # acknowledgements lag by no more; an earlier message would come twice, which loses nothing


class Repeats:
    """A repeat is flagged as one, and has the packet id, topic and payload of a message that has just been read."""

    def __init__(self, fingerprints: list[list[int]]) -> None:
        self._recent = deque(fingerprints, _BATCHES)

    @property
    def fingerprints(self) -> list[list[int]]:
        """What the next run needs, as JSON."""
        return list(self._recent)

    def without(self, messages: list[Message]) -> list[Message]:
        prints = [each.packet_id << 32 | zlib.crc32(each.payload, zlib.crc32(each.topic.encode())) for each in messages]
        if any(message.again for message in messages):
            seen, new = set().union(*self._recent), []
            for message, fingerprint in zip(messages, prints, strict=True):
                if not (message.again and fingerprint in seen):
                    new.append((message, fingerprint))
                seen.add(fingerprint)
            messages, prints = [message for message, _ in new], [fingerprint for _, fingerprint in new]
        if prints:
            self._recent.append(prints)
        return messages
