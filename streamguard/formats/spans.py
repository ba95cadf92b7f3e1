"""Reads small hand-written files of time spans: label windows, and the logbook."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from streamguard.core.settings import Settings
from streamguard.formats.frames import read_frame

_SYNONYMS = {
    "start": ("from", "begin", "starttime", "startdate"),
    "end": ("to", "stop", "until", "endtime", "enddate"),
    "series": ("sensor", "metric"),
    "note": ("notes", "comment"),
}
_DATE_ALONE = re.compile(r"\w+[-/. ]+\w+[-/., ]+\d+")
_DAY = 86_400 * 10**9


def text_of(path: Path, settings: Settings) -> str:
    try:
        return path.expanduser().read_text(settings.encoding).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError:
        raise ValueError(f"it is not {settings.encoding} text; save it as CSV or JSON in that encoding") from None


def is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def column(name: str) -> str:
    """The plain name of a field, however it was spelled."""
    word = re.sub(r"[\W_]", "", name.lower())
    return next((plain for plain, words in _SYNONYMS.items() if word in words), word)


def table_records(text: str, needed: Collection[str]) -> Iterator[dict[str, Any]]:
    """The rows below the first that names the needed columns."""
    for separator in ",;\t|":
        lines = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        headers = ([column(cell) for cell in line] for line in lines)
        if header := next((names for names in headers if set(needed) <= set(names)), None):
            filled = (line for line in lines if "".join(line).strip() and not line[0].startswith("#"))
            return (dict(zip(header, line, strict=False)) for line in filled)
    raise ValueError(f"no row names the columns {' and '.join(needed)}")


def json_content(text: str) -> Any:
    """JSON Lines come as a list."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        if not text.lstrip().partition("\n")[0].rstrip().endswith("}"):
            raise
        return [orjson.loads(line) for line in text.split("\n") if line.strip()]


def times(texts: list[str], are_ends: list[bool], settings: Settings) -> list[int | None]:
    """Read as the times of readings are; None for what is no time. An end that is a date takes in that whole day."""
    if not texts:
        return []
    reading = Settings(timezone=settings.timezone, date_order=settings.date_order, time_unit=settings.time_unit)
    readings = read_frame(pl.DataFrame({"timestamp": texts, "value": 0.0}), reading).readings.drop_nulls("timestamp")
    found = dict(zip(readings["origin"], readings["timestamp"].to_physical(), strict=True))
    for place in found:
        if are_ends[place] and _DATE_ALONE.fullmatch(texts[place]):
            found[place] += _DAY - 1
    return [found.get(place) for place in range(len(texts))]
