"""Logs how the input was understood, and warns of signs that it was misunderstood."""

import logging
from collections import defaultdict
from collections.abc import Container

import numpy as np
import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.core.records import READINGS
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.decoding.decoder import Decoded, Decoder, quoted
from streamguard.formats.kernels.faults import NO_FAULT
from streamguard.formats.kernels.readings import THE_VALUE
from streamguard.formats.kernels.times import INSTANT
from streamguard.formats.planning.fields import NAMING, Field
from streamguard.formats.planning.plan import Plan

_ERROR_CODES = [-999, -9999, -99999, -999.9, -999.99, -9999.9, -6999, -7999, -32768, 9999, 99999, 999.9, 65535]
_UNITS = {
    "excel": "as spreadsheet dates",
    **{unit: f"as {unit} since 1970" for unit in ("s", "ms", "us", "ns", "min", "h")},
}
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_SHOWN = 4
_FIRST_READINGS = 100
_FEW_ALONE, _MANY_ALONE = 3, 1000  # records that it takes to warn: at the input's end, and before it


log = logging.getLogger("streamguard")


class InputSummary:
    """Logs one line at the first readings of each input, unless an earlier input had the same layout."""

    def __init__(self) -> None:
        self._told: Decoder | None = None
        self._said: set[str] = set()
        self._first = READINGS.to_frame()
        self._why_none = ""
        self._rejected = False
        self._one_offs = _OneOffSeries()

    def see(self, decoder: Decoder, decoded: Decoded, *remarks: str) -> None:
        self._rejected |= bool(decoded.batch.rejects)
        if not len(decoded.extracted.times):
            self._why_none = self._why_none or _why_none(decoder, decoded)
            return
        self._one_offs.see(decoded, decoder.known)
        if decoder is not self._told:
            self._told, self._first = decoder, READINGS.to_frame()
            self._tell(decoder, decoded, remarks)
        if len(self._first) < _FIRST_READINGS:
            self._first = pl.concat([self._first, decoded.batch.readings.head(_FIRST_READINGS)], rechunk=True)
            if len(self._first) >= _FIRST_READINGS:
                _warn_of_merged_series(self._first, decoded.cells.records.plan(decoded.extracted.records[0]))

    def end(self) -> None:
        if self._why_none and not self._told and not self._rejected:
            raise StreamguardError(self._why_none)
        self._one_offs.end()

    def _tell(self, decoder: Decoder, decoded: Decoded, remarks: tuple[str, ...]) -> None:
        record, readings = decoded.extracted.records[0], decoded.batch.readings
        plan = decoded.cells.records.plan(record)
        parts = [_time(plan, decoder, decoded, record), *_series(plan), *_left_out(plan), *plan.remarks, *remarks]
        parts += ["decimal commas"] * (plan.decimal == "comma")
        understood = f"{plan.syntax.name}: {'; '.join(parts)}"
        if understood not in self._said:
            self._said.add(understood)
            codes = _error_codes(readings, decoder.settings.error_code)
            log.info("Reading %s as %s%s. It begins with %s.", decoder.source, understood, codes, _opening(readings))


class _OneOffSeries:
    """Warns when every reading starts a new series, as with a message id taken for a tag. Nothing is judged then."""

    def __init__(self) -> None:
        self._is_open = True
        self._series: set[str] = set()
        self._times: set[int] = set()
        self._texts: dict[str, set[str]] = defaultdict(set)  # of each naming field, in the first records
        self._records = 0

    def see(self, decoded: Decoded, known: Container[str]) -> None:
        if not self._is_open:
            return
        records, extracted, names = decoded.cells.records, decoded.extracted, decoded.batch.readings["series"]
        count = len(self._series) + len(names)
        if np.bincount(extracted.series).max() == 1:
            self._series.update(names.to_list())
        if len(self._series) < count or names[0] in known:
            self._close()
            return
        rows = np.unique(extracted.records)
        for record in rows[: max(0, _FIRST_READINGS - self._records)].tolist():
            for each in records.plan(record).naming:
                self._texts[each.name].add(records.text(record, each.cell))
        self._records += len(rows)
        self._times.update(extracted.times[:_MANY_ALONE].tolist())
        is_one_sweep = NO_TIME in self._times or max(self._times) - min(self._times) < 60 * 10**9  # of many devices
        if self._records >= _MANY_ALONE * (100 if is_one_sweep else 1):
            self.end()

    def end(self) -> None:
        if self._is_open and self._records >= _FEW_ALONE:
            name = max(self._texts, key=lambda name: len(self._texts[name]), default="")
            if name and len(self._texts[name]) > 1:
                why = f"{quoted(name)} keeps changing. If it names no series, leave it out with --ignore-field"
            else:
                why = "each record has fields of its own"
            log.warning(
                "No series has had a second reading in %d records, so nothing is judged: %s.", self._records, why
            )
        self._close()

    def _close(self) -> None:
        self._is_open, self._series, self._times = False, set(), set()


