"""From bytes to records, for each syntax."""

import functools
from collections.abc import Iterator

import numpy as np

from streamguard.core.reasons import counted
from streamguard.core.settings import Settings
from streamguard.formats.decoding.flattening import Flattener
from streamguard.formats.decoding.message_limits import MAX_SHAPES, refuse_many_series, refuse_many_shapes
from streamguard.formats.decoding.plan_table import PlanTable
from streamguard.formats.decoding.records import Records
from streamguard.formats.kernels import faults, scan_buffer
from streamguard.formats.kernels.interning import Interner, Keys
from streamguard.formats.kernels.scan_lines import scan_lines
from streamguard.formats.kernels.scan_table import scan_table
from streamguard.formats.planning.columns import Rows, plan_of_table
from streamguard.formats.planning.heading import Heading, is_comment, is_header, trimmed
from streamguard.formats.planning.plan import Plan
from streamguard.formats.planning.shapes import plan_of_shape, unquote_cell

_WANTED = {
    scan_buffer.JSON: "a JSON object",
    scan_buffer.INFLUX: "InfluxDB line protocol",
    scan_buffer.MQTT: "a topic and its payload",
    scan_buffer.PLAIN: "a time, a name and a number",
    scan_buffer.ANY: "in a format that is known",
}


class Scanner:
    """The caller of `scan` appends a line feed as a sentinel. Afterwards `done` is the number of bytes consumed."""

    def __init__(self, buffers: np.ndarray, settings: Settings, label: str | None) -> None:
        self.done = 0
        self._buffers, self._buffer = buffers, {name: buffers[name][0] for name in buffers.dtype.names or ()}
        self._settings, self._label = settings, label
        self._plan_table = PlanTable()

    def _records(self, data: bytearray, line: int, syntax: str) -> Records:
        count, found = self._buffers["records"][0], self._buffer
        starts, ends, first, counts = (found[name][:count] for name in ("start", "end", "first", "count"))
        verdicts, cells = (found["fault"][:count], found["shape"][:count]), (found["cell_start"], found["cell_end"])
        records = Records(data, line, self._plan_table, starts, ends, first, counts, *verdicts, *cells, syntax)
        if count and not data.isascii():
            _mark_bad_encoding(records)
        return records


class LineScanner(Scanner):
    def __init__(self, buffers: np.ndarray, settings: Settings, label: str | None, code: int) -> None:
        super().__init__(buffers, settings, label)
        self._code = code
        self._syntax = _WANTED[code]
        self._shapes = Interner()
        self._flattener: Flattener | None = None

    def scan(self, data: bytearray, line: int, final: bool, limits: np.ndarray | None = None) -> Iterator[Records]:
        for records in self._scan(data, line, final, limits):
            if records.plan_table.has_layouts and not self._flattener:
                plain = LineScanner(scan_buffer.new_scan_buffer(), self._settings, self._label, scan_buffer.MQTT)
                self._flattener = Flattener(functools.partial(plain._scan, line=1, final=True, limits=None))
            yield from self._flattener.flattened(records) if self._flattener else [records]
        if self._flattener:
            self._flattener.leave(data, self.done)

    def _scan(self, data: bytearray, line: int, final: bool, limits: np.ndarray | None) -> Iterator[Records]:
        stops = np.array([len(data) - 1]) if limits is None else limits
        self.done = 0
        while True:
            if self._shapes.nearly_full or self._plan_table.nearly_full:
                self._shapes, self._plan_table = Interner(), PlanTable()
            self.done = scan_lines(self._buffers, np.frombuffer(data, np.uint8), self.done, stops, self._code, final)
            records = self._records(data, line, self._syntax)
            if len(records):
                self._find_plans(records, limits)
                refuse_many_series(records, limits)
                yield records
            if not self._buffers["full"][0] or not len(records):
                return

    def _find_plans(self, records: Records, limits: np.ndarray | None) -> None:
        count, bounds, text = self._buffers["shapes"][0], self._buffer["shape_bounds"], self._buffer["shape_text"]
        groups = np.zeros(count, np.int32)

        def shape(number: int) -> bytes:
            return text[bounds[number] : bounds[number + 1]].tobytes()

        if count > MAX_SHAPES and refuse_many_shapes(records, limits, shape):
            groups[np.setdiff1d(np.arange(count), records.plans[records.faults == faults.NO_FAULT])] = -1
        examples: dict[bytes, int] = {}  # the first record of each shape, found only if a plan asks

        def example(key: bytes, cell: int) -> str:
            if not examples:
                for record in np.flatnonzero(records.faults == faults.NO_FAULT).tolist():
                    examples.setdefault(shape(records.plans[record]), record)
            return records.text(examples[key], cell) if key in examples else ""

        def add_plan(_group: int, key: bytes) -> int:
            first = functools.partial(example, key[:-1])
            return self._plan_table.add(plan_of_shape(key, first, self._settings, self._label))

        keys = Keys(text, bounds, bounds[1:], np.arange(count + 1, dtype=np.int32), groups)
        plans = self._shapes.look_up(keys, add_plan)
        if count:
            records.plans = plans.take(records.plans, mode="clip")


