"""Records from messages that have types. As in JSON, each object in an array is a record of its own."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

import numpy as np
import polars as pl

from streamguard.core.settings import Settings
from streamguard.formats.decoding.plan_table import PlanTable
from streamguard.formats.decoding.typed import Columns, Leaf, leaves
from streamguard.formats.planning.envelopes import Shape
from streamguard.formats.planning.fields import VALUES, Field, Kind, Path, word_of
from streamguard.formats.planning.plan import Syntax
from streamguard.formats.planning.shapes import plan_of_nested

_SYNTAX = Syntax("typed messages", str)
_KINDS = get_args(Kind)
_NUMBER, _EPOCH, _DIGITS, _WORDS, _DATE = map(_KINDS.index, ("number", "epoch", "digits", "words", "date"))
_ABSENT = len(_KINDS)
_LOOKS = {_DIGITS: r"^[\d-]", _DATE: r"^\d{4}-..-.", _EPOCH: r"^[0-2]\d{9}(\d{3})*(\D|$)"}  # as `mark_of` sees JSON


class _Level(NamedTuple):
    """The messages, or the objects of one of their arrays."""

    outer: list[Leaf]
    own: list[Leaf]
    within: tuple[Path, ...]
    messages: np.ndarray


class TypedScanner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._plan_table = PlanTable()
        self._plans: dict[tuple, int] = {}

    def scan(self, frame: pl.DataFrame, sparse: bool = False) -> Iterator[tuple[Columns, np.ndarray, np.ndarray]]:
        """Records of one shape at a time, with the message of each and its place among all records."""
        levels, place = [_Level([], leaves(frame), (), np.arange(len(frame)))] if len(frame) else [], 0
        for level in levels:
            arrays = [leaf for leaf in level.own if _holds_objects(leaf.column)]
            level = level._replace(own=[leaf for leaf in level.own if not leaf.column.dtype.is_nested()])
            levels += filter(None, (_inside(level, array) for array in arrays))
            columns = [leaf.column for leaf in level.outer + level.own]
            for kinds, rows in _shapes(level.outer + level.own, sparse) if level.own else ():
                number = self._plan(level, kinds, tuple(leaf.path for leaf in arrays))
                part = columns if len(rows) == len(level.messages) else [column.gather(rows) for column in columns]
                yield Columns.of(part, self._plan_table, number, 1), level.messages[rows], place + rows
            place += len(level.messages)

    def _plan(self, level: _Level, kinds: tuple[int, ...], arrays: tuple[Path, ...]) -> int:
        columns = tuple((leaf.path, leaf.column.dtype.is_integer()) for leaf in level.outer + level.own)
        shape = columns, kinds, len(level.outer), level.within, arrays
        if shape not in self._plans:
            if self._plan_table.nearly_full:
                self._plan_table, self._plans = PlanTable(), {}
            fields = [
                Field(cell, path, _KINDS[kind], outer=cell < len(level.outer), is_whole=is_whole)
                for cell, ((path, is_whole), kind) in enumerate(zip(columns, kinds, strict=True))
                if kind != _ABSENT
            ]
            plan = plan_of_nested(Shape(fields, list(level.within), list(arrays)), _SYNTAX, self._settings, None)
            self._plans[shape] = self._plan_table.add(plan)
        return self._plans[shape]


def _holds_objects(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.List) and isinstance(column.dtype.inner, pl.Struct)


def _inside(level: _Level, array: Leaf) -> _Level | None:
    counts = array.column.list.len().fill_null(0).to_numpy()
    if not counts.any():
        return None
    rows = np.arange(len(counts)).repeat(counts)
    outer = [
        Leaf(path, column.gather(rows), None if absent is None else absent.gather(rows))
        for path, column, absent in level.outer + level.own
    ]
    objects = array.column.filter(counts > 0).explode().struct.unnest()
    return _Level(outer, leaves(objects), (*level.within, array.path), level.messages[rows])


def _shapes(columns: list[Leaf], sparse: bool) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """Each set of kinds that the cells of a row have, and the rows with it."""
    kinds = np.array([_kinds(leaf, sparse) for leaf in columns])
    if (kinds == kinds[:, :1]).all():
        yield tuple(kinds[:, 0].tolist()), np.arange(kinds.shape[1])
        return
    order = np.lexsort(kinds)
    for rows in np.split(order, np.flatnonzero(np.diff(kinds[:, order]).any(axis=0)) + 1):
        yield tuple(kinds[:, rows[0]].tolist()), rows


def _kinds(leaf: Leaf, sparse: bool) -> np.ndarray:
    column, kinds = leaf.column, np.full(len(leaf.column), _NUMBER, np.uint8)
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        kinds[:] = _DATE
    elif column.dtype.is_numeric():
        numbers = column.cast(pl.Float64).to_numpy()
        for least in (1e9, 1e12, 1e15, 1e18):
            kinds[(numbers >= least) & (numbers < 3 * least)] = _EPOCH
    elif column.dtype == pl.String:
        kinds[column.is_not_null().to_numpy()] = _WORDS
        for kind, look in _LOOKS.items():
            kinds[column.str.contains(look).fill_null(False).to_numpy()] = kind
    is_label = column.dtype == pl.String and word_of(leaf.path[-1]) not in VALUES  # whose null is no missing number
    if column.has_nulls() and (sparse or is_label):
        kinds[column.is_null().to_numpy()] = _ABSENT
    if leaf.absent is not None:
        kinds[leaf.absent.to_numpy()] = _ABSENT
    return kinds
