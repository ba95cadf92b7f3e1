"""The kernels as plain Python are the oracle for how they are linked and optimised."""

import os
import subprocess
import sys

import polars as pl
from polars.testing import assert_frame_equal

from tests.streams_for_engines import troubled


def test_the_command_gives_the_same_rows_without_the_compiler(tmp_path):
    troubled(0, 900).write_csv(tmp_path / "in.csv")
    for uncompiled in "01":
        call = [sys.executable, "-m", "streamguard", "replay", "in.csv", "-o", f"{uncompiled}.csv"]
        subprocess.run(call, cwd=tmp_path, env=os.environ | {"NUMBA_DISABLE_JIT": uncompiled}, check=True)
    compiled, plain = (pl.read_csv(tmp_path / f"{name}.csv", infer_schema_length=None) for name in "01")
    assert compiled["kind"].n_unique() > 3
    assert_frame_equal(compiled, plain, rel_tol=1e-3, abs_tol=2e-3)  # numpy keeps some sums in single precision
