import re
import shlex
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["../README.md", "commands.md", "output.md", "methods.md", "state.md"])
def test_the_examples_work(cli, page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    assert lines
    for line in lines:
        words, _, stdin = line.partition(" < ")
        done = cli(*shlex.split(words)[1:], stdin=stdin or "/dev/null")
        assert done.status == 0, line
        assert "reject" not in done.err, line
