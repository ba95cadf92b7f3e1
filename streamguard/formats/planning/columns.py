"""Makes the plan of a table from its header and first rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from streamguard.errors import SettingsError, StreamguardError
from streamguard.formats.kernels.faults import MAX_COLUMNS
from streamguard.formats.planning.fields import ASPECTS, NAMING, Field
from streamguard.formats.planning.heading import Heading, trimmed
from streamguard.formats.planning.plan import Plan, Syntax
from streamguard.formats.planning.roles import make_plan
from streamguard.formats.planning.shapes import unquote_cell
from streamguard.formats.planning.spellings import decimal_of
from streamguard.settings import Settings

MAX_PADDING = 8  # a row that leaves off its last empty cells has at least one in this many

_NAMES = {",": "CSV", "\t": "a table separated by tabs", " ": "a table separated by spaces", "\n": "one column"}

Rows = Sequence[Sequence[str]]


def plan_of_table(names: Sequence[str], rows: Rows, heading: Heading, settings: Settings, label: str | None) -> Plan:
    separator = heading.separator
    described = heading.origin or _NAMES.get(separator, f'a table separated by "{separator}"')
    syntax = Syntax(described, unquote_cell, is_table=True)
    if any("\udc80" <= letter <= "\udcff" for name in names for letter in name):
        raise StreamguardError(f"The header is not {settings.encoding} text; set --encoding, for example to cp1252.")
    names = names or _made_up_names(rows)
    width = max(trimmed(names), min(len(names), max(map(trimmed, rows), default=0)))
    plan = _plan_of_columns(_fields(names[:width], rows), rows, syntax, settings, label)
    # Some writers leave off empty cells at the end; otherwise a short row was cut off, and cannot be trusted.
    short = [len(row) for row in rows if len(row) < width]
    ragged = len(short) > max(1, len(rows) / 20) and len(plan.values) > 1
    plan.widths = range(max(1, -(-width // MAX_PADDING)) if ragged else width, width + 1)
    if settings.decimal == "auto":
        plan.decimal = decimal_of(text for value in plan.values for text in value.field.samples)
        if plan.decimal == "auto" and separator == ";":
            plan.decimal = "likely comma"  # which is why semicolons are used
            for value in plan.values:
                _refuse_open_points(value.field)
    return plan


def _plan_of_columns(fields: list[Field], rows: Rows, syntax: Syntax, settings: Settings, label: str | None) -> Plan:
    if len(fields) > MAX_COLUMNS:
        raise StreamguardError(f"The table has {len(fields):,} columns, and the limit is {MAX_COLUMNS:,}.")
    wanted = {option: getattr(settings, option) for option in ("time_field", "series_field", "value_field")}
    for option, patterns in {**wanted, "label_column": [label] if label not in (None, "auto") else []}.items():
        if patterns and not any(each.is_named(patterns) for each in fields):
            columns = ", ".join(each.name for each in fields[:20])
            raise SettingsError(f'--{option.replace("_", "-")}: no column "{patterns[0]}" is among {columns}.')
    plan = make_plan(fields, syntax, settings, label)
    if not settings.tag_field and (tag := _tag_behind_repeats(plan, rows)):
        tags = (*(each.name for _, each in plan.tags), tag.name)
        plan = make_plan(fields, syntax, replace(settings, tag_field=tags), label)
    return plan


def _refuse_open_points(column: Field) -> None:
    """963 beside 1.120 suggests that the point marks thousands."""
    pointed = [text for text in column.samples if "." in text]
    if len(pointed) > 1 and sum(len(text) == 3 and text.isdigit() for text in column.samples) > 1:
        raise StreamguardError(f'The point of "{pointed[0]}" may mark decimals or thousands; set --decimal.')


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


def _fields(names: Sequence[str], rows: Rows) -> list[Field]:
    return [
        Field.column(cell, name, (row[cell] for row in rows if cell < len(row)))
        for cell, name in enumerate(distinct([" ".join(name.splitlines()) for name in names]))
    ]


def _made_up_names(rows: Rows) -> list[str]:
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


def _tag_behind_repeats(plan: Plan, rows: Rows) -> Field | None:
    """Where times repeat within a series, the column that tells those rows apart belongs in the name."""
    rows = [row for row in rows if len(row) >= len(plan.fields)]
    keys = [tuple(row[each.cell] for each in plan.timing.fields + plan.naming) for row in rows]
    if not plan.timing.fields or len(set(keys)) > 0.75 * len(rows):
        return None
    for each in plan.fields:
        is_name = each.kind == "words" or (each.word in NAMING | ASPECTS and not each.has_fractions)
        if is_name and not each.is_remark and len(each.samples) == len(rows):
            pairs = {(key, row[each.cell]) for key, row in zip(keys, rows, strict=True)}
            if len(pairs) > 0.95 * len(rows):
                return each
    return None
