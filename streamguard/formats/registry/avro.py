"""Avro messages as typed columns, on fastavro."""

import io
import json
from collections.abc import Sequence
from typing import Any

import fastavro
import polars as pl

from streamguard.formats.registry.schema import HEADER, Schema, zigzag

_HEADER_FIELD = "streamguard_header_"
_UNITS: dict[str, Any] = {"millis": "ms", "micros": "us", "nanos": "ns"}
_TYPES: dict[str, Any] = {
    **{"boolean": pl.Boolean, "int": pl.Int64, "long": pl.Int64, "float": pl.Float32, "double": pl.Float64},
    **{"string": pl.String, "enum": pl.String, "null": None, "bytes": None, "fixed": None},
}
_LOGICAL_TYPES: dict[str, Any] = {
    **{f"timestamp-{word}": pl.Datetime(unit, "UTC") for word, unit in _UNITS.items()},
    **{f"local-timestamp-{word}": pl.Datetime(unit) for word, unit in _UNITS.items()},
    **{"date": pl.Date, "decimal": pl.Float64, "time-millis": None, "time-micros": None},
}


class AvroReader:
    sparse = False

    def __init__(self, schema: Schema) -> None:
        self._named: dict[str, Any] = {}
        for text in schema.references.values():
            fastavro.parse_schema(json.loads(text), self._named)
        parsed = fastavro.parse_schema(json.loads(schema.text), self._named)
        self._is_union = isinstance(parsed, list)
        self._branches = [self._branch(each) for each in (parsed if isinstance(parsed, list) else [parsed])]

    def prefix(self, message: bytes) -> bytes:
        return message[: zigzag(message, HEADER)[1] if self._is_union else HEADER]

    def table(self, messages: Sequence[bytes]) -> pl.DataFrame:
        """They are read as one array, at twice the speed. Each header then shows that no message has overrun."""
        header, count = messages[0][:HEADER], io.BytesIO()
        array, columns = self._branches[zigzag(messages[0], HEADER)[0] if self._is_union else 0]
        fastavro.schemaless_writer(count, "long", len(messages))
        data = io.BytesIO(b"".join([count.getvalue(), *messages, b"\0"]))
        records: Any = fastavro.schemaless_reader(data, array)
        if data.read(1) or len(records) != len(messages) or any(each[_HEADER_FIELD] != header for each in records):
            raise ValueError("the length is wrong")
        return pl.DataFrame(
            pl.Series(name, [each[name] for each in records], kind, strict=False) for name, kind in columns.items()
        )

    def _branch(self, schema: Any) -> tuple[Any, dict[str, Any]]:
        """The schema of an array of whole messages, and the type of each column."""
        schema = self._named.get(schema, schema) if isinstance(schema, str) else schema
        is_record = isinstance(schema, dict) and schema["type"] == "record"
        fields = schema["fields"] if is_record else [{"name": "value", "type": schema}]
        columns = self._columns(fields, (schema["name"],) if is_record else ())
        header = [{"name": _HEADER_FIELD, "type": {"type": "fixed", "name": _HEADER_FIELD, "size": HEADER}}]
        header += [{"name": f"{_HEADER_FIELD}branch", "type": "long"}] * self._is_union
        whole = {"type": "record", "name": f"{_HEADER_FIELD}message", "fields": header + fields}
        return fastavro.parse_schema({"type": "array", "items": self._plain(whole, set())}), columns

    def _columns(self, fields: list[Any], within: tuple[str, ...]) -> dict[str, Any]:
        kinds = {field["name"]: self._type(field["type"], within) for field in fields}
        return {name: kind for name, kind in kinds.items() if kind is not None}

    def _type(self, schema: Any, within: tuple[str, ...]) -> Any:
        """None for what is never a reading, a name or a time."""
        if isinstance(schema, list):
            return _common([kind for each in schema if (kind := self._type(each, within)) is not None])
        if isinstance(schema, str):
            return _TYPES[schema] if schema in _TYPES else self._type(self._named[schema], within)
        if schema.get("logicalType") in _LOGICAL_TYPES:
            return _LOGICAL_TYPES[schema["logicalType"]]
        if schema["type"] in ("record", "error"):
            if schema["name"] in within:  # a message could nest it until the library's stack overflows
                raise ValueError(f"{schema['name']} contains itself")
            columns = self._columns(schema["fields"], (*within, schema["name"]))
            return pl.Struct(columns) if columns else None
        if schema["type"] == "array":
            if self._takes_no_bytes(schema["items"]):  # a message could claim billions
                raise ValueError("it has an array of nothing")
            return pl.List(kind) if isinstance(kind := self._type(schema["items"], within), pl.Struct) else None
        if schema["type"] == "map":
            return None if (kind := self._type(schema["values"], within)) is None else pl.Map(pl.String, kind)
        return self._type(schema["type"], within)

    def _takes_no_bytes(self, schema: Any) -> bool:
        schema = self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
        if isinstance(schema, dict) and "fields" in schema:
            return all(self._takes_no_bytes(field["type"]) for field in schema["fields"])
        return isinstance(schema, dict) and (schema["type"] == "null" or schema.get("size") == 0)

    def _plain(self, schema: Any, defined: set[str]) -> Any:
        """The schema with its references filled in, and times left as numbers, which are far quicker to read."""
        if isinstance(schema, list):
            return [self._plain(each, defined) for each in schema]
        if isinstance(schema, str):
            return self._plain(self._named[schema], defined) if schema in self._named else schema
        if "name" in schema:
            if schema["name"] in defined:
                return schema["name"]
            defined.add(schema["name"])
        kept = ("type", "name", "symbols", "size", "precision", "scale")
        plain = {key: schema[key] for key in kept if key in schema}
        plain |= {key: self._plain(schema[key], defined) for key in ("items", "values") if key in schema}
        if "fields" in schema:
            plain["fields"] = [{"name": f["name"], "type": self._plain(f["type"], defined)} for f in schema["fields"]]
        if schema.get("logicalType") == "decimal":
            return plain | {"logicalType": "decimal"}
        return plain["type"] if len(plain) == 1 else plain


def _common(kinds: list[Any]) -> Any:
    """The type of a union. Records share their fields, and where it may be a number, all else is a missing one."""
    if len(kinds) < 2:
        return kinds[0] if kinds else None
    if structs := [kind.to_schema() for kind in kinds if isinstance(kind, pl.Struct)]:
        names = dict.fromkeys(name for fields in structs for name in fields)
        return pl.Struct({name: _common([fields[name] for fields in structs if name in fields]) for name in names})
    if all(kind == kinds[0] for kind in kinds):
        return kinds[0]
    return pl.Float64 if any(kind.is_numeric() for kind in kinds) else kinds[0]
