"""The opening line that says how the input was understood."""

import logging

import polars as pl

from streamguard.errors import StreamguardError
from streamguard.formats.decoding.decoder import Decoded, Decoder, quoted
from streamguard.formats.kernels.readings import THE_VALUE
from streamguard.formats.kernels.times import INSTANT
from streamguard.formats.planning.fields import Field
from streamguard.formats.planning.plan import Plan
from streamguard.vocabulary import NO_TIME

_ERROR_CODES = [-999, -9999, -99999, -999.9, -999.99, -9999.9, -6999, -7999, -32768, 9999, 99999, 999.9, 65535]
_UNITS = {"calendar": "as calendar dates", "excel": "as spreadsheet dates"}
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_SHOWN = 4


class Note:
    """Speaks at the first readings of each input, unless it would repeat itself."""

    def __init__(self) -> None:
        self._told: Decoder | None = None
        self._said: set[str] = set()
        self._passed_over = self._rejected = False

    def see(self, decoder: Decoder, decoded: Decoded, *remarks: str) -> None:
        self._rejected |= bool(decoded.batch.rejects)
        self._passed_over |= bool(decoder.settings.value_field or decoder.settings.only_series)
        if decoder is self._told or not len(decoded.taken.times):
            return
        self._told = decoder
        record = decoded.taken.records[0]
        plan = decoded.cells.records.plan(record)
        parts = [_time(plan, decoder, decoded, record), _series(plan), *_left_out(plan), *plan.remarks, *remarks]
        parts += ["decimal commas"] * (plan.decimal == "comma")
        understood = f"{plan.syntax.name}: {'; '.join(parts)}"
        if understood not in self._said:
            self._said.add(understood)
            codes = _error_codes(decoded.batch.readings, decoder.settings.error_code)
            logging.getLogger("streamguard").info("Reading %s as %s%s.", decoder.source, understood, codes)

    def end(self) -> None:
        if self._passed_over and not self._told and not self._rejected:
            raise StreamguardError("No reading in the input matches --value-field or --only-series.")


def _listed(fields: list[Field]) -> str:
    names = [quoted(each.name) for each in fields[:_SHOWN]]
    return ", ".join(names) + (f" and {len(fields) - _SHOWN} more" if len(fields) > _SHOWN else "")


def _time(plan: Plan, decoder: Decoder, decoded: Decoded, record: int) -> str:
    fields, unit, zone = plan.timing
    first = decoded.taken.times[0]
    if not decoded.cells.records.joined(record, fields):
        return "no time, so points are counted" if first == NO_TIME else "time from the message"
    if isinstance(zone, int):
        zone = f"UTC{'-' if zone < 0 else '+'}{abs(zone) // 60:02}:{abs(zone) % 60:02}" if zone else "UTC"
    how = ["as years" if [each.word for each in fields] == ["year"] else _UNITS.get(unit, "")]
    if decoded.cells.found[record] != INSTANT:
        how += [_ORDERS.get(decoder.date_order, ""), f"in {zone}"]
    elif fields[0].kind in ("number", "epoch", "empty"):
        how += ["since the epoch (UTC)"]
    else:
        how += ["in the zone that it names"]
    return ", ".join(filter(None, [f"time from {_listed(fields)}", *how]))


def _series(plan: Plan) -> str:
    values = _readings(plan)
    named = f"series named by {_listed(plan.heads)}, " if plan.heads else ""
    tags = f", tags {_listed([tag for _, tag in plan.tags])}" if plan.tags else ""
    return f"{named}{'values from' if named else f'{len(values)} series from'} {_listed(values)}{tags}"


def _readings(plan: Plan) -> list[Field]:
    return [value.field for value in plan.values if value.field.kind != "words" or value.certainty == THE_VALUE]


def _left_out(plan: Plan) -> list[str]:
    used = {*plan.timing.fields, *plan.naming, *_readings(plan)}
    fields = [each for each in plan.fields if each not in used and each.name]
    shown = ", ".join(quoted(each.name) for each in fields[:12]) + (" and more" if len(fields) > 12 else "")
    return [f"left out {shown}"] if fields else []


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
