"""`compiled/` leans on parts of numba that are not public, and a new numba may ignore a hook without any error.

Each test is of one hook, and says what to mend. Those of `lanes.py` are in test_lanes.py.
"""

import json
import os
import re
import subprocess
import sys

import numba
import numpy as np
import pytest

from streamguard.core.compiled import cache, inlined, kernel, linking, rare, step

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Nothing is compiled.")

PROGRAM = """
import json, sys
import numpy as np
from streamguard.core.compiled import kernel

@kernel
def filled(count):
    return np.ones(count)

total, stats = filled(3).sum(), filled.stats
found = {"total": total, "loaded": sum(stats.cache_hits.values())}
print(json.dumps(found | {"has_compiler": "numba.np.linalg" in sys.modules}))
"""


def broken(hook, cost):
    return f"numba {numba.__version__} no longer heeds {hook}, so {cost}."


@step
def scaled(value, factor):
    return value * factor


@inlined
def often(value):
    return value + 1.0


@rare
def seldom(value):
    return np.sqrt(value)


def program(values):
    for i in range(len(values)):
        values[i] = often(scaled(values[i], 2)) + often(scaled(values[i], 3)) if values[i] < 9 else seldom(values[i])


@pytest.fixture(scope="module")
def whole():
    """Compiled afresh, as code from the disk cannot be inspected."""
    compiled = numba.njit(program, error_model="numpy", pipeline_class=linking.whole())
    compiled(values := np.array([1.0, 16.0]))
    assert values.tolist() == [7, 4]
    return compiled


def library(function):
    return function.overloads[function.signatures[0]].library


def definitions(code, name):
    return re.findall(rf"^define .*@\"?_ZN\w*{len(name)}{name}B.*", code, re.MULTILINE)


def attributes(code, name):
    group = re.search(r"#\d+", definitions(code, name)[0])
    return re.search(rf"^attributes {group[0]} = {{(.*)}}", code, re.MULTILINE)[1].split() if group else []


def test_kernels_and_steps_get_our_libraries(whole):
    why = broken("the library that linking._compiler gives to Compiler", "each step is compiled alone")
    assert isinstance(library(whole), linking._Whole), why
    assert isinstance(library(scaled), linking._Part), why


@pytest.mark.parametrize("ours", [linking._Whole, linking._Part, cache.Cache, cache._Files, cache._Locator])
def test_what_we_override_is_still_there(ours):
    names = {name for name in vars(ours) if not name.startswith(("__", "_abc"))}
    lost = sorted(name for name in names if not hasattr(ours.__base__, name))
    assert not lost, broken(f"{lost} of {ours.__name__}", "its own code runs in their place")


def test_a_step_gets_no_machine_code_of_its_own(whole):
    why = broken("_Part._finalize_final_module", "compiling takes far longer")
    assert not library(scaled).codegen._engine.is_symbol_defined(
        scaled.overloads[scaled.signatures[0]].fndesc.mangled_name
    ), why


@pytest.mark.parametrize(("function", "wanted"), [(often, {"alwaysinline"}), (seldom, {"cold", "noinline"})])
def test_a_step_carries_its_attributes(whole, function, wanted):
    found = attributes(library(function).get_llvm_str(), function.__name__)
    assert wanted <= set(found), broken("_Part.add_ir_module", "@inlined and @rare do nothing")


def test_a_kernel_is_optimised_with_its_steps_as_one_program(whole):
    code, why = library(whole).get_llvm_str(), broken("_Whole._optimize_final_module", "kernels run slower")
    assert not definitions(code, "scaled") + definitions(code, "often"), why
    assert ["internal" in line.split() for line in definitions(code, "seldom")] == [True], why


def test_constants_share_one_copy_of_a_step(whole):
    why = broken("get_call_template in compiled._step", "a step is compiled again for each constant")
    assert scaled.signatures == [(numba.float64, numba.int64)], why


def test_a_step_counts_no_references():
    why = broken("_nrt=False in compiled._step", "steps count references")
    counting, ours = numba.njit(lambda values: values), step(lambda values: values)
    numba.njit("f8(f8[:])", pipeline_class=linking.whole())(lambda values: ours(counting(values))[0])  # never run
    assert "NRT_incref" in library(counting).get_llvm_str(), "numba now counts references in some other way."
    assert "NRT_incref" not in library(ours).get_llvm_str(), why


def test_a_step_has_no_wrappers(whole):
    why = broken("no_cpython_wrapper or no_cfunc_wrapper in compiled._step", "compiling takes longer")
    assert len(re.findall("^define ", library(scaled).get_llvm_str(), re.MULTILINE)) == 1, why


def test_a_kernel_is_kept_by_our_cache():
    why = broken("Dispatcher._cache or cache._Locator", "a change in a step leaves stale code in use")
    assert kernel(program).stats.cache_path == cache._Locator(program).get_cache_path(), why


def test_a_second_start_loads_a_kernel_without_the_compiler(tmp_path):
    (script := tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"STREAMGUARD_CACHE_DIR": str(tmp_path / "kept")}
    first, second = (json.loads(subprocess.check_output([sys.executable, script], env=environment)) for _ in range(2))
    assert (first["loaded"], second["loaded"], second["total"]) == (0, 1, 3), broken("Cache", "every start compiles")
    assert first["has_compiler"], "numba has moved the module by which this test knows its compiler."
    assert not second["has_compiler"], broken("Cache.load_overload", "every start imports the whole compiler")
