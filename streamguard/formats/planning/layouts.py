"""JSON objects whose readings are not their fields, but lie in arrays or rest on earlier objects."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from streamguard.formats.planning.fields import NAMING, TIMES, Field, Path, word_of

Rows = Iterator[dict[str, Any]]
Layout = Callable[[dict[str, Any]], Rows]  # gives plain objects, each with one time

_SENML = {"bn", "bt", "bu", "bv", "bs", "bver", "n", "u", "v", "vs", "vb", "vd", "s", "t", "ut"}
_SENML_VALUES = {"v", "vs", "vb", "vd", "s"}
_ABSOLUTE = 2**28  # in SenML, a smaller time counts from a now that is not known
_TIME_LISTS = {*TIMES, "times", "timestamps", "dates"}
_ROW_LISTS = ("values", "data", "rows")


def layout_of(fields: list[Field], objects: Collection[Path]) -> Layout | None:
    own = [each for each in fields if not each.outer]
    lists = {each.path for each in own if each.is_list}
    if ("metric",) in objects and lists & {("values",), ("value",)}:
        return _prometheus
    if ("datapoints",) in lists and any(each.path == ("target",) for each in own):
        return _graphite
    if ("columns",) in lists and any((key,) in lists for key in _ROW_LISTS):
        return _table
    if any(word_of(path[-1]) in _TIME_LISTS for path in lists) and len(lists) > 1:
        return _columns
    return None


def _prometheus(result: dict[str, Any]) -> Rows:
    """The result of a query; or of an export from VictoriaMetrics, which has the times apart."""
    labels = dict(result["metric"])
    name = {"name": labels.pop("__name__")} if "__name__" in labels else {}
    points = result["values"] if "values" in result else [result["value"]]
    for time, value in zip(result["timestamps"], points, strict=True) if "timestamps" in result else points:
        yield {**name, "labels": labels, "timestamp": time, "value": value}


def _graphite(result: dict[str, Any]) -> Rows:
    for value, time in result["datapoints"]:
        yield {"series": result["target"], "timestamp": time, "value": value}


def _table(table: dict[str, Any]) -> Rows:
    """Names of columns, and rows: as InfluxDB answers a query, and as pandas writes `split`."""
    rows = next(table[key] for key in _ROW_LISTS if key in table)
    names, columns = _names(table), [str(name) for name in table["columns"]]
    for row, index in zip(rows, table.get("index", range(len(rows))), strict=True):
        is_time = isinstance(index, str) or index >= _ABSOLUTE
        yield {**names, **({"date": index} if is_time else {}), **dict(zip(columns, row, strict=True))}


def _columns(table: dict[str, Any]) -> Rows:
    """An array of times beside arrays of readings, in this object or one inside it. Each is a table."""
    lists = {key: each for key, each in table.items() if isinstance(each, list)}
    if time := next((key for key in lists if word_of(key) in _TIME_LISTS), None):
        times, names = lists.pop(time), _names(table)
        columns = {"value" if key == "values" else key: each for key, each in lists.items() if len(each) == len(times)}
        for row in zip(times, *columns.values(), strict=True):
            yield {**names, **dict(zip(["time", *columns], row, strict=True))}
    inner = {key: each for key, each in table.items() if isinstance(each, dict)}
    tables = {key: each for key, each in inner.items() if any(isinstance(one, list) for one in each.values())}
    for key, each in tables.items():
        yield from _columns({**_names(table), **({"name": key} if len(tables) > 1 else {}), **each})


def _names(table: dict[str, Any]) -> dict[str, Any]:
    """What says whose readings these are."""
    return {
        key: each
        for key, each in table.items()
        if not isinstance(each, list) and (word_of(key) in NAMING or word_of(key).endswith("_id"))
    }


def is_senml(fields: list[Field]) -> bool:
    """Whether it may be a record of SenML. One with no more than `t` and `v` is so only after another."""
    own = [each for each in fields if not each.outer]
    keys = {each.name for each in own}
    is_numbered = any(each.name in ("n", "bn") and each.kind == "number" for each in own)
    return keys <= _SENML and not is_numbered and bool(keys & _SENML_VALUES or keys & {"bn", "bt"})


class SenmlPack:
    """RFC 8428. A base field holds for all later records of its array."""

    def __init__(self) -> None:
        self.base: dict[str, Any] = {}

    def claims(self, record: dict[str, Any]) -> bool:
        return bool(self.base) or any(key in record for key in ("n", "bn", "bt"))

    def rows(self, record: dict[str, Any]) -> Rows:
        self.base |= {key: each for key, each in record.items() if key.startswith("b")}
        fields = self.base | record
        name, time = fields.get("bn", "") + fields.get("n", ""), sum(float(fields.get(key, 0)) for key in ("bt", "t"))
        if key := next((key for key in ("v", "s") if key in record), None):
            value = float(fields[f"b{key}"]) + float(record[key]) if f"b{key}" in fields else record[key]
            yield {
                "series": name or "value",
                "timestamp": round(time, 6) if time >= _ABSOLUTE else None,
                "value": value,
            }
