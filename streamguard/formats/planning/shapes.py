"""Turns the shape that a scanner noted into a plan."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from streamguard.core.settings import Settings
from streamguard.formats.kernels import scan_buffer
from streamguard.formats.kernels.faults import BY_COLUMN, LONG_NAME, MALFORMED, MAX_NAME, SKIPPED
from streamguard.formats.planning.envelopes import Shape, opened
from streamguard.formats.planning.fields import NUMBERED, RECEIVED, Field, Kind, Path, kind_of
from streamguard.formats.planning.layouts import is_senml, layout_of
from streamguard.formats.planning.plan import Plan, Syntax
from streamguard.formats.planning.roles import make_plan

_KEY_AND_MARK = re.compile(rb"([^\xc1\xf5-\xff]*)([\xc1\xf5-\xfe])")
_KINDS: dict[int, Kind] = {
    scan_buffer.WORDS: "words",
    scan_buffer.DIGITS: "digits",
    scan_buffer.DATE: "date",
    scan_buffer.EPOCH: "epoch",
}
_KINDS[scan_buffer.LIST] = "words"


def _unquote_json(text: str) -> str:
    if not text.startswith('"'):
        return "" if text == "null" else text
    if "\\" not in text:
        return text[1:-1]
    try:
        return json.loads(text, strict=False)
    except ValueError:
        return text[1:-1]


def _unescape_influx(text: str) -> str:
    return re.sub(r"\\([ ,=])", r"\1", text) if "\\" in text else text


def unquote_cell(text: str) -> str:
    text = text.strip()
    if text.startswith("'"):  # a spreadsheet writes one alone, to keep a cell as text
        return text[1:].removesuffix("'").strip()
    return text[1:-1].replace('""', '"').strip() if text.startswith('"') else text


SYNTAXES = {
    scan_buffer.JSON: Syntax("JSON", _unquote_json),
    scan_buffer.INFLUX: Syntax("InfluxDB line protocol", _unescape_influx),
    scan_buffer.MQTT: Syntax("a topic and its payload", _unquote_json, has_topic=True),
    scan_buffer.PLAIN: Syntax("CSV", unquote_cell),
}
_NUMBERS = Syntax("bare numbers", str.strip)


def plan_of_shape(shape: bytes, example: Callable[[int], str], settings: Settings, label: str | None) -> Plan:
    """`example` gives a cell of the first record with this shape."""
    code, marks = shape[0], [(key.decode(errors="replace"), mark[0]) for key, mark in _KEY_AND_MARK.findall(shape, 1)]
    syntax = SYNTAXES[code]
    if code == scan_buffer.INFLUX:
        keyed = [("tags" if mark == scan_buffer.TAG else "fields", _unescape_influx(key)) for key, mark in marks]
        return make_plan(_listed([("measurement",), *keyed, ("timestamp",)], marks), syntax, settings, label)
    if code == scan_buffer.PLAIN:
        columns: list[Path] = [("timestamp" if mark == scan_buffer.EPOCH else "series",) for _, mark in marks]
        plan = make_plan(_listed([*columns, ("value",)]), syntax, settings, label)
        plan.fault = MALFORMED if len(set(columns)) < len(columns) else plan.fault
        return plan
    if code == scan_buffer.MQTT and marks in ([("", scan_buffer.BARE)], [("", scan_buffer.TAG)]):
        fields = _listed([("topic",), ("value",), ("timestamp",)])
        named = marks[0][1] == scan_buffer.TAG
        return make_plan(fields if named else fields[1:], syntax if named else _NUMBERS, settings, label)
    nested, objects = _nested(marks, _listed([("topic",)] if code == scan_buffer.MQTT else []))
    fields = [
        replace(each, is_whole=True) if each.word in NUMBERED and example(each.cell).isdigit() else each
        for each in nested.fields
    ]
    plan = plan_of_nested(nested._replace(fields=fields), syntax, settings, label)
    if plan.fields:
        plan.layout = layout_of(fields, objects)
        plan.may_be_senml = not (settings.value_field or settings.series_field) and is_senml(fields[syntax.has_topic :])
    return plan


def plan_of_nested(whole: Shape, syntax: Syntax, settings: Settings, label: str | None) -> Plan:
    around = len(whole.within[-1][-1]) if whole.within else 0
    if any(around + sum(map(len, each.path)) > MAX_NAME for each in whole.fields):  # each name would repeat it
        return replace(make_plan([], syntax, settings, label), fault=LONG_NAME)
    if not (shape := opened(whole, settings, syntax.has_topic)):
        return replace(make_plan([], syntax, settings, label), fault=SKIPPED)
    fields, array = shape.fields, shape.within[-1][-1] if shape.within else ""
    plan = make_plan(fields, syntax, settings, label, array)
    if shape.arrays and all(value.field.kind == "words" for value in plan.values):
        plan.fault = SKIPPED  # an envelope: its readings are in the records of its arrays
    elif len(plan.values) > 1 and all(kind_of(value.field.path[-1]) in ("date", "epoch") for value in plan.values):
        plan.fault = BY_COLUMN  # as pandas writes by default; each time would become a series
    return plan


def _listed(paths: list[Path], marks: list[tuple[str, int]] | None = None) -> list[Field]:
    quoted = {cell for cell, (_, mark) in enumerate(marks or (), 1) if mark == scan_buffer.WORDS}
    return [Field(cell, path, "words" if cell in quoted else "empty") for cell, path in enumerate(paths)]


def _nested(marks: list[tuple[str, int]], fields: list[Field]) -> tuple[Shape, set[Path]]:
    """The shape of a JSON record, and the objects that it has."""
    around: Path = ()
    within: list[Path] = []
    beside: tuple[Path, ...] = ()
    arrays: dict[str, Path] = {}
    objects: set[Path] = set()
    for place, (written, mark) in enumerate(marks):
        key = _unquote_json(f'"{written}"').strip()
        if mark == scan_buffer.OPEN:
            around = (*around, key)
            objects.add(around)
        elif mark == scan_buffer.CLOSE:
            around = around[:-1]
        elif mark == scan_buffer.ARRAY:
            arrays[key] = (*around, key)
        elif mark == scan_buffer.CHILD:
            fields = [replace(each, outer=True) for each in fields]
            within.append(arrays.get(key, (key,)))
            beside, arrays, objects = (*beside, *arrays.values()), {}, set()
        elif (place, key, mark) == (0, "", scan_buffer.DATE):
            fields.append(Field(len(fields), RECEIVED, "date"))
        else:
            fields.append(
                Field(len(fields), (*around, key), _KINDS.get(mark, "number"), is_list=mark == scan_buffer.LIST)
            )
    last = {(each.path, each.outer): each for each in fields}  # of a repeated key
    return Shape(list(last.values()), within, list(arrays.values()), beside), objects
