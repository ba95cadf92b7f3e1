"""Settings for how input is understood."""

import codecs
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from streamguard.core.settings.declare import READERS, setting


def _zone(name: Any) -> str:
    try:
        return ZoneInfo(str(name)).key
    except (KeyError, ValueError, OSError):
        raise ValueError("expected a zone such as UTC or Europe/Berlin") from None


def _encoding(name: Any) -> str:
    try:
        "".encode(str(name))
    except (LookupError, ValueError):
        raise ValueError("expected an encoding such as utf-8, cp1252 or utf-16") from None
    return codecs.lookup(str(name)).name


def _separator(text: Any) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, str(text))
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n':
        raise ValueError("expected one punctuation mark, tab or space")
    return mark


def _choice(default: str, help: str, *others: str) -> Any:
    return setting(default, help, choices=(default, *others), **READERS)


def _names(help: str, metavar: str = "NAME") -> Any:
    return setting((), help, metavar=metavar, repeatable=True, **READERS)


@dataclass(frozen=True, kw_only=True)
class Reading:
    format: str = _choice("auto", "The syntax of text input.", "csv", "json", "influx", "mqtt")
    encoding: str = setting("utf-8", "The encoding of text input.", parse=_encoding, metavar="NAME", **READERS)
    separator: str | None = setting(
        None,
        "What separates a table's columns. Default: detected.",
        parse=_separator,
        metavar="MARK",
        **READERS,
    )
    sheet: str | None = setting(
        None, "The sheet to read of a workbook. Default: those with readings.", parse=str, metavar="NAME", **READERS
    )
    decimal: str = _choice(
        "auto", "The decimal mark, for numbers like 1,234 that could be read either way.", "point", "comma"
    )
    timezone: str = setting(
        "UTC", "The zone of times that name none, and of daily seasons.", parse=_zone, metavar="ZONE", **READERS
    )
    date_order: str = _choice("auto", "The order of day, month and year in a date like 01/02/03.", "dmy", "mdy", "ymd")
    time_unit: str = _choice(
        "auto", "The unit of times that are numbers.", "s", "ms", "us", "ns", "min", "h", "calendar", "excel"
    )
    time_field: tuple[str, ...] = _names("The column or field with the time. Twice for a date and a time of day.")
    series_field: tuple[str, ...] = _names("The column or field that names the series; a.b is b inside a.")
    value_field: tuple[str, ...] = _names("Take readings only from these columns or fields.", "PATTERN")
    tag_field: tuple[str, ...] = _names("Make these columns or fields the tags, and no others.", "PATTERN")
    ignore_field: tuple[str, ...] = _names("Leave out these columns, fields or tags.", "PATTERN")
    only_series: tuple[str, ...] = _names("Read only the series that match.", "PATTERN")
    ignore_series: tuple[str, ...] = _names("Leave out the series that match.", "PATTERN")
