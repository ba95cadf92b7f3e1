"""Gives each field of a record its role: time, name, tag, reading or none. Every format shares these rules."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import mode

from streamguard.core.settings import Settings
from streamguard.formats.kernels.faults import NO_FAULT, NO_READING, NO_SERIES, SKIPPED
from streamguard.formats.kernels.readings import NUMERIC, THE_VALUE, UNPROVEN
from streamguard.formats.planning import fields as words
from streamguard.formats.planning.fields import Field, Path, word_of
from streamguard.formats.planning.number_formats import split_unit
from streamguard.formats.planning.plan import Plan, Syntax, Value
from streamguard.formats.planning.timing import find_timing, further_times, is_timely

_TRUTHS = re.compile(r"[01]([.,]0*)?|true|false", re.I)


def make_plan(fields: Sequence[Field], syntax: Syntax, settings: Settings, label: str | None, array: str = "") -> Plan:
    """`array` is the key of the array in which the record stands; `label` names a column of labels, or is `auto`."""
    roles = _Roles(fields, syntax, settings)
    timing = find_timing(roles.free, settings, syntax.is_table)
    roles.take(timing.fields)
    labels = roles.take(each for each in roles.free if len(roles.free) > 1 and _is_label(each, label))
    chosen = roles.take(each for each in roles.free if not each.outer and each.is_named(settings.value_field))
    times = further_times(roles.free, timing)
    roles.take(each for each in roles.free if len(roles.free) > 1 and roles.is_bookkeeping(each, each in times))
    the_value = roles.take_the_value(chosen)
    heads = roles.take(roles.heads(the_value))
    tags = roles.take_tags(heads, the_value)
    readings = chosen if settings.value_field else roles.readings(heads, the_value)
    if heads and syntax.is_table and not roles.is_influx and len(readings) == 1 and not settings.value_field:
        the_value = readings[0]
    prefix = "" if word_of(array) in words.WRAPPERS or any(not head.outer for head in heads) else array
    values = [
        Value(
            each,
            _suffix(each, each is the_value, prefix, bool(heads), len(readings) == 1),
            THE_VALUE if each is the_value else NUMERIC if chosen or (each.samples and each.is_number) else UNPROVEN,
            mode(split_unit(text)[1] for text in each.samples) if each.samples and each.is_number else "",
            _label_of(each, labels, label),
        )
        for each in readings
    ]
    fault = NO_FAULT if values else SKIPPED if settings.value_field else NO_READING
    fault = NO_SERIES if values and settings.series_field and not heads else fault
    by_key = {_tag_key(tag): tag for tag in tags}
    plan = Plan(syntax, fields, timing, heads, sorted(by_key.items()), values, fault, settings.decimal)
    if not settings.tag_field:
        plan.ids = [tag for tag in by_key.values() if _may_run(tag)]
        plan.scopes = _scopes(heads, tags, readings)
    return plan


class _Roles:
    """The fields that have no role yet."""

    def __init__(self, fields: Sequence[Field], syntax: Syntax, settings: Settings) -> None:
        self.free = [each for each in fields if not each.is_named(settings.ignore_field)]
        self.is_influx = syntax.is_table and any(each.name.lower() in words.INFLUX for each in fields)
        self._syntax, self._settings = syntax, settings

    def take(self, fields: Iterable[Field]) -> list[Field]:
        taken = dict.fromkeys(fields)
        self.free = [each for each in self.free if each not in taken]
        return list(taken)

    def is_bookkeeping(self, each: Field, is_time: bool) -> bool:
        """Row counters, ids of single messages, and further times."""
        if each.declared or each.is_named(self._settings.tag_field + self._settings.series_field):
            return False
        if self.is_influx and each.word in ("result", "table", "start", "stop"):
            return True
        if each.word == "channel" and each.inside and word_of(each.inside[-1]) in words.LINKS:
            return True
        if each.path[-1].startswith("__") and each.kind != "words":  # as pandas and Debezium mark their own
            return each.path[-1] != "__name__"
        if words.COUNTERS.fullmatch(each.word) or (not each.word and each.cell == 0):
            return each.kind != "words" and not each.has_fractions and (len(each.samples) < 3 or each.counts_rows)
        if each.word in words.LIKELY_COUNTERS:
            return len(each.samples) >= 3 and each.counts_rows
        return bool(words.ONE_OFFS.fullmatch(each.word)) or is_timely(each) or is_time

    def take_the_value(self, chosen: list[Field]) -> Field | None:
        """The field that holds the one reading of a record in long form."""
        if patterns := self._settings.value_field:
            single = len(patterns) == len(chosen) == 1 and not re.search(r"[*?]", patterns[0])
            return chosen[0] if single and not chosen[0].declared else None
        names = {each.word for each in self.free}
        usual = [*words.VALUES, *["state"] * ("entity_id" in names), *["y"] * ("unique_id" in names)]
        found = _by_rank([each for each in self.free if not (each.inside or each.declared or each.outer)], usual)
        if not found or sum(each.word == found[0].word for each in found) > 1:  # `Value (a)` and `Value (b)`
            return None
        return self.take(found[:1])[0]

    def heads(self, the_value: Field | None) -> list[Field]:
        if self._settings.series_field:
            return [each for name in self._settings.series_field for each in self.free if each.is_named([name])]
        if self._syntax.has_topic:
            return [each for each in self.free if each.cell == 0]
        plain = [each for each in self.free if not (each.inside or each.declared or each.has_fractions)]
        pair = _by_rank([each for each in plain if not each.is_number], ("measurement", "field"))
        if len(pair) == 2 or (pair and self.is_influx):
            return pair
        if not the_value:  # then a number under such a name is more likely a reading
            plain = [each for each in plain if not each.is_number or each.word not in ("measurement", "metric")]
        found = _by_rank(plain, [*words.SERIES, *(words.SOURCES if the_value else ())])
        found.sort(key=lambda each: each.outer)
        return (found or [each for each in self.free if each.path[-1] == "__name__"])[:1]

    def take_tags(self, heads: list[Field], the_value: Field | None) -> list[Field]:
        self.take(each for each in self.free if each.path[-1] == "__name__")
        is_whole = any(head.word in ("series", "entity_id") for head in heads)
        usual = [each for each in self.free if _is_tag(each, is_whole, the_value is not None)]
        if self.is_influx:
            usual = [each for each in self.free if each.name and (the_value or each.kind == "words")]
        elif the_value and not heads and not usual:  # a time, some text and a value: the text says whose it is
            usual = [each for each in self.free if each.kind == "words" and not each.is_remark]
        elif self._syntax.is_table and not the_value and len(self.free) == 1 and not self._settings.value_field:
            usual = []  # a lone column named `channel` is the reading
        if not (heads or usual or self._settings.tag_field):
            numbered = [each for each in self.free if each.is_whole and each.word in words.NUMBERED]
            has_reading = the_value or any(each.kind != "words" and each not in numbered for each in self.free)
            usual = numbered if has_reading or self._settings.value_field else []
        named = [each for each in self.free if each.is_named(self._settings.tag_field)]
        self.take(usual + named)
        return named if self._settings.tag_field else usual

    def readings(self, heads: list[Field], the_value: Field | None) -> list[Field]:
        if the_value and heads and not self._syntax.has_topic:
            return [the_value]
        own = [each for each in self.free if not each.outer]
        numeric = [each for each in own if each.kind != "words"]
        if heads and self._syntax.is_table and len(numeric) == 1:
            return numeric
        return sorted([*own, the_value] if the_value else own, key=lambda each: each.cell)


def _by_rank(fields: list[Field], names: Iterable[str]) -> list[Field]:
    return [each for name in names for each in fields if each.word == name]


def _is_tag(each: Field, is_whole: bool, is_long: bool) -> bool:
    """`is_whole` says that the record has a full name already, which a further id or name only describes."""
    if each.declared:
        return each.declared == "tag"
    if each.has_fractions or (is_whole and (each.word in ("id", *words.ASPECTS) or each.word.endswith("name"))):
        return False
    if each.word in words.IDS or each.word.endswith(("_id", "_eui", "_serial")):
        return True
    if (numbered := re.fullmatch(r"(.*)(id|_no|_nr|_number)", each.word)) and numbered[1] in words.NAMING:
        return True
    return each.is_text and (
        each.word in words.NAMING or each.word.endswith("_name") or (is_long and each.word in words.ASPECTS)
    )


def _may_run(tag: Field) -> bool:
    """Whether it may be a running id. `id`, `upload_id` and `serial` may be, but `device_id` names a thing."""
    parts = {*tag.word.split("_"), *(part for around in tag.inside for part in word_of(around).split("_"))}
    return not tag.declared and bool(parts & {"id", "serial"}) and not any(map(_is_thing, parts - {"id", "serial"}))


def _is_thing(word: str) -> bool:
    return word in words.NAMING or word in words.ASPECTS


def _scopes(heads: list[Field], tags: list[Field], readings: list[Field]) -> dict[Field, Path]:
    """Where several objects hold readings, the id inside one is its own, as long as the sender has another name."""
    holders = {each.path[:-1] for each in readings if each.inside and each.kind != "words"}
    inner = [tag for tag in tags if tag.path[:-1] in holders and not (tag.declared or tag.outer)]
    keys = Counter(tag.word for tag in inner)
    is_named = bool(heads) or len(inner) < len(tags)
    return {
        tag: tag.path[:-1]
        for tag in inner
        if keys[tag.word] > 1 or (is_named and len(holders) > 1 and not _is_thing(word_of(tag.path[-2])))
    }


def _tag_key(tag: Field) -> str:
    if tag.declared:
        return tag.path[-1]
    key = "_".join((*tag.inside, tag.path[-1])).strip()
    return key.lower() if key.isupper() or key.istitle() else key


def _suffix(each: Field, is_the_value: bool, prefix: str, has_head: bool, is_alone: bool) -> str:
    around = [part for part in (prefix, *each.inside) if part]
    if is_the_value and has_head:
        return prefix
    if around and each.word == "value" and not each.declared:
        return ".".join(around)
    is_plain = is_the_value and is_alone and ".".join(each.path).lower() == "value"
    return "value" if is_plain else ".".join([*around, each.path[-1] or each.column_name])


def _is_label(each: Field, label: str | None) -> bool:
    if label and label != "auto" and each.is_named([label]):
        return True
    named = each.word in words.LABELS or each.word.startswith("label_") or each.word.endswith("_label")
    if not named or len(each.path) > 1:
        return False
    return all(_TRUTHS.fullmatch(text) for text in each.samples) and (bool(each.samples) or each.kind != "words")


def _label_of(value: Field, labels: list[Field], label: str | None) -> Field | None:
    if label == "auto":
        return next(iter(_by_rank(labels, (f"label_{value.word}", f"{value.word}_label", *words.LABELS))), None)
    return next((each for each in labels if each.is_named([label])), None) if label else None
