"""docs/input.md says what the command does."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "input.md").read_text()
MESSAGES = re.findall(r"^\| [^|]+ \| `([^`]+)` \| `([^`]+)` \|$", PAGE, re.MULTILINE)


def test_the_table_of_messages(from_both, from_messages):
    assert len(MESSAGES) == 16
    for message, series in MESSAGES:
        for read in (from_both, from_messages):
            assert [reading[1:] for reading in read(message).readings] == [(series, 21.5)]


def test_the_examples(tmp_path):
    content, said = None, ""
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL):
        if kind == "text":
            content = block
        elif kind == "log":
            assert block in said
        else:
            if content:
                (tmp_path / re.search(r"\w+\.(csv|jsonl)", block)[0]).write_text(content)
            command, content = f"{shlex.quote(sys.executable)} -m {block}", None
            said = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert (tmp_path / "checked.csv").read_text().splitlines()[:2] == [
        "Date;Time;Flow;Flow_flag;Flow_clean;Pump",
        "31.01.2024;13:05;1.204,5;false;1204,5;on",
    ]
    assert (tmp_path / "flagged.csv").read_text().splitlines() == [
        "Date;Time;Flow;Flow_flag;Flow_kind;Pump",
        "31.01.2024;13:05;1.204,5;4;out_of_range;on",
        "31.01.2024;13:10;1.198,0;2;;on",
    ]
