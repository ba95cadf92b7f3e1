"""Where compiled code is kept. Each start is a process with one small kernel."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import os, pwd, sys
import numpy as np
if "HOME" not in os.environ:
    pwd.getpwuid = {}.__getitem__  # as in a container that runs under a number with no account
from streamguard.core.compiled import kernel, step

@step
def item(values, place):
    return values[place]

@kernel
def pick(values, place):
    return item(values, place)

print(pick(np.arange(8)[:4], int(sys.argv[1])))
"""


@pytest.fixture
def start(tmp_path):
    for name in ("code", "tmp"):
        (tmp_path / name).mkdir()
    (tmp_path / "code/program.py").write_text(PROGRAM)
    unset = "HOME", "XDG_CACHE_HOME", "STREAMGUARD_CACHE_DIR", "NUMBA_BOUNDSCHECK"
    common = {name: value for name, value in os.environ.items() if name not in unset} | {"TMPDIR": tmp_path / "tmp"}

    def started(place=3, **variables):
        words = sys.executable, tmp_path / "code/program.py", str(place)
        done = subprocess.run(words, env=common | variables, capture_output=True, text=True, check=False)
        assert done.stdout == "3\n" or place != 3, done.stderr
        return done.stderr

    return started


def test_a_named_folder_needs_no_home_and_keeps_processors_apart(start, tmp_path):
    kept = tmp_path / "kept"
    assert "Compiling" in start(STREAMGUARD_CACHE_DIR=kept)
    assert "Compiling" in start(STREAMGUARD_CACHE_DIR=kept, NUMBA_CPU_NAME="generic")
    assert start(STREAMGUARD_CACHE_DIR=kept) == ""
    assert [len(list(folder.glob("*.nbc"))) for folder in kept.iterdir()] == [1, 1]


def test_without_a_home_to_write_in_it_says_what_to_set_and_compiles_once(start, tmp_path):
    assert "Set STREAMGUARD_CACHE_DIR" in start(HOME=os.devnull)
    assert start() == ""
    assert len(list((tmp_path / "tmp").iterdir())) == 1


def test_a_temporary_folder_that_others_can_write_is_not_used(start, tmp_path):
    (planted := tmp_path / f"tmp/streamguard-{os.getuid()}").mkdir()
    planted.chmod(0o777)
    start()
    assert list((tmp_path / "tmp").rglob("*")) == [planted]


def test_a_build_that_checks_bounds_checks_them_in_steps(start):
    assert "IndexError" in start(5, NUMBA_BOUNDSCHECK="1")