class TableScanner(Scanner):
    def __init__(self, buffers: np.ndarray, settings: Settings, label: str | None, heading: Heading) -> None:
        super().__init__(buffers, settings, label)
        self._heading = heading
        self._start = heading.start
        self._before = self._names = tuple(heading.names)
        self._plans: dict[tuple[str, ...], int] = {}
        self._around = {tuple(cells) for cells in heading.around}
        if heading.samples:
            self._add_plan(heading.samples).remarks += _remarks(heading)

    def scan(self, data: bytearray, line: int, final: bool) -> Iterator[Records]:
        self.done = min(self._start, len(data) - 1)
        self._start -= self.done
        while True:
            separator = ord(self._heading.separator)
            self.done = scan_table(self._buffers, np.frombuffer(data, np.uint8), self.done, separator, final)
            records = self._records(data, line, "a row of the table")
            yield from self._sections(records)
            if not self._buffers["full"][0] or not len(records):
                return

    def _sections(self, records: Records) -> Iterator[Records]:
        """Skip comments and repeated headers, and part the records where a new header stands."""
        start = 0
        for record in np.flatnonzero(
            self._buffer["may_be_header"][: len(records)] & (records.faults == faults.NO_FAULT)
        ).tolist():
            cells = _cells(records, record)
            comment = is_comment(cells)
            header = not comment and is_header(cells) and (cells not in self._around or cells in self._plans)
            if comment or header or cells in self._around:
                records.faults[record] = faults.SKIPPED
            if header and cells != self._names:
                yield from self._section(records[start:record])
                start, self._before, self._names = record, self._names, cells
        yield from self._section(records[start:] if start else records)

    def _section(self, records: Records) -> Iterator[Records]:
        if self._names not in self._plans:
            sound = np.flatnonzero(records.faults == faults.NO_FAULT)
            row = _cells(records, sound[0]) if len(sound) else ()
            if row and len(self._names) != len(row) == len(self._before) and self._before in self._plans:
                self._names = self._before  # what looked like a header was a stray line
            elif row:
                self._add_plan([row])
        if len(records):
            records.plan_table, records.plans = (
                self._plan_table,
                np.full(len(records), self._plans.get(self._names, 0), np.int32),
            )
            yield records

    def _add_plan(self, samples: Rows) -> Plan:
        if self._plan_table.nearly_full:
            self._plan_table, self._plans = PlanTable(), {}
        plan = plan_of_table(self._names, samples, self._heading, self._settings, self._label)
        self._plans[self._names] = self._plan_table.add(plan)
        return plan


def _cells(records: Records, record: int) -> tuple[str, ...]:
    return tuple(unquote_cell(records.text(record, cell)) for cell in range(records.counts[record]))


def _remarks(heading: Heading) -> list[str]:
    skipped = sum(trimmed(cells) > 0 for cells in heading.around) - 1
    if not heading.names:
        return ["no header"]
    return [f"{counted(skipped, 'row')} around the header skipped"] if skipped else []


def _mark_bad_encoding(records: Records) -> None:
    view = memoryview(records.data)
    if _is_utf8(view[records.starts.min() : records.ends.max()]):
        return
    high = np.flatnonzero(records.bytes > 127)
    suspects = np.searchsorted(high, records.starts) < np.searchsorted(high, records.ends)
    for record in np.flatnonzero(suspects & (records.faults < faults.TOO_LONG)).tolist():
        if not _is_utf8(view[records.starts[record] : records.ends[record]]):
            records.faults[record] = faults.BAD_ENCODING
    # An object in an array also has the cells of the one around it, which lie outside its own text.
    sound = np.flatnonzero(records.faults == faults.NO_FAULT)
    first, last = records.first[sound], records.first[sound] + records.counts[sound]
    starts, ends = (side[: last.max(initial=0)] for side in (records.cell_starts, records.cell_ends))
    cells = np.flatnonzero(np.searchsorted(high, starts) < np.searchsorted(high, ends))
    spans = dict(zip(starts[cells].tolist(), ends[cells].tolist(), strict=True))
    bad = cells[np.isin(starts[cells], [start for start, end in spans.items() if not _is_utf8(view[start:end])])]
    records.faults[sound[np.searchsorted(bad, first) < np.searchsorted(bad, last)]] = faults.SKIPPED


def _is_utf8(text: memoryview) -> bool:
    try:
        str(text, "utf-8")
    except UnicodeDecodeError:
        return False
    return True
