"""Has LLVM optimise each kernel together with all of its steps, as one program.

Left to itself, numba makes machine code of every step alone, and of each again inside every caller.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


@functools.cache
def whole() -> type[Compiler]:
    return _compiler(_Whole)


@functools.cache
def part(attributes: tuple[str, ...]) -> type[Compiler]:
    """`attributes` are LLVM's, for the function."""
    return _compiler(lambda codegen: _Part(codegen, attributes))


def _compiler(library: Callable[[Any], JITCodeLibrary]) -> type[Compiler]:
    class OwnLibrary(Compiler):
        def __init__(self, typing: Any, target: Any, _library: Any, *rest: Any) -> None:
            super().__init__(typing, target, library(target.codegen()), *rest)

    return OwnLibrary


class _Part(JITCodeLibrary):
    """A step: it stays as it was written until a kernel takes it in."""

    def __init__(self, codegen: Any, attributes: tuple[str, ...]) -> None:
        unlinked = copy.copy(codegen)
        unlinked.set_env = lambda *_: None  # there is no machine code to tell of it
        super().__init__(unlinked, "step")
        self._attributes = attributes

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN") and not function.is_declaration:
                function.attributes.update(self._attributes)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Whole(JITCodeLibrary):
    def __init__(self, codegen: Any) -> None:
        super().__init__(codegen, "kernel")
        self.enable_object_caching()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = Linkage.internal  # so that one with a single caller becomes part of it
        passes, builder = self._codegen._module_pass_manager(slp_vectorize=True)
        passes.run(self._final_module, builder)
