"""Makes the plan of a table from its header and first rows."""

import re
from collections import Counter
from collections.abc import Sequence

from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.kernels.faults import MAX_COLUMNS, OPEN_NUMBER, REJECTS, TOO_MANY_COLUMNS
from streamguard.formats.planning.fields import TAG_WRAPPERS, TIMES, Field, Path, word_of
from streamguard.formats.planning.heading import Heading, trimmed
from streamguard.formats.planning.number_formats import decimal_of
from streamguard.formats.planning.plan import Plan, Syntax
from streamguard.formats.planning.roles import make_plan
from streamguard.formats.planning.shapes import unquote_cell

WORKBOOK = "a workbook"
MAX_PADDING = 8  # a row that leaves off its last empty cells has at least one in this many

_OPEN_NUMBER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.")
_RECENT_SERIAL = re.compile(r"4\d{4}([.,]\d+)?")  # the years 2009 to 2036
_NAMES = {",": "CSV", "\t": "a table separated by tabs", " ": "a table separated by spaces", "\n": "one column"}

Rows = Sequence[Sequence[str]]


def plan_of_table(names: Sequence[str], rows: Rows, heading: Heading, settings: Settings, label: str | None) -> Plan:
    separator = heading.separator
    described = heading.origin or _NAMES.get(separator, f'a table separated by "{separator}"')
    syntax = Syntax(described, _one_line if heading.origin else unquote_cell, is_table=True)
    if any("\udc80" <= letter <= "\udcff" for name in names for letter in name):
        raise StreamguardError(f"The header is not {settings.encoding} text; set --encoding, for example to cp1252.")
    names = names or made_up_names(rows)
    width = max(trimmed(names), min(len(names), max(map(trimmed, rows), default=0)))
    fields = _fields(names[:width], rows, is_nested=bool(heading.origin))
    _check_columns(fields, settings, label)
    plan = make_plan(fields, syntax, settings, label)
    if not settings.time_field:
        _refuse_several_clocks(plan)
    if plan.timing.unit == "auto" and heading.origin in (None, WORKBOOK):
        _refuse_open_counts(plan)
    # Some writers leave off empty cells at the end; otherwise a short row was cut off, and cannot be trusted.
    short = [len(row) for row in rows if len(row) < width]
    ragged = len(short) > max(1, len(rows) / 20) and len(plan.values) > 1
    lacks_remark = width > 1 and fields[-1].is_remark and short == [width - 1] * len(rows)
    plan.widths = range(max(1, -(-width // MAX_PADDING)) if ragged else width - lacks_remark, width + 1)
    if settings.decimal == "auto":
        plan.decimal = _decimal(plan, separator, len(rows))
    return plan


def _check_columns(fields: list[Field], settings: Settings, label: str | None) -> None:
    if len(fields) > MAX_COLUMNS:
        raise StreamguardError(TOO_MANY_COLUMNS)
    wanted = {option: getattr(settings, option) for option in ("time_field", "series_field", "value_field")}
    for option, patterns in {**wanted, "label_column": [label] if label not in (None, "auto") else []}.items():
        if patterns and not any(each.is_named(patterns) for each in fields):
            columns = ", ".join(each.name for each in fields[:20])
            raise SettingsError(f'--{option.replace("_", "-")}: no column "{patterns[0]}" is among {columns}.')


def _refuse_several_clocks(plan: Plan) -> None:
    """Some historians write `time,a,time,b`, where each series has times of its own."""
    for time in plan.timing.fields:
        for each in plan.fields:
            if each.name.startswith(f"{time.name}#") and each.kind == time.kind and each.samples != time.samples:
                choose = "choose one with --time-field, and its readings with --value-field"
                raise StreamguardError(f'The columns "{time.name}" and "{each.name}" hold different times; {choose}.')


def _refuse_open_counts(plan: Plan) -> None:
    """45322 is a day in 2024 to a spreadsheet, and to a logger the seconds since its start."""
    for time in plan.timing.fields:
        if time.word in TIMES and time.samples and all(map(_RECENT_SERIAL.fullmatch, time.samples)):
            choose = "set --time-unit excel or s"
            raise StreamguardError(f'"{time.samples[0]}" in "{time.name}" may count days or seconds; {choose}.')


def _decimal(plan: Plan, separator: str, rows: int) -> str:
    """The decimal mark that the first rows show or, where each mark is followed by three digits, suggest."""
    columns = [value.field for value in plan.values]
    mark = decimal_of(text for column in columns for text in column.samples)
    if mark != "auto" or separator not in ";\t":
        return mark
    is_continental = any(_DOTTED_DATE.match(text) for each in plan.timing.fields for text in each.samples[:1])
    doubts_points = is_continental or (rows == 1 and separator == ";")
    has_points = False
    for column in columns:
        marked = [text for text in column.samples if _OPEN_NUMBER.fullmatch(text)]
        hundreds = {text for text in column.samples if len(text) == 3 and text.isdigit()}  # 963 beside 1.120
        has_points |= any("." in text for text in marked)
        if (len(marked) > 1 and len(hundreds) > 1) or (has_points and doubts_points):
            raise StreamguardError(REJECTS[OPEN_NUMBER][1].format(text=f'"{marked[0]}"', field=f'"{column.name}"'))
    if has_points and separator == ";":
        plan.remarks.append("points taken for decimals, which --decimal comma makes thousands")
    return "likely comma" if separator == ";" and not has_points else "auto"  # which is why semicolons are used


def distinct(names: Sequence[str]) -> list[str]:
    """Repeats become `name#2` and so on."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        if name and seen[name] > 1:
            while f"{name}#{seen[name]}" in taken:
                seen[name] += 1
            name = f"{name}#{seen[name]}"
        result.append(name)
    return result


def _one_line(text: str) -> str:
    return text.replace("\r", " ").replace("\n", " ").strip()


def _fields(names: Sequence[str], rows: Rows, is_nested: bool = False) -> list[Field]:
    return [
        Field.column(cell, _path(name) if is_nested else (name,), (row[cell] for row in rows if cell < len(row)))
        for cell, name in enumerate(distinct([" ".join(name.splitlines()) for name in names]))
    ]


def _path(name: str) -> Path:
    """What a struct or a map called `labels` or `tags` holds are tags, as in a message."""
    around, _, key = name.partition(".")
    return (around, key) if key and word_of(around) in TAG_WRAPPERS else (name,)


def made_up_names(rows: Rows) -> list[str]:
    fields = _fields([""] * max(map(trimmed, rows)), rows)
    names = [each.column_name for each in fields]
    times = [each for each in fields[:-1] if each.kind in ("date", "epoch")][:1]
    texts = [each for each in fields if each.kind == "words"][:1]
    numbers = [each for each in fields if each.is_number and each not in times]
    numbers = numbers or [each for each in fields[-1:] if each.kind == "empty"]
    for name, found in (("timestamp", times), ("series", texts), ("value", numbers if len(numbers) == 1 else [])):
        for each in found:
            names[each.cell] = name
    return names
