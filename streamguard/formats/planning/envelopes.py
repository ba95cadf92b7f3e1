"""Envelopes: what a pipeline or a network puts around a device's own message. Of these, only the content is data."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from streamguard.core.settings import Settings
from streamguard.formats.planning.fields import RECEIVED, Field, Path


class Envelope(NamedTuple):
    """Its paths have dots between their keys, and spaces between them."""

    signs: str  # by which it is known
    content: str = ""
    kept: str = ""  # what tells the time, if the content does not; or is content too
    tags: str = ""
    may_be_bare: bool = False  # the content may be one number


ENVELOPES = (
    Envelope("schema.type payload", "payload", may_be_bare=True),  # Kafka Connect
    Envelope("specversion source", "data", "time", "source subject", may_be_bare=True),  # CloudEvents
    Envelope("source.ts_ms op", "after", "source.ts_ms"),  # Debezium
    Envelope("database table type data", "data", "ts"),  # Maxwell
    Envelope(  # The Things Stack
        "end_device_ids.device_id",
        "uplink_message.decoded_payload",
        "received_at",
        "end_device_ids.device_id end_device_ids.application_ids.application_id",
    ),
    Envelope("deviceInfo.devEui deviceInfo.applicationId", "object", "time", "deviceInfo.devEui"),  # ChirpStack 4
    Envelope("devEUI applicationID", "object", "publishedAt", "devEUI"),  # ChirpStack 3
    Envelope("state.reported", "state.reported", "timestamp"),  # a device's shadow in AWS
    Envelope("new_state old_state", "new_state"),  # Home Assistant: a change, and a state
    Envelope("entity_id state last_updated", kept="entity_id state last_updated"),
)


class Shape(NamedTuple):
    """A record with nested fields, without its values."""

    fields: list[Field]
    within: list[Path]  # the arrays in which it stands, the outermost first
    arrays: list[Path]  # its own arrays of objects
    beside: tuple[Path, ...] = ()  # those of the objects around it


def opened(shape: Shape, settings: Settings, has_topic: bool) -> Shape | None:
    """Without its envelopes, but for what the options name. None for a record in an array of the envelope."""
    named = (*settings.time_field, *settings.series_field, *settings.value_field, *settings.tag_field)
    is_wanted = any(each.is_named(settings.value_field) for each in shape.fields if not each.outer)
    topic, fields, within, arrays = shape.fields[:has_topic], shape.fields[has_topic:], shape.within, shape.arrays
    for envelope in ENVELOPES:
        for outer in (True, False):
            paths = [each.path for each in fields if each.outer == outer] + (
                [*within, *shape.beside] if outer else arrays
            )
            if (root := _root(envelope, paths)) is None:
                continue
            content = (*root, *envelope.content.split("."))
            if outer and not (is_wanted or any(_is_in(path, content) for path in within)):
                return None
            fields = list(_contents(fields, outer, envelope, root, named))
            if outer:
                within = [path[len(content) :] or ("",) if _is_in(path, content) else path for path in within]
            else:
                arrays = [path[len(content) :] for path in arrays if _is_in(path, content)]
    return Shape(topic + fields, within, arrays)


def _root(envelope: Envelope, paths: list[Path]) -> Path | None:
    """The object that is such an envelope. A service may wrap that in turn, as in `result`."""
    first, *others = _paths(envelope.signs)
    roots = (path[: path.index(first[0])] for path in paths if first[0] in path)
    for root in dict.fromkeys(roots):
        if all(any(_is_in(path, root + sign) for path in paths) for sign in (first, *others)):
            return root
    return None


def _contents(fields: list[Field], outer: bool, envelope: Envelope, root: Path, named: tuple) -> Iterator[Field]:
    content, kept, tags = (*root, *envelope.content.split(".")), _paths(envelope.kept), _paths(envelope.tags)
    for each in fields:
        own = each.path[len(root) :] if _is_in(each.path, root) else ()
        if each.outer != outer or each.path == RECEIVED:
            yield each
        elif _is_in(each.path[:-1], content):
            yield _moved(each, each.path[len(content) :])
        elif each.path == content and envelope.may_be_bare:
            yield _moved(each, ("value",))
        elif own in tags:
            yield _moved(each, ("tags", own[-1]))
        elif own in kept:  # as a time it is nested, so that one in the content comes first
            yield _moved(each, ("envelope", own[-1]) if envelope.content else own)
        elif each.is_named(named):
            yield each


def _moved(field: Field, path: Path) -> Field:
    return replace(field, path=path, written=field.name)


def _paths(text: str) -> list[Path]:
    return [tuple(path.split(".")) for path in text.split()]


def _is_in(path: Path, around: Path) -> bool:
    return path[: len(around)] == around
