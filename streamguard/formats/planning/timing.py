"""Finds which fields hold the time, and in what unit and zone."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import available_timezones

from streamguard.core.settings import Settings
from streamguard.formats.kernels.times import ZONES
from streamguard.formats.planning.fields import BOUNDS, DATE_PARTS, EPOCHS, TABLE_TIMES, TIMELY, TIMES, Field, word_of

_CALENDAR = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])([0-2]\d[0-5]\d([0-5]\d)?)?")
_YEAR = re.compile(r"(1[7-9]|20)\d\d(\.0+)?")
_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])")
_PARTS = ("y{2,4}|yr|year", "mm|mo|mon|month", "dd|dy|day", "hh|hr|hour", "mm|mn|mi|min|minute", "ss|sec|second")
_OTHER_NAMES = re.compile(r"|index|x|ds|(\w+_)?start")  # under which a table may have an epoch
_PERIODS = ("month", "period", "year_month", "yyyymm")
_SERIAL = re.compile(r"[2-5]\d{4}([.,]\d+)?")  # a spreadsheet's count of days
_DOTTED_CLOCK = re.compile(r"[0-2]?\d\.[0-5]\d\.[0-5]\d")
_MIDNIGHT = re.compile(r"[^:]*[ T]0?0:00(:00)?")
_ZONELESS = re.compile(r"[^:]*\d:\d\d[\d:.,]*( ?[AP]M)?", re.I)
_HALF = re.compile("[AP]M", re.I)
_ZONE = re.compile(rf"(UTC|GMT)?[+-]\d\d:?\d\d|{'|'.join(ZONES)}", re.I)
_ZONE_NAMES = re.compile(r"tz(_\w+)?|time_?zone|(utc_|gmt_)?offset")
_UNITS = {
    "ms": "ms|msec|millis|milliseconds",
    "us": "us|µs|usec|micros|microseconds",
    "ns": "ns|nanos|nanoseconds",
    "min": "min|mins|minutes",
    "h": "h|hr|hrs|hours",
}


class Timing(NamedTuple):
    fields: list[Field]  # read as one text, in this order
    unit: str
    zone: str | int  # a name, or minutes east of UTC


def find_timing(fields: Sequence[Field], settings: Settings, is_table: bool) -> Timing:
    if settings.time_field:
        named = ([field for field in fields if field.is_named([name])] for name in settings.time_field)
        found = [candidates[-1] for candidates in named if candidates]
    else:
        found = _usual([field for field in fields if not field.declared], is_table)
    unit = settings.time_unit if settings.time_unit != "auto" or not found else _unit(found)
    if not settings.time_field and found and found[-1].samples and _ZONELESS.fullmatch(found[-1].samples[0]):
        found += _qualifiers(fields)
    zones = [zone for field in found if (zone := _zone(field.name)) is not None]
    return Timing(found, unit, zones[0] if zones else settings.timezone)


def is_timely(field: Field) -> bool:
    """Whether the field holds a time of some sort, be it the reading's or not."""
    return field.kind in ("date", "clock") or (
        field.kind == "epoch" and bool(EPOCHS.fullmatch(field.word) or _is_bound(field))
    )


def further_times(fields: Sequence[Field], timing: Timing) -> set[Field]:
    """Columns of numbers that tell the time once more, or the end of its period."""
    if not timing.fields or not (time := timing.fields[0]).samples:
        return set()
    spelling = _SERIAL if timing.unit == "excel" else _CALENDAR
    named = (each for each in fields if _is_bound(each) or any(word in TIMELY for word in each.word.split("_")))
    found = {each for each in named if _all(each, spelling)}
    found |= {each for each in fields if each.name.startswith(f"{time.name}#")}
    return found | set(_part_columns(fields))


def _is_bound(field: Field) -> bool:
    return any(word in BOUNDS for word in field.word.split("_"))


def _usual(fields: list[Field], is_table: bool) -> list[Field]:
    by_word = {field.word: field for field in fields}
    ranked = sorted((rank, field.cell, field) for field in fields if (rank := _rank(field, is_table)) is not None)
    best = ranked[0][2] if ranked else None
    if is_table and (best is None or best.kind not in ("date", "epoch")) and (parts := _part_columns(fields)):
        clocks = [field for field in fields if field.kind == "clock"]
        return parts[:3] + (clocks[:1] or parts[3:] or _time_of_day(fields))
    if "year" in by_word and (best is None or (is_table and best.kind not in ("date", "epoch"))):
        return _date_parts(fields, by_word)
    if best is None:
        return []
    date, clock = by_word.get("date"), by_word.get("time")
    is_clock = clock and (_all(clock, _DOTTED_CLOCK) if is_table else clock.kind == "digits")
    if date and clock and is_clock and best in (date, clock):
        return [date, clock]
    if not is_table:
        return [best]
    others = [field for field in fields if field is not best]
    is_day = best.kind == "date" or any(_CALENDAR.fullmatch(text) and len(text) == 8 for text in best.samples[:1])
    if is_day and not any(":" in text for text in best.samples):
        return [best, *_time_of_day(others)]
    if _all(best, _MIDNIGHT) and best.word not in ("timestamp", "datetime"):  # a spreadsheet's way to save a date
        return [best, *[field for field in others if field.kind == "clock" and field.word in TIMES][:1]]
    return [best]


