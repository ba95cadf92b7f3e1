"""Flattens JSON that holds its readings in arrays (see `planning/layouts.py`) into one plain record for each time."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import orjson

from streamguard.formats.decoding.plan_table import PlanTable
from streamguard.formats.decoding.records import Records
from streamguard.formats.kernels.faults import MALFORMED, NO_FAULT, SKIPPED
from streamguard.formats.kernels.scan_buffer import COMMA, SPACE
from streamguard.formats.planning.layouts import SenmlPack
from streamguard.formats.planning.plan import Plan

Scan = Callable[[bytearray], Iterable[Records]]  # of lines of JSON, each perhaps after a topic and a tab

_PART = 1 << 20  # bytes of plain objects at a time, as each repeats the name of its series
_SHOWN = 1024  # bytes of an object with which each of its rejects is kept


class Flattener:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._pack = SenmlPack()
        self._last_byte = 0  # of earlier data
        self._plan_table: PlanTable | None = None
        self._numbers: dict[int, int] = {}  # each flattened plan's number in that table, by its id()

    def flattened(self, records: Records) -> Iterator[Records]:
        start, lines, owners, size = 0, list[bytes](), list[int](), 0
        for record in self._with_layouts(records).tolist():
            for line in self._lines(records, record):
                lines.append(line)
                owners.append(record)
                if (size := size + len(line)) > _PART:
                    yield from self._spliced(records, range(start, record), lines, owners)
                    start, lines, owners, size = record, [], [], 0
        yield from self._spliced(records, range(start, len(records)), lines, owners)

    def leave(self, data: bytearray, done: int) -> None:
        """The scanner is done with these bytes, though an array may go on."""
        self._last_byte = self._byte_before(data, min(done, len(data)))

    def _with_layouts(self, records: Records) -> np.ndarray:
        sound = np.flatnonzero(records.faults == NO_FAULT)
        plans = {number: records.plan_table.plans[number] for number in np.unique(records.plans[sound]).tolist()}
        in_pack = bool(self._pack.base) or any(map(_names_senml, plans.values()))
        wanted = [number for number, plan in plans.items() if plan.layout or (plan.may_be_senml and in_pack)]
        return sound[np.isin(records.plans[sound], wanted)]

    def _lines(self, records: Records, record: int) -> Iterator[bytes]:
        plan, text = records.plan(record), records.raw(record)
        topic = records.joined(record, plan.fields[:1]) if plan.syntax.has_topic else ""
        around = [each for each in plan.naming if each.outer and (each.cell or not topic)]
        names = {each.path[-1]: records.joined(record, [each]) for each in around}
        try:
            content = json.loads(
                text[text.index(b"{", len(topic) * (text[:1] != b"{")) :], strict=False
            )  # may have NaN
            if plan.may_be_senml:
                if self._byte_before(records.data, int(records.starts[record])) != COMMA:
                    self._pack = SenmlPack()
                if not self._pack.claims(content):
                    return
            records.faults[record] = SKIPPED
            for row in (plan.layout or self._pack.rows)(content):
                if topic and "series" in row:
                    yield orjson.dumps({**names, **row, "series": f"{topic}/{row['series']}"})
                else:
                    yield f"{topic}\t".encode() * bool(topic) + orjson.dumps({**names, **row})
        except (ValueError, TypeError, KeyError, OverflowError):
            records.faults[record] = MALFORMED

    def _byte_before(self, data: bytearray, at: int) -> int:
        while at and data[at - 1] <= SPACE:
            at -= 1
        return data[at - 1] if at else self._last_byte

    def _spliced(self, records: Records, kept: range, lines: list[bytes], owners: list[int]) -> Iterator[Records]:
        """The `kept` records, and after each those of its lines."""
        start, ends = kept.start, np.cumsum([len(line) + 1 for line in lines])
        for plain in self._scan(bytearray(b"\n".join(lines) + b"\n")) if lines else ():
            places = np.array(owners)[np.searchsorted(ends, plain.starts, "right")]
            stop = kept.stop if plain.ends[-1] + 1 >= ends[-1] else int(places[-1])
            yield self._merged(records, np.arange(start, stop), plain, places)
            start = stop
        if start < kept.stop:
            yield records[start : kept.stop]

    def _merged(self, records: Records, kept: np.ndarray, plain: Records, places: np.ndarray) -> Records:
        own, added, shift = records.detached(), plain.detached(), len(records.data)
        order = np.argsort(np.concatenate([kept, places]), stable=True)
        columns: dict = {
            "starts": own.starts[places],
            "ends": np.minimum(own.ends[places], own.starts[places] + _SHOWN),
            "first": added.first + len(own.cell_starts),
            "counts": added.counts,
            "faults": added.faults,
            "plans": self._renumbered(plain, records.plan_table),
        }
        columns = {name: np.concatenate([getattr(own, name)[kept], more])[order] for name, more in columns.items()}
        for name in ("cell_starts", "cell_ends"):
            columns[name] = np.concatenate([getattr(own, name), getattr(added, name) + shift])
        return replace(records, data=records.data + plain.data, **columns)

    def _renumbered(self, plain: Records, plan_table: PlanTable) -> np.ndarray:
        if plan_table is not self._plan_table:
            self._plan_table, self._numbers = plan_table, {}
        numbers = np.zeros(len(plain), np.int32)
        for number in np.unique(plain.plans[plain.faults == NO_FAULT]).tolist():
            plan = plain.plan_table.plans[number]
            if id(plan) not in self._numbers:
                self._numbers[id(plan)] = plan_table.add(plan)
            numbers[plain.plans == number] = self._numbers[id(plan)]
        return numbers


def _names_senml(plan: Plan) -> bool:
    return plan.may_be_senml and any(each.name in ("n", "bn", "bt") for each in plan.fields)
