"""A few numbers side by side, which compiled code works on at once.

Lanes of floats do arithmetic with each other or a number, and have an `abs`. Nothing is reordered or
fused, so the results are the same on every processor. Uncompiled, lanes are numpy arrays.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.extending import lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

Lanes = np.ndarray


def load(array: np.ndarray, width: int, start: int = 0) -> Lanes:
    """`width` is a constant: a number, or a global with no dot in its name."""
    return array[start : start + width].copy()


def of(numbers: tuple[Any, ...]) -> Lanes:
    """Numbers of one type. To store them and load them together would make the processor wait."""
    return np.array(numbers)


def store(array: np.ndarray, lanes: Lanes, start: int = 0) -> None:
    array[start : start + len(lanes)] = lanes


def least(one: Lanes, other: Lanes | float) -> Lanes:
    return np.where(other < one, other, one)


def greatest(one: Lanes, other: Lanes | float) -> Lanes:
    return np.where(other > one, other, one)


def sqrt(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


def total(lanes: Lanes) -> float:
    return lanes.sum()


def fetch(array: np.ndarray, index: int, offset: int) -> None:
    """Start to bring the byte this far into an element into the cache. It need not exist."""


def room(count: int) -> np.ndarray:
    """A constant number of floats, not cleared, which last until the step returns."""
    return np.empty(count)


class _Type(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{width} x {dtype}")


@register_model(_Type)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Type) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.width))


def _compiles(function: Callable[..., Any], first: type, result: Callable[..., Any]) -> Callable[..., Any]:
    """Tell numba the type of a function's result. What this decorates writes the function's LLVM code."""
    type_callable(function)(lambda _: result)
    return lower_builtin(function, first, types.VarArg(types.Any))


def _as(kind: _Type, given: Any, value: Any, context: Any, builder: Any) -> Any:
    """A number in every lane, or lanes in another precision."""
    vector = context.get_value_type(kind)
    if isinstance(given, _Type):
        convert = builder.fpext if given.dtype.bitwidth < kind.dtype.bitwidth else builder.fptrunc
        return value if given == kind else convert(value, vector)
    first = builder.insert_element(vector(ir.Undefined), context.cast(builder, value, given, kind.dtype), _I32(0))
    return _picked(builder, first, [0] * kind.width)


def _picked(builder: Any, value: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(_I32, len(places))(places))


def _place(kind: _Type, signature: Any, args: Any, context: Any, builder: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    start = context.cast(builder, args[2], signature.args[2], types.intp) if len(args) > 2 else array.nitems.type(0)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(kind.width - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [start], inbounds=True), context.get_value_type(kind).as_pointer())


def _loaded(array: Any, width: Any, start: Any = None) -> _Type | None:
    return (
        _Type(array.dtype, width.literal_value) if isinstance(width, types.IntegerLiteral) and array.is_contig else None
    )


@_compiles(load, types.Array, _loaded)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_place(signature.return_type, signature, args, context, builder), align=1)


@_compiles(of, types.UniTuple, lambda numbers: _Type(numbers.dtype, numbers.count))
def _of(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = context.get_value_type(signature.return_type)(ir.Undefined)
    for lane, number in enumerate(cgutils.unpack_tuple(builder, args[0])):
        value = builder.insert_element(value, number, _I32(lane))
    return value


@_compiles(store, types.Array, lambda array, lanes, start=None: types.none if array.is_contig else None)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = _Type(signature.args[0].dtype, signature.args[1].width)
    value = _as(kind, signature.args[1], args[1], context, builder)
    builder.store(value, _place(kind, signature, args, context, builder), align=1)
    return context.get_dummy_value()


def _lanewise(function: Callable[..., Any], intrinsic: str) -> None:
    @_compiles(function, _Type, lambda lanes: lanes if isinstance(lanes, _Type) else None)
    def _lower(_context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, form = signature.return_type, ir.FunctionType(args[0].type, [args[0].type])
        name = f"llvm.{intrinsic}.v{kind.width}f{kind.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, form, name), args)


@_compiles(total, _Type, lambda lanes: lanes.dtype)
def _total(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
    """Half is added to half, so that few additions wait for another."""
    value = args[0]
    while (width := value.type.count) % 2 == 0:
        value = builder.fadd(*(_picked(builder, value, list(range(at, at + width // 2))) for at in (0, width // 2)))
    result, *others = (builder.extract_element(value, _I32(lane)) for lane in range(width))
    for other in others:
        result = builder.fadd(result, other)
    return result


@_compiles(fetch, types.Array, lambda array, index, offset: types.none)
def _fetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index, offset = (context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2))
    place = builder.gep(builder.bitcast(builder.gep(array.data, [index]), cgutils.voidptr_t), [offset])
    kind = ir.FunctionType(ir.VoidType(), [place.type, _I32, _I32, _I32])
    to_read_and_keep = [_I32(0), _I32(3), _I32(1)]
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [place, *to_read_and_keep])
    return context.get_dummy_value()


@_compiles(room, types.IntegerLiteral, lambda count: types.float64[::1] if hasattr(count, "literal_value") else None)
def _room(context: Any, builder: Any, signature: Any, _args: Any) -> Any:
    array, count = context.make_array(signature.return_type)(context, builder), signature.args[0].literal_value
    data, size = cgutils.alloca_once(builder, ir.DoubleType(), count), cgutils.intp_t(8)
    data.align = 64
    return populate_array(array, data, [cgutils.intp_t(count)], [size], size, None)._getvalue()


def _pairwise(function: Callable[..., Any], combine: Callable[[Any, Any, Any], Any]) -> None:
    def result(one: Any, other: Any) -> _Type | None:
        if isinstance(one, _Type):
            return other if isinstance(other, _Type) and other.dtype.bitwidth > one.dtype.bitwidth else one
        return None

    @_compiles(function, _Type, result)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pair = zip(signature.args, args, strict=True)
        return combine(builder, *(_as(signature.return_type, *each, context, builder) for each in pair))


_I32 = ir.IntType(32)
for _function in (operator.add, operator.iadd):
    _pairwise(_function, ir.IRBuilder.fadd)
for _function in (operator.sub, operator.isub):
    _pairwise(_function, ir.IRBuilder.fsub)
_lanewise(abs, "fabs")
_lanewise(sqrt, "sqrt")
_pairwise(operator.mul, ir.IRBuilder.fmul)
_pairwise(operator.truediv, ir.IRBuilder.fdiv)
_pairwise(least, lambda builder, one, other: builder.select(builder.fcmp_ordered("<", other, one), other, one))
_pairwise(greatest, lambda builder, one, other: builder.select(builder.fcmp_ordered(">", other, one), other, one))
