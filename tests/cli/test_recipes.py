import re
import shlex
from pathlib import Path

import pytest

RECIPES = Path(__file__).parents[2] / "docs" / "recipes"


@pytest.mark.parametrize("recipe", ["quality-control.md", "notebook.md", "../concepts.md"])
def test_a_recipe_works_from_top_to_bottom(cli, recipe):
    blocks = re.findall(r"```(\w+)(?: file=(\S+))?\n(.*?)```", (RECIPES / recipe).read_text(), re.DOTALL)
    assert any("assert" in text for _, _, text in blocks)
    names = {}
    for language, file, text in blocks:
        if file:
            Path(file).write_text(text)
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            done = cli(*shlex.split(text)[1:])
            assert (done.status, "reject" in done.err) == (0, False), done.err
