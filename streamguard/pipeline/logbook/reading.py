"""Entries from what people write: a file, or the fields of a request."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.settings import Settings
from streamguard.core.settings.loading import nearest
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats import spans
from streamguard.pipeline.logbook.entries import ACTIONS, Entry, Place

LONGEST_TEXT = 4000  # characters in a pattern or a note
_POSITION = re.compile(r"[0-9]{1,8}")  # a longer number can only be a time
_SERIAL = re.compile(r"[2-5][0-9]{4}[.,][0-9]{4,}")  # a spreadsheet's count of days, with a time of day
_POSITION_AMONG_SERIALS = re.compile(r"(?![2-5][0-9]{4}$)[0-9]{1,8}")
_PLACE = re.compile(r"(-?[0-9]{1,19})\+([0-9]{1,18})")


def with_entries(settings: Settings) -> Settings:
    """These settings, with the entries of the logbook that they name."""
    given = settings.logbook
    if given is None:
        return settings
    try:
        records = _file_records(Path(given), settings) if isinstance(given, str | os.PathLike) else given
        entries = entries_of(records, settings)
    except (ValueError, csv.Error, StreamguardError, OSError) as error:
        where = f" {given}" if isinstance(given, str | os.PathLike) else ""
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise SettingsError(f"Cannot read the logbook{where}: {cause}.") from None
    return replace(settings, entries=tuple(replace(entry, filed=True) for entry in entries))


def entries_of(records: Iterable[Any], settings: Settings, live: bool = False) -> list[Entry]:
    """Raises ValueError with the cause. An entry that is made `live` needs no start."""
    fields = [_fields(record, number) for number, record in enumerate(records, 1)]
    filled = [(each, side) for each in fields for side in ("start", "end") if side in each]
    # Among a spreadsheet's dates, those at midnight are whole numbers.
    are_serials = any(_SERIAL.fullmatch(each[side]) for each, side in filled)
    position = _POSITION_AMONG_SERIALS if are_serials else _POSITION
    for counted in (True, False):  # apart, as a few small numbers would spoil the reading of the other times
        cells = [(each, side) for each, side in filled if bool(position.fullmatch(each[side])) == counted]
        times = spans.times([each[side] for each, side in cells], [side == "end" for _, side in cells], settings)
        for (each, side), time in zip(cells, times, strict=True):
            each[side, "time"] = time
    entries = []
    for number, each in enumerate(fields, 1):
        try:
            entries.append(_checked(_entry(each), live or "id" in each))
        except ValueError as error:
            raise ValueError(f"{'the entry' if live else f'entry {number}'} {error}") from None
    return entries


def _file_records(path: Path, settings: Settings) -> Iterable[Any]:
    text = spans.text_of(path, settings)
    if not spans.is_json(text):
        return spans.table_records(text, ("action", "series")) if text.strip() else ()
    content = spans.json_content(text)
    return content if isinstance(content, list) else [content]


def _fields(record: Any, number: int) -> dict[Any, Any]:
    """Those that are filled, by their plain names; all but `after` as text."""
    if not isinstance(record, Mapping):
        raise ValueError(f"entry {number} is not an object with an action and a series")
    fields: dict[Any, Any] = {}
    for key, value in record.items():
        name = spans.column(str(key))
        if name == "after":
            fields[name] = value
        elif isinstance(value, Mapping | list | bool):
            raise ValueError(f"the field {name!r:.40} of entry {number} is neither text nor a number")
        elif value is not None and value == value and (text := str(value).strip()):  # NaN is unequal to itself
            fields[name] = text
    return fields


def _entry(fields: dict[Any, Any]) -> Entry:
    texts = {name: fields.get(name, "") for name in ("series", "note", "entry", "id")}
    if max(map(len, texts.values())) > LONGEST_TEXT:
        raise ValueError(f"has a field of more than {LONGEST_TEXT:,} characters")
    bounds: dict[str, Any] = {}
    for side, counted in (("start", "first"), ("end", "last")):
        position = fields.get(counted, fields.get(side, ""))
        bounds[side] = fields.get((side, "time"))
        if counted in fields and not (position.isdecimal() and len(position) < 19):
            raise ValueError(f"has the {counted} {position!r:.60}, which is not a position")
        bounds[counted] = int(position) if counted in fields or _POSITION.fullmatch(position) else None
        if side in fields and bounds[side] is None and bounds[counted] is None:
            raise ValueError(f"has the {side} {fields[side]!r:.60}, which is not a time")
    return Entry(fields.get("action", "").lower(), **texts, **bounds, after=_places(fields.get("after") or {}))


def _places(after: Any) -> dict[str, Place]:
    places = {}
    for name, text in after.items() if isinstance(after, Mapping) else [("", "")]:
        if not (found := _PLACE.fullmatch(str(text))) or not NO_TIME <= int(found[1]) < -NO_TIME:
            raise ValueError("has an `after` that no monitor wrote")
        places[name] = Place(int(found[1]), int(found[2]))
    return places


def _checked(entry: Entry, may_start_now: bool) -> Entry:
    if entry.action not in ACTIONS:
        hint = nearest(entry.action, ACTIONS).rstrip(".") or f"; the actions are {', '.join(ACTIONS[:-1])}"
        raise ValueError((f"has the action {entry.action!r:.40}" if entry.action else "has no action") + hint)
    if entry.action == "withdrawn":
        if not entry.entry:
            raise ValueError("does not say which `entry` is withdrawn")
        return entry
    if not entry.series:
        raise ValueError("has no series; * stands for all")
    if entry.start is None and entry.first is None and not may_start_now:
        raise ValueError("has no start")
    for start, end in ((entry.start, entry.end), (entry.first, entry.last)):
        if start is not None and end is not None and end < start:
            raise ValueError("ends before it starts")
    if entry.action == "maintenance" and entry.end is None and entry.last is None and not entry.id:
        raise ValueError("has no end, and maintenance needs one")
    return entry