def _why_none(decoder: Decoder, decoded: Decoded) -> str:
    settings = decoder.settings
    if settings.value_field or settings.only_series or settings.ignore_series:
        return "No reading in the input is left by --value-field, --only-series or --ignore-series."
    return "No field of the input holds a number." if (decoded.cells.faults == NO_FAULT).any() else ""


def _opening(readings: pl.DataFrame) -> str:
    """The first reading as it was parsed, which shows a wrong zone, unit or decimal mark at a glance."""
    time, series, value = readings.head(1).with_columns(pl.col("timestamp").dt.to_string(" at %FT%T%.fZ")).row(0)
    return f"{quoted(series)} = {'missing' if value is None else f'{value:.15g}'}{time or ''}"


def _warn_of_merged_series(readings: pl.DataFrame, plan: Plan) -> None:
    """A stream cannot be searched for its key columns as a file can, so several sensors may share one name."""
    texts = [each for each in _unused(plan) if each.is_text] + [each for each in _readings(plan) if each.word in NAMING]
    timed = readings.drop_nulls("timestamp")
    if texts and timed.n_unique(["timestamp", "series"]) < 0.75 * timed.n_unique():
        why = "Series have several readings at one time. If %s tells them apart, name every tag with --tag-field."
        log.warning(why, " or ".join(quoted(each.name) for each in texts[:_SHOWN]))


def _listed(fields: list[Field], shown: int = _SHOWN) -> str:
    names = [quoted(each.path[-1] if each.declared else each.column_name) for each in fields[:shown]]
    return ", ".join(names) + (f" and {len(fields) - shown} more" if len(fields) > shown else "")


def _time(plan: Plan, decoder: Decoder, decoded: Decoded, record: int) -> str:
    fields, unit, zone = plan.timing
    first = decoded.extracted.times[0]
    if not decoded.cells.records.joined(record, fields):
        return "no time, so points are counted" if first == NO_TIME else "time from the message"
    if isinstance(zone, int):
        zone = f"UTC{'-' if zone < 0 else '+'}{abs(zone) // 60:02}:{abs(zone) % 60:02}" if zone else "UTC"
    how = ["as years" if [each.word for each in fields] == ["year"] else _UNITS.get(unit, "")]
    if decoded.cells.found[record] != INSTANT:
        how += [_ORDERS.get(decoder.date_order, ""), f"in {zone}"]
    elif fields[0].kind in ("number", "epoch", "empty"):
        how = [how[0] or "since 1970", "in UTC"]
    else:
        how += ["in the zone that it names"]
    return ", ".join(filter(None, [f"time from {_listed(fields)}", *how]))


def _series(plan: Plan) -> list[str]:
    values = _readings(plan)
    empty = [each for each in values if plan.syntax.is_table and each.kind == "empty" and len(values) > 1]
    values = [each for each in values if each.kind != "empty"] or values if empty else values
    named = f"series named by {_listed(plan.heads)}, " if plan.heads else ""
    tags = f", tags {_listed([tag for _, tag in plan.tags])}" if plan.tags else ""
    tags += "".join(f" ({quoted(each.name)} only if it repeats)" for each in plan.ids if plan.likely_runs(each))
    source = "values from" if named or tags else f"{len(values)} series from"
    waiting = [f"no number yet in {_listed(empty)}"] if empty and empty != values else []
    return [f"{named}{source} {_listed(values)}{tags}", *waiting]


def _readings(plan: Plan) -> list[Field]:
    return [value.field for value in plan.values if value.field.kind != "words" or value.certainty == THE_VALUE]


def _unused(plan: Plan) -> list[Field]:
    used = {*plan.timing.fields, *plan.naming, *_readings(plan)}
    return [each for each in plan.fields if each not in used and each.name]


def _left_out(plan: Plan) -> list[str]:
    return [f"left out {_listed(unused, 12)}"] if (unused := _unused(plan)) else []


def _error_codes(readings: pl.DataFrame, known: tuple[float, ...]) -> str:
    """Points out a round number that lies far outside the other values of its series."""
    value, codes = pl.col("value"), [float(code) for code in _ERROR_CODES if code not in known]
    if not readings["value"].is_in(codes).any():
        return ""
    others = value.filter(~value.is_in(codes)).abs().quantile(0.99).over("series").fill_null(0)
    odd = readings.filter(value.is_in(codes) & (value.abs() > 1.5 * others) | (value.is_in(codes) & (value < 0)))
    if odd.is_empty():
        return ""
    code, name = odd["value"][0], odd["series"][0]
    return f"; {code:g} in {quoted(name)} is likely an error code (--error-code={code:g} says so)"
