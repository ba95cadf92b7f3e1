"""The plans of one input, numbered and packed into arrays that the kernels can read."""

from collections.abc import Sequence

import numpy as np

from streamguard.formats.kernels.cells import PLAN
from streamguard.formats.kernels.numerals import NO_MARK, packed_unit
from streamguard.formats.kernels.scan_buffer import COMMA, POINT
from streamguard.formats.kernels.times import UNITS
from streamguard.formats.planning.plan import Plan

_MAX_FIELDS = 1 << 20
_PLAN_FIELDS = 12  # a plan's own memory, counted in fields
_MARKS = {"point": (POINT, COMMA), "comma": (COMMA, POINT), "auto": (POINT, NO_MARK), "likely comma": (COMMA, NO_MARK)}


class GrowableArray:
    """A numpy array with amortised appends. `items` is reallocated as it grows, and is zero beyond `size`."""

    def __init__(self, layout: np.dtype | type) -> None:
        self.items = np.zeros(64, layout)
        self.size = 0

    def extend(self, items: Sequence) -> int:
        start = self.size
        self.grow_to(start + len(items))
        self.items[start : self.size] = items
        return start

    def grow_to(self, size: int) -> None:
        if size > len(self.items):
            self.items = np.concatenate([self.items, np.zeros(size, self.items.dtype)])
        self.size = size


class PlanTable:
    def __init__(self) -> None:
        self.plans: list[Plan] = []
        self.records = GrowableArray(PLAN)
        self.cells = GrowableArray(np.int32)
        self.units = GrowableArray(np.int64)
        self.has_layouts = False
        self.ids: dict[tuple[str, ...], list[int]] = {}  # plan numbers, by an id field and the other naming fields
        self._fields = 0

    @property
    def nearly_full(self) -> bool:
        """Whether its owner should start a new one, so that input with ever new shapes takes bounded memory."""
        return self._fields > _MAX_FIELDS

    def add(self, plan: Plan) -> int:
        groups = plan.timing.fields, plan.naming, [value.field for value in plan.values]
        at = self.cells.extend([each.cell for group in groups for each in group])
        self.units.grow_to(self.cells.size - len(plan.values))
        self.units.extend([packed_unit(value.unit) for value in plan.values])
        limits = plan.widths.start, plan.widths.stop - 1
        self.has_layouts |= bool(plan.layout or plan.may_be_senml)
        for each in plan.ids:
            self.ids.setdefault((each.name, *sorted(name.name for name in plan.naming)), []).append(len(self.plans))
        self.plans.append(plan)
        self._fields += len(plan.fields) + _PLAN_FIELDS
        how = UNITS.index(plan.timing.unit), *_MARKS[plan.decimal]
        return self.records.extend([(plan.fault, *limits, *how, at, *map(len, groups))])
