"""A schema as the registry has it, and what the reader of each format provides."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import polars as pl

HEADER = 5  # bytes before a message's own


class Schema(NamedTuple):
    kind: str  # AVRO, PROTOBUF or JSON
    text: str
    references: dict[str, str]  # the texts that it needs, by name, each after those that it needs itself


class Reader(Protocol):
    """Reads the messages of one schema. It may raise anything at a message that does not fit."""

    sparse: bool  # a null is a field that was not sent, rather than a missing reading

    def prefix(self, message: bytes) -> bytes:
        """The first bytes, which say which of the schema's types the rest has."""

    def table(self, messages: Sequence[bytes]) -> pl.DataFrame:
        """A row for each of these messages, which have one prefix."""


def zigzag(data: bytes, start: int) -> tuple[int, int]:
    """The signed varint there, and where it ends."""
    number = 0
    for length, byte in enumerate(data[start : start + 10]):
        number |= (byte & 0x7F) << 7 * length
        if byte < 0x80:
            return (number >> 1) ^ -(number & 1), start + length + 1
    raise ValueError("a number is cut off")
