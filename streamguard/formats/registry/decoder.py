"""Readings from messages that name their schemas. Each is read by the schema that wrote it, so schemas may evolve."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
import polars as pl

from streamguard.core.errors import needs_extra
from streamguard.core.records import Batch, Reject, joined
from streamguard.formats.decoding.decoder import quoted
from streamguard.formats.messages import MessageDecoder, placed
from streamguard.formats.registry.schema import HEADER, Reader, Schema

_Payloads = Sequence[bytes | None]
_LIBRARY_ERRORS = (Exception, pl.exceptions.PanicException)  # at bad bytes, their parsers raise all kinds


class RegistryDecoder:
    def __init__(self, plain: MessageDecoder, look_up: Callable[[int], Schema | None]) -> None:
        """`look_up` gives None for an id that the registry lacks. Whatever it raises is passed on."""
        with needs_extra("registry", "--schema-registry"):
            from streamguard.formats.registry.avro import AvroReader
            from streamguard.formats.registry.protobuf import ProtobufReader
        self._kinds: dict[str, Callable[[Schema], Reader]] = {"AVRO": AvroReader, "PROTOBUF": ProtobufReader}
        self._plain, self._look_up = plain, look_up
        self._readers: dict[bytes, Reader | str | None] = {}  # by header; a text says why there is none

    def decode(self, payloads: _Payloads, stamps: Sequence[int]) -> Batch:
        """As `MessageDecoder.decode`, which gets the messages that are JSON or have no schema."""
        messages, times = [payload or b"" for payload in payloads], np.asarray(stamps, np.int64)
        groups = _grouped(range(len(messages)), [message[:HEADER] for message in messages])
        readers = {header: self._reader(header) for header in groups if _is_header(header)}
        texts: dict[int, bytes] = {}
        batches = []
        for header, places in groups.items():
            if (reader := readers.get(header)) is None:
                texts |= {place: messages[place][HEADER * (header in readers) :] for place in places}
            elif isinstance(reader, str):
                batches.append(_rejects("unknown_schema", reader, places))
            else:
                batches += self._read(reader, messages, times, places)
        if places := sorted(texts):
            batches.append(placed(self._plain.decode([texts[place] for place in places], times[places]), places))
        # The empty batch gives the columns, should all be rejects.
        batch = joined([self._plain.decode([], []), *batches])
        if len(batches) > 1:
            batch.readings = batch.readings.sort("origin", maintain_order=True)
        batch.rejects = sorted((each._replace(raw=messages[each.position]) for each in batch.rejects), key=_position)
        return batch

    def key_text(self, key: bytes) -> bytes:
        """The values in a key that has a schema, parted by slashes. Any other key stands as it is."""
        if not _is_header(key[:HEADER]) or isinstance(reader := self._reader(key[:HEADER]), str):
            return key
        if reader is None:
            return key[HEADER:].strip(b'"')
        try:
            return "/".join(str(value) for value in reader.table([key]).row(0) if value is not None).encode()
        except _LIBRARY_ERRORS:
            return key

    def _reader(self, header: bytes) -> Reader | str | None:
        """None for JSON, which needs no schema to be read."""
        if header not in self._readers:
            number = int.from_bytes(header[1:])
            if (schema := self._look_up(number)) is None:
                return f"The schema registry has no schema {number}."
            try:
                self._readers[header] = None if schema.kind == "JSON" else self._kinds[schema.kind](schema)
            except _LIBRARY_ERRORS as error:
                self._readers[header] = f"Schema {number} cannot be used: {quoted(str(error))}."
        return self._readers[header]

    def _read(self, reader: Reader, messages: list[bytes], times: np.ndarray, places: list[int]) -> Iterator[Batch]:
        """Messages that fail together are tried in halves, until the one at fault stands alone."""
        some = messages if len(places) == len(messages) else [messages[place] for place in places]
        try:
            parts = _by_prefix(reader, some, places)
            if len(parts) == 1:
                yield placed(self._plain.decode_table(reader.table(some), times[places], reader.sparse), places)
                return
        except _LIBRARY_ERRORS as error:
            if len(places) == 1:
                why = f"This does not fit schema {int.from_bytes(some[0][1:HEADER])}: {quoted(repr(error))}."
                yield _rejects("malformed", why, places)
                return
            parts = [places[: len(places) // 2], places[len(places) // 2 :]]
        yield from chain.from_iterable(self._read(reader, messages, times, part) for part in parts)


def advise_registry(batch: Batch, payloads: _Payloads) -> None:
    """Say of each reject that looks like a registry's message what it lacks."""
    why = "This names its schema in a registry, as Avro and Protobuf messages do; set --schema-registry URL."
    for index, reject in enumerate(batch.rejects):
        if _is_header((payloads[reject.position] or b"")[:HEADER]):
            batch.rejects[index] = reject._replace(reason="needs_registry", detail=why)


def _is_header(start: bytes) -> bool:
    return len(start) == HEADER and start[0] == 0


def _by_prefix(reader: Reader, messages: list[bytes], places: list[int]) -> list[list[int]]:
    prefix = reader.prefix(messages[0])
    if len(prefix) == HEADER or all(message.startswith(prefix) for message in messages):
        return [places]
    return list(_grouped(places, list(map(reader.prefix, messages))).values())


def _grouped(places: Sequence[int], keys: list[bytes]) -> dict[bytes, list[int]]:
    if keys and keys.count(keys[0]) == len(keys):
        return {keys[0]: list(places)}
    groups = defaultdict(list)
    for place, key in zip(places, keys, strict=True):
        groups[key].append(place)
    return groups


def _rejects(reason: str, detail: str, places: list[int]) -> Batch:
    return Batch(rejects=[Reject("", place, reason, detail, b"") for place in places])


def _position(reject: Reject) -> int:
    return reject.position