def _all(field: Field, pattern: re.Pattern[str]) -> bool:
    return bool(field.samples) and all(map(pattern.fullmatch, field.samples))


def _qualifiers(fields: Sequence[Field]) -> list[Field]:
    """AM or PM, and the zone, where they stand in columns of their own."""
    halves = [field for field in fields if _all(field, _HALF)]
    zones = [field for field in fields if _ZONE_NAMES.fullmatch(field.word) and _all(field, _ZONE)]
    return halves[:1] + zones[:1]


def _rank(field: Field, is_table: bool) -> tuple | None:
    """A full time beats a bare number; then the more usual name wins, and the field nearest the reading."""
    evident = field.kind in ("date", "epoch")
    if field.word in TIMES and field.kind != "clock":
        rank = TIMES[field.word]
    elif evident and is_timely(field) and any(word in TIMELY for word in field.word.split("_")):
        rank = len(TIMES)
    elif is_table and (field.kind == "date" or (field.kind == "epoch" and _OTHER_NAMES.fullmatch(field.word))):
        rank = len(TIMES) + 1
    elif is_table and field.cell == 0 and field.kind == "number" and _counts_time(field):
        rank = len(TIMES) + 2
    else:
        return None
    return field.outer, is_table and not evident, len(field.inside), rank


def _counts_time(field: Field) -> bool:
    if field.word in _PERIODS:
        return _all(field, _MONTH)
    if _is_bound(field) and _all(field, _CALENDAR):
        return True
    return field.word in TABLE_TIMES or field.name == "t" or field.word.split("_")[0] in ("time", "timestamp")


def _time_of_day(fields: list[Field]) -> list[Field]:
    clocks = [field for field in fields if field.kind == "clock"]
    hours = [field for word in ("time", *DATE_PARTS[3:]) for field in fields if field.word == word]
    return clocks[:1] or [field for field in hours if field.kind == "number" and not field.has_fractions]


def _part_columns(fields: Sequence[Field]) -> list[Field]:
    """Year, month, day and so on. `mm` or `min` is the minute only beside the hour."""
    free, parts = [field for field in fields if field.kind == "number"], list[Field]()
    for place, pattern in enumerate(_PARTS):
        found = [field for field in free if re.fullmatch(pattern, word_of(field.name.partition("#")[0]))]
        found = [
            field for field in found if place < 4 or field.word in DATE_PARTS or abs(field.cell - parts[-1].cell) == 1
        ]
        found = [field for field in found if not (place and field.has_fractions)]
        if not found:
            break
        parts.append(min(found, key=lambda field: abs(field.cell - parts[0].cell) if parts else 0))
        free.remove(parts[-1])
    return parts if len(parts) >= 3 else []


def _date_parts(fields: list[Field], by_word: dict[str, Field]) -> list[Field]:
    parts: list[Field] = []
    for word in DATE_PARTS[:3]:
        if word not in by_word:
            return parts
        parts.append(by_word[word])
    return parts + _time_of_day(fields)


def _unit(fields: list[Field]) -> str:
    field = fields[0]
    is_date_field = field.word == "date" and not field.samples and field.kind != "epoch"
    if len(fields) >= 3 and re.fullmatch(_PARTS[0], field.word):
        return "parts"
    if field.word == "year" or len(fields) > 1 or is_date_field:
        return "calendar"
    for unit, spellings in _UNITS.items():
        if re.search(rf"(?<![a-z])({spellings})\W*$", field.name.lower()):
            return unit
    if field.kind != "number" or not field.samples:
        return "auto"
    if _all(field, _CALENDAR) or (_all(field, _MONTH) and ("date" in field.word or field.word in _PERIODS)):
        return "calendar"
    if field.word not in TABLE_TIMES and _all(field, _YEAR):
        return "calendar"
    if _all(field, _SERIAL):
        fine = any(re.search(r"[.,]\d{4}", text) for text in field.samples)
        if "date" in field.word or (fine and field.word in TIMES):
            return "excel"
    return "auto"


def _zone(header: str) -> str | int | None:
    if offset := re.search(r"(?:gmt|utc) ?([+\-\u2212])(\d\d?)(?::?(\d\d))?", header, re.I):
        return (int(offset[2]) * 60 + int(offset[3] or 0)) * (1 if offset[1] == "+" else -1)
    if bias := re.fullmatch(r"\(PDH-.*\((-?\d{1,3})\)", header):  # Windows counts minutes to the west
        return -int(bias[1])
    found = {ZONES[word] for word in re.findall("[a-z]+", header.lower()) if word in ZONES and len(word) > 2}
    if len(found) == 1:
        return found.pop() * 60
    name = re.search(r"[A-Z][a-z]{3,}(/[A-Z][\w-]+)+", header)
    return name[0] if name and name[0] in available_timezones() else None
