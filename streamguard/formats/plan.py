"""Gives each field of a record its role: time, name, tag, reading or none. Every format shares these rules."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from streamguard.formats import fields as words
from streamguard.formats.faults import NO_READING, NO_SERIES, SOUND
from streamguard.formats.fields import Field, word_of
from streamguard.formats.numerals import split_unit
from streamguard.formats.timing import Timing, find_timing, is_timely
from streamguard.settings import Settings

# How sure it is that a field holds readings. In the value field every cell is one; in a numeric column all text is a
# fault; any other field becomes a series with its first number.
THE_VALUE, NUMERIC, UNPROVEN = range(3)

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
_TRUTHS = re.compile(r"[01]([.,]0*)?|true|false", re.I)


class Syntax(NamedTuple):
    name: str
    unquote: Callable[[str], str]
    is_table: bool = False
    joiner: str = "_"  # between the name in a record and the name of its field


class Value(NamedTuple):
    field: Field
    suffix: str
    certainty: int
    unit: str  # what may stand beside the number
    label: Field | None


@dataclass
class Plan:
    syntax: Syntax
    fields: Sequence[Field]
    timing: Timing
    heads: list[Field]
    tags: list[tuple[str, Field]]  # sorted by key
    values: list[Value]
    fault: int = SOUND
    widths: range = range(2**31 - 1)  # how many cells a record may have
    decimal: str = "auto"
    remarks: list[str] = field(default_factory=list)

    @property
    def naming(self) -> list[Field]:
        return self.heads + [tag for _, tag in self.tags]

    def series_names(self, cells: list[str]) -> list[str] | None:
        """One name for each value, given the `naming` cells as they were written. None if the name is empty."""
        texts = [self.syntax.unquote(cell).strip(" \0") for cell in cells]
        stem, tags = "_".join(filter(None, texts[: len(self.heads)])), ""
        if self.heads and not stem:
            return None
        if self.tags:
            pairs = zip(self.tags, texts[len(self.heads) :], strict=False)
            tags = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for (key, _), text in pairs if text)
            tags = tags and f"{{{tags}}}"
        joiner = self.syntax.joiner if stem else ""
        names = [f"{stem}{joiner}{value.suffix}{tags}" if value.suffix else stem + tags for value in self.values]
        return [name if name.isascii() else _normal(name) for name in names]


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode().replace("\xa0", " "))


def make_plan(fields: Sequence[Field], syntax: Syntax, settings: Settings, label: str | None, array: str = "") -> Plan:
    """`array` is the key of the array in which the record stands; `label` names a column of labels, or is `auto`."""
    kept = [each for each in fields if not each.is_named(settings.ignore_field)] if settings.ignore_field else fields
    timing = find_timing(kept, settings, syntax.is_table)
    rest = [each for each in kept if each not in timing.fields]
    labels = [each for each in rest if _is_label(each, label) and len(rest) > 1]
    rest = [each for each in rest if each not in labels]
    chosen = [each for each in rest if not each.outer and each.is_named(settings.value_field)]
    rest = [each for each in rest if each not in chosen and not _is_bookkeeping(each, rest, settings)]
    own = chosen if settings.value_field else [each for each in rest if not each.outer]
    the_value = _the_value(own, rest, settings)
    heads = _heads([each for each in rest if each is not the_value], settings, the_value, syntax)
    rest = [each for each in rest if each not in heads and each is not the_value]
    tags = _tags(rest, heads, settings, syntax, the_value)
    if not (settings.value_field or heads or the_value) and not any(each not in tags for each in own):
        tags = [each for each in tags if each.is_text or each.outer or each.declared]  # a lone `sensor` column
    own = [each for each in own if each not in heads and each not in tags]
    numeric = [each for each in own if each.kind != "words"]
    if heads and syntax.is_table and not the_value and len(numeric) == 1 and len(heads) == 1 and not _is_influx(fields):
        the_value = numeric[0]
    if the_value and heads and syntax.joiner == "_":
        own = [the_value]
    prefix = "" if word_of(array) in words.WRAPPERS or any(not head.outer for head in heads) else array
    values = [_value(each, the_value, prefix, bool(heads), labels, label, bool(chosen)) for each in own]
    fault = NO_SERIES if settings.series_field and not heads else SOUND if values else NO_READING
    by_key = {_tag_key(tag): tag for tag in tags}
    return Plan(syntax, fields, timing, heads, sorted(by_key.items()), values, fault, decimal=settings.decimal)


def _is_influx(fields: Sequence[Field]) -> bool:
    return any(each.name.lower() in ("_measurement", "_field") for each in fields)


def _is_label(each: Field, label: str | None) -> bool:
    if label not in (None, "auto") and each.is_named([label or ""]):
        return True
    if each.declared or len(each.path) > 1:
        return False
    named = each.word in words.LABELS or each.word.startswith("label_") or each.word.endswith("_label")
    is_truth = all(_TRUTHS.fullmatch(text) for text in each.samples) and (bool(each.samples) or each.kind != "words")
    return named and is_truth


def _is_bookkeeping(each: Field, fields: list[Field], settings: Settings) -> bool:
    """Row counters, ids of single messages, and further times."""
    if each.declared or len(fields) == 1 or each.is_named(settings.tag_field + settings.series_field):
        return False
    if each.word in ("result", "table", "start", "stop") and _is_influx(fields):
        return True
    if each.counts_rows and each.word not in words.VALUES and each.word in ("id", "no", "nr", "n", "sample", "step"):
        return True
    unnamed = not each.word and each.cell == 0 and each.kind == "number" and not each.has_fractions
    return unnamed or each.word in words.COUNTERS or bool(words.ONE_OFFS.fullmatch(each.word)) or is_timely(each)


def _the_value(own: list[Field], fields: list[Field], settings: Settings) -> Field | None:
    """The field that holds the one reading of a record in long form."""
    if settings.value_field:
        single = len(settings.value_field) == len(own) == 1 and not re.search(r"[*?]", settings.value_field[0])
        return own[0] if single and not own[0].declared else None
    names = {each.word for each in fields}
    usual = [*words.VALUES, *["state"] * ("entity_id" in names), *["y"] * ("unique_id" in names)]
    plain = [each for each in own if not each.inside and not each.declared]
    found = [each for word in usual for each in plain if each.word == word]
    return found[0] if found and sum(each.word == found[0].word for each in found) == 1 else None


def _heads(fields: list[Field], settings: Settings, the_value: Field | None, syntax: Syntax) -> list[Field]:
    if settings.series_field:
        return [each for name in settings.series_field for each in fields if each.is_named([name])]
    if syntax.joiner == "/":
        return [each for each in fields if each.cell == 0]
    plain = [each for each in fields if not (each.inside or each.declared or each.has_fractions)]
    pair = [each for word in ("measurement", "field") for each in plain if each.word == word and each.kind != "number"]
    if len(pair) == 2 or (pair and _is_influx(pair)):
        return pair
    usual = [*words.SERIES, *(words.SOURCES if the_value else ())]
    found = [each for word in usual for each in plain if each.word == word]
    found = [each for each in found if each.kind != "number" or the_value or each.word not in ("measurement", "metric")]
    found.sort(key=lambda each: each.outer)
    return found[:1] or [each for each in fields if each.path[-1] == "__name__"][:1]


def _tags(
    fields: list[Field], heads: list[Field], settings: Settings, syntax: Syntax, the_value: Field | None
) -> list[Field]:
    if settings.tag_field:
        return [each for each in fields if each.is_named(settings.tag_field)]
    if syntax.is_table and _is_influx(heads):
        return [each for each in fields if each.name and (the_value or each.kind == "words")]
    complete = any(head.word in ("series", "entity_id") for head in heads)
    tags = [each for each in fields if each.path[-1] != "__name__" and _is_tag(each, complete)]
    if the_value and not heads and not tags:  # a time, some text and a value: the text says whose value it is
        return [
            each for each in fields if each.kind == "words" and not set(each.word.split("_")) & words.REMARKS.keys()
        ]
    return tags


def _is_tag(each: Field, complete: bool) -> bool:
    """`complete` says that the record has a full name, which a further id or name only describes."""
    if each.declared:
        return each.declared == "tag"
    if each.has_fractions or (complete and (each.word in ("id", "type") or each.word.endswith("name"))):
        return False
    if each.word in words.IDS or each.word.split("_")[-1] in words.ID_ENDINGS:
        return True
    if each.word.removesuffix("id") in words.IDS | words.PLACES | words.SOURCES and each.word.endswith("id"):
        return True
    return each.is_text and (each.word in words.PLACES or each.word in words.SERIES or each.word in words.SOURCES)


def _tag_key(tag: Field) -> str:
    if tag.declared:
        return tag.path[-1]
    key = "_".join((*tag.inside, tag.path[-1])).strip()
    return key.lower() if key.isupper() or key.istitle() else key


def _value(
    each: Field,
    the_value: Field | None,
    prefix: str,
    headed: bool,
    labels: list[Field],
    label: str | None,
    chosen: bool,
) -> Value:
    is_value = each is the_value or (each.word == "value" and bool(each.inside) and not each.declared)
    leaf = "value" if each.path[-1].lower() == "value" and not each.declared else each.path[-1]
    parts = [part for part in (prefix, *each.inside) if part]
    suffix = ".".join(parts if is_value and (parts or headed) else [*parts, leaf or f"column_{each.cell + 1}"])
    is_numeric = chosen or (bool(each.samples) and each.kind in ("number", "epoch"))
    units = [split_unit(text)[1] for text in each.samples if each.kind == "number"]
    return Value(
        each,
        "" if each is the_value and headed and not prefix else suffix,
        THE_VALUE if each is the_value else NUMERIC if is_numeric else UNPROVEN,
        max(sorted(set(units)), key=units.count) if units else "",
        _label_of(each, labels, label),
    )


def _label_of(value: Field, labels: list[Field], label: str | None) -> Field | None:
    if label != "auto":
        return next((each for each in labels if label and each.is_named([label])), None)
    names = (f"label_{value.word}", f"{value.word}_label", *words.LABELS)
    return next((each for name in names for each in labels if each.word == name), None)
