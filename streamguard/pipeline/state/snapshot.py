"""`Learned` to bytes and back.

A snapshot is an envelope of sections: the name, version and layout of each bank, the names, then each bank's records.
Every later version keeps the envelope, so that any release can tell a newer snapshot from a damaged one.
"""

import functools
import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from streamguard.core.errors import StreamguardError
from streamguard.pipeline.engine import Learned

VERSION = 2

_MAGIC = b"SGST"
_HEAD = struct.Struct("<4sH")
_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_NUMBERS = {np.dtype(code).str for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")}
_LONGEST_LAYOUTS = 1 << 20
_MOST_AXES = 4

Layouts = tuple[tuple[str, np.dtype], ...]


class DamagedSnapshot(StreamguardError):
    """The message completes "The state in ...", as only the caller knows the place and the way out."""


class NewerSnapshot(StreamguardError):
    """Written by a later release. The message completes "The state in ..."."""


def encode(learned: Learned) -> bytes:
    versions = {name: f"@{version}" for name, version in learned.versions.items()}
    layouts = tuple((name + versions.get(name, ""), records.dtype) for name, records in learned.banks.items())
    sections: list[bytes | memoryview] = [_write_layouts(layouts), json.dumps(learned.names).encode()]
    for records in learned.banks.values():
        sections += _without_zeros(records)
    return seal(sections)


def decode(data: bytes) -> Learned:
    """The records come in the layouts that they were written in; `Engine.restore` carries them over."""
    with reading():
        described, listed, *parts = unseal(data)
        names = json.loads(bytes(listed))
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise ValueError("its names are not text")
        "".join(names).encode()  # JSON can spell a lone surrogate, which no output could hold
        learned = Learned(names, {})
        for (label, form), bits, kept in zip(_read_layouts(bytes(described)), parts[::2], parts[1::2], strict=True):
            name, _, version = label.partition("@")
            learned.banks[name] = _with_zeros(bits, kept, form, len(names))
            if version:
                learned.versions[name] = max(int(version), 1)
        return learned


def seal(sections: Iterable[bytes | memoryview]) -> bytes:
    pieces: list[bytes | memoryview] = [_HEAD.pack(_MAGIC, VERSION)]
    for section in sections:
        pieces += [_LENGTH.pack(len(section)), section]
    checksum = functools.reduce(lambda running, piece: zlib.crc32(piece, running), pieces, 0)
    return b"".join([*pieces, _CHECKSUM.pack(checksum)])


def unseal(data: bytes) -> list[memoryview]:
    body = memoryview(data)[: -_CHECKSUM.size]
    magic, version = _HEAD.unpack_from(body)
    if magic != _MAGIC or _CHECKSUM.pack(zlib.crc32(body)) != data[-_CHECKSUM.size :]:
        raise ValueError("its checksum does not match")
    if version > VERSION:
        raise NewerSnapshot(f"has format {version}, and this release reads up to format {VERSION}")
    sections, at = [], _HEAD.size
    while at < len(body):
        start = at + _LENGTH.size
        at = start + _LENGTH.unpack_from(body, at)[0]
        sections.append(body[start:at])
    return sections


@contextmanager
def reading() -> Iterator[None]:
    """Whatever goes wrong in making sense of stored bytes is damage."""
    try:
        yield
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, struct.error, zlib.error) as error:
        raise DamagedSnapshot(f"is damaged ({error})") from None


def _without_zeros(records: np.ndarray) -> list[memoryview]:
    """A bit for each 8 bytes, and those that are not zero. Young series are mostly zeros, and old ones are
    noise that a real compressor would spend 20 times as long on for little gain."""
    raw = np.ascontiguousarray(records).view(np.uint8)
    words = (np.pad(raw, (0, -len(raw) % 8)) if len(raw) % 8 else raw).view("<u8")
    used = words != 0
    return [np.packbits(used).data, words[used].view(np.uint8).data]


def _with_zeros(bits: memoryview, kept: memoryview, layout: np.dtype, count: int) -> np.ndarray:
    size = count * layout.itemsize
    if len(bits) != (size + 63) // 64:  # before anything is allocated
        raise ValueError("its records do not match their layout")
    words = np.zeros((size + 7) // 8, "<u8")
    used = np.unpackbits(np.frombuffer(bits, np.uint8), count=len(words)).view(bool)
    if np.count_nonzero(used) * 8 != len(kept):
        raise ValueError("its records do not match their layout")
    words[used] = np.frombuffer(kept, "<u8")
    return words.view(np.uint8)[:size].view(layout)


@functools.lru_cache(16)
def _write_layouts(layouts: Layouts) -> bytes:
    return zlib.compress(json.dumps([[name, _describe(layout)] for name, layout in layouts]).encode(), 9)


@functools.lru_cache(16)
def _read_layouts(data: bytes) -> Layouts:
    described = json.loads(zlib.decompressobj().decompress(data, _LONGEST_LAYOUTS))
    return tuple((str(name), _record(*layout)) for name, layout in described)


def _describe(layout: np.dtype) -> Any:
    """A number as its type; a record as its size and, for each field, the name, offset, shape and layout."""
    if layout.fields is None:
        return layout.str
    fields = [[name, offset, field.shape, _describe(field.base)] for name, (field, offset, *_) in layout.fields.items()]
    return [layout.itemsize, fields]


def _record(size: int, fields: list[Any]) -> np.dtype:
    names, offsets, shapes, layouts = zip(*fields, strict=True)
    formats = [np.dtype((_element(layout), tuple(shape))) for layout, shape in zip(layouts, shapes, strict=True)]
    ends = [offset + field.itemsize for offset, field in zip(offsets, formats, strict=True)]
    if max(map(len, shapes)) > _MOST_AXES:
        raise ValueError("a field has an impossible shape")
    if size < 1 or min(offsets) < 0 or max(ends) > size:
        raise ValueError("a field lies outside its record")
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def _element(layout: Any) -> np.dtype:
    """Plain numbers only: numpy would also take a type that holds pointers."""
    if isinstance(layout, list):
        return _record(*layout)
    if layout not in _NUMBERS:
        raise ValueError("a field is not a number")
    return np.dtype(layout)
