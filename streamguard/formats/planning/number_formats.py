"""Parses numbers in any format: with groups of digits, either decimal mark, a unit or a currency."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from streamguard.formats.kernels.numerals import AMBIGUOUS, BLANK, BLANK_WORDS, LONGEST, NULL, NULL_WORDS, NUMBER, TEXT

_GROUPED = r"[1-9]\d{0,2}(?:%s\d{3})+"
_SPELLINGS = {
    mark: re.compile(rf"({_GROUPED % others}|\d{{1,2}}(?:,\d\d)+,\d{{3}}(?!,)|\d*)(?:[{mark}](\d*))?(e[-+]?\d+)?", re.A)
    for mark, others in ((".", "[, '\u2019]"), (",", "[. '\u2019]"))
}
_PLAIN_POINT = re.compile(r"-?\d+\.(\d\d?|\d{4,})")
_WITH_UNIT = re.compile(r"([$€£¥])\s*(.*\d)|(.*\d)(?:\s*([%°$€£¥]\w?)|\s+([^\d\s.,+-]\S{0,9}))")


def split_unit(text: str) -> tuple[str, str]:
    """The number and the unit of a cell like `21.5 °C` or `$3`."""
    match = _WITH_UNIT.fullmatch(text) if len(text) <= LONGEST else None
    unit = match and (match[1] or match[4] or match[5])
    return (match[2] or match[3], unit) if match and unit and unit.isprintable() else (text, "")


def _under_each_mark(text: str) -> tuple[float | None, float | None]:
    """What the text means with a decimal point, and with a decimal comma."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").strip().lower()
    negative = re.fullmatch(r"-(.*)|\((.*)\)|(.*)-", text)
    text = negative[negative.lastindex or 0] if negative else text.removeprefix("+")
    point, comma = (
        float(f"{'-' if negative else ''}{re.sub('[^0-9]', '', match[1])}.{match[2] or 0}{match[3] or ''}")
        if (match := spelling.fullmatch(text)) and (match[1] or match[2])
        else None
        for spelling in _SPELLINGS.values()
    )
    return point, comma


def read_number(text: str, decimal: str = "auto", unit: str = "") -> tuple[float, int]:
    """Any spelling of a number, and what the cell holds. `decimal` is as the setting, or `likely comma`."""
    if text.lower() in BLANK_WORDS or text.lower().lstrip("+-") in NULL_WORDS:
        return math.nan, BLANK if text.lower() in BLANK_WORDS else NULL
    number, found = split_unit(text)
    point, comma = _under_each_mark(number if found == unit else text)
    if point is None or comma is None or point == comma:
        value = comma if point is None else point
    elif (decimal == "auto" and "," in text) or (decimal == "likely comma" and "." in text):
        return math.nan, AMBIGUOUS
    else:
        value = comma if decimal.endswith("comma") else point
    if value is None:
        return math.nan, TEXT
    return (value, NUMBER) if math.isfinite(value) else (math.nan, NULL)


def decimal_of(texts: Iterable[str]) -> str:
    """The decimal mark that these cells show, or `auto`. One stray cell does not settle it."""
    votes: Counter[str] = Counter()
    for text in (text for text in texts if "," in text or "." in text):
        if _PLAIN_POINT.fullmatch(text):
            votes["point"] += 1
        else:
            point, comma = _under_each_mark(split_unit(text)[0])
            if point != comma:
                votes["comma" if point is None else "point" if comma is None else "either"] += 1
    mark = max("point", "comma", key=votes.__getitem__)
    return mark if votes[mark] > votes["either"] / 50 else "auto"
