"""Protobuf messages as typed columns. The registry gives each .proto file as its descriptor."""

import base64
from collections.abc import Callable, Sequence
from importlib import import_module
from operator import attrgetter
from typing import Any, NamedTuple

import polars as pl
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

from streamguard.formats.registry.schema import HEADER, Schema, zigzag

# A registry takes these files as known, and serves none of them.
_GOOGLE = ("descriptor", "any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers")
_UNSERVED = ("confluent/", "google/type/")
_DECIMAL = "confluent.type.Decimal"
_SCALARS: dict[int, Any] = {
    **dict.fromkeys([FieldDescriptor.CPPTYPE_INT32, FieldDescriptor.CPPTYPE_INT64], pl.Int64),
    **dict.fromkeys([FieldDescriptor.CPPTYPE_UINT32, FieldDescriptor.CPPTYPE_UINT64], pl.UInt64),
    FieldDescriptor.CPPTYPE_FLOAT: pl.Float32,
    FieldDescriptor.CPPTYPE_DOUBLE: pl.Float64,
    FieldDescriptor.CPPTYPE_BOOL: pl.Boolean,
}


class _Column(NamedTuple):
    kind: Any
    cell: Callable[[Any], Any]  # from what the library gives


_WELL_KNOWN = {
    "google.protobuf.Timestamp": _Column(pl.Datetime("ns", "UTC"), lambda time: time.seconds * 10**9 + time.nanos),
    "google.protobuf.Duration": _Column(pl.Float64, lambda span: span.seconds + span.nanos / 1e9),
    _DECIMAL: _Column(pl.Float64, lambda each: float(f"{int.from_bytes(each.value, signed=True)}e{-each.scale}")),
}


class ProtobufReader:
    sparse = True

    def __init__(self, schema: Schema) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        for name in _GOOGLE:
            self._pool.AddSerializedFile(import_module(f"google.protobuf.{name}_pb2").DESCRIPTOR.serialized_pb)
        self._pool.Add(_decimal_file())
        for name, text in schema.references.items():
            if not name.startswith((*_UNSERVED, "google/protobuf/")):
                self._add(name, text)
        self._file = self._add("the schema", schema.text)

    def prefix(self, message: bytes) -> bytes:
        return message[: _path(message)[1]]

    def table(self, messages: Sequence[bytes]) -> pl.DataFrame:
        (first, *inner), start = _path(messages[0])
        chosen = self._pool.FindFileByName(self._file.name).message_types_by_name[self._file.message_type[first].name]
        for index in inner:
            chosen = chosen.nested_types[index]
        parse = message_factory.GetMessageClass(chosen).FromString
        parsed = [parse(message[start:]) for message in messages]
        return pl.DataFrame(
            pl.Series(name, list(map(cell, parsed)), kind) for name, (kind, cell) in _columns(chosen, ()).items()
        )

    def _add(self, name: str, text: str) -> FileDescriptorProto:
        file = FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
        imports = [each for each in file.dependency if not each.startswith(_UNSERVED)]
        file.name, file.dependency[:] = name, [*imports, _DECIMAL]
        del file.public_dependency[:], file.weak_dependency[:]
        messages = list(file.message_type)
        for message in messages:
            messages += message.nested_type
            for field in message.field:
                if field.type_name.lstrip(".").startswith("google.type."):  # such as a colour: left unread
                    field.ClearField("type_name")
                    field.type = FieldDescriptorProto.TYPE_BYTES
        self._pool.Add(file)
        return file


def _decimal_file() -> FileDescriptorProto:
    file = FileDescriptorProto(name=_DECIMAL, package="confluent.type", syntax="proto3")
    fields = file.message_type.add(name="Decimal").field
    fields.add(name="value", number=1, type=FieldDescriptorProto.TYPE_BYTES)
    fields.add(name="scale", number=3, type=FieldDescriptorProto.TYPE_INT32)
    return file


def _path(message: bytes) -> tuple[list[int], int]:
    """The indexes that lead to the message's type in its file, and where they end."""
    count, end = zigzag(message, HEADER)
    path = []
    for _ in range(count):
        index, end = zigzag(message, end)
        path.append(index)
    return path or [0], end


def _columns(message: Any, within: tuple[str, ...]) -> dict[str, _Column]:
    columns = {field.name: _of_field(field, (*within, message.full_name)) for field in message.fields}
    return {name: column for name, column in columns.items() if column}


def _of_field(field: Any, within: tuple[str, ...]) -> _Column | None:
    """A number without `optional` that is not on the wire is 0, and a reading."""
    name, get = field.name, attrgetter(field.name)
    is_map = field.message_type and field.message_type.GetOptions().map_entry
    if not (column := _of_value(field.message_type.fields_by_name["value"] if is_map else field, within)):
        return None
    kind, cell = column
    if is_map:
        return _Column(pl.Map(pl.String, kind), lambda each: {str(k): cell(v) for k, v in sorted(get(each).items())})
    if field.is_repeated:
        return _Column(pl.List(kind), lambda each: list(map(cell, get(each)))) if kind == pl.Struct else None
    if field.has_presence:
        return _Column(kind, lambda each: cell(get(each)) if each.HasField(name) else None)
    return _Column(kind, lambda each: cell(get(each)))


def _of_value(field: Any, within: tuple[str, ...]) -> _Column | None:
    """None for what is never a reading, a name or a time."""
    if field.cpp_type in _SCALARS:
        return _Column(_SCALARS[field.cpp_type], lambda value: value)
    if field.type == FieldDescriptor.TYPE_STRING:
        return _Column(pl.String, lambda text: text or None)
    if field.enum_type:
        return _Column(pl.String, {value.number: value.name for value in field.enum_type.values}.get)
    if not (message := field.message_type) or message.full_name in within:
        return None
    if message.full_name in _WELL_KNOWN:
        return _WELL_KNOWN[message.full_name]
    if message.file.name == "google/protobuf/wrappers.proto":
        return _of_field(message.fields[0], within)
    if message.full_name.startswith("google.protobuf.") or not (columns := _columns(message, within)):
        return None
    kind = pl.Struct({name: column.kind for name, column in columns.items()})
    return _Column(kind, lambda each: {name: column.cell(each) for name, column in columns.items()})
