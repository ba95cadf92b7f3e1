"""Compiles kernels with numba, once for an install."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import types

from streamguard.core.compiled import linking
from streamguard.core.compiled.cache import Cache

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one element of a structured array, passed by reference

_numba: Any = numba  # what is used of it here is not in its type hints


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk. It releases the GIL."""
    compiled = _numba.njit(function, nogil=True, error_model="numpy", pipeline_class=linking.whole())
    if not _numba.config.DISABLE_JIT:
        compiled._cache = Cache(function)
    return compiled


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate, which spares it all reference counting."""
    return _step(function)


def inlined(function: Function) -> Function:
    """A step that runs so often that each caller should have its own copy."""
    return _step(function, "alwaysinline")


def rare(function: Function) -> Function:
    """A step that seldom runs, and is kept out of the way of those that do."""
    return _step(function, "cold", "noinline")


def _step(function: Function, *attributes: str) -> Function:
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    compiled = _numba.njit(function, error_model="numpy", pipeline_class=linking.part(attributes), **options)
    if not _numba.config.DISABLE_JIT:
        # Else each constant that is passed to it would get a copy of its own, and of all that it calls.
        resolve = compiled.get_call_template
        compiled.get_call_template = lambda args, named: resolve([types.unliteral(arg) for arg in args], named)
    return compiled
