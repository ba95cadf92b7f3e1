"""Logbooks as people save them."""

import json
import re
import shlex
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest

from streamguard.cli import main
from streamguard.core.errors import SettingsError
from streamguard.core.settings import matches
from streamguard.core.settings.loading import load_settings
from streamguard.pipeline.logbook import pattern_of, with_entries
from tests.monitoring.stack import ROOT

NOON, ONE = (int(datetime(2025, 3, 21, hour, tzinfo=UTC).timestamp()) * 10**9 for hour in (12, 13))
RECORDS = [
    {"action": "maintenance", "series": "pump*", "start": "2025-03-21T12:00:00Z", "end": "2025-03-21T13:00:00Z"},
    {"action": "replaced", "series": "tank", "start": NOON // 10**9, "end": None, "note": "new, größer"},
]
RIGHT = [("maintenance", "pump*", NOON, ONE, ""), ("replaced", "tank", NOON, None, "new, größer")]


def read(logbook, **settings):
    entries = with_entries(load_settings({"logbook": logbook, **settings})).entries
    return [(entry.action, entry.series, entry.start, entry.end, entry.note) for entry in entries]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (json.dumps(RECORDS), {}),
        ("\n".join(map(json.dumps, RECORDS)) + "\n\n", {}),
        (
            "action,series,start,end,note\nmaintenance,pump*,2025-03-21 12:00,2025-03-21 13:00,\n"
            'replaced,tank,2025-03-21 12:00,,"new, größer"',
            {},
        ),
        (
            "\ufeffsep=;\r\nNote;Action ;Series;Start;End\r\n;Maintenance; pump*;21.03.2025 13:00;21.03.2025 14:00\r\n"
            ";;;;\r\nnew, größer;REPLACED;tank;21.03.2025 13:00\r\n",
            {"timezone": "Europe/Berlin"},
        ),
    ],
)
def test_each_form_gives_the_same_entries(tmp_path, text, settings):
    (tmp_path / "book").write_text(text, newline="")
    assert read(tmp_path / "book", **settings) == RIGHT


@pytest.mark.parametrize("library", [list, pd.DataFrame, pl.DataFrame])
def test_python_takes_records_and_tables(library):
    noon, one = (datetime.fromtimestamp(time // 10**9, UTC) for time in (NOON, ONE))
    records = [RECORDS[0] | {"start": noon, "end": one, "note": None}, RECORDS[1] | {"start": noon}]
    assert read(library(records)) == RIGHT


def test_an_end_that_is_a_date_takes_in_that_day():
    [(*_, start, end, _)] = read([{"action": "faulty", "series": "a", "start": "2025-03-21", "end": "2025-03-21"}])
    assert (start, end) == (NOON - 12 * 3600 * 10**9, NOON + 12 * 3600 * 10**9 - 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"action": "maintainance"}, "entry 2 has the action 'maintainance'; did you mean 'maintenance'"),
        ({"action": None}, "entry 2 has no action"),
        ({"series": " "}, "entry 2 has no series"),
        ({"start": None}, "entry 2 has no start"),
        ({"end": ""}, "maintenance needs one"),
        ({"end": "soon"}, "the end 'soon', which is not a time"),
        ({"end": "2025-03-20"}, "ends before it starts"),
        ({"note": "x" * 4001}, "more than 4,000 characters"),
        ({"series": ["a"]}, "neither text nor a number"),
        ({"after": {"a": 7}}, "`after` that no monitor wrote"),
        ({"first": "x"}, "position"),
        ({"last": 10**30}, "position"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_cause(change, cause):
    with pytest.raises(SettingsError, match=cause):
        read([RECORDS[0], RECORDS[0] | change])


def test_a_spreadsheets_date_at_midnight_is_read_like_its_others():
    [(*_, start, end, _)] = read([{"action": "faulty", "series": "a", "start": "45737", "end": "45737.5416666667"}])
    assert (start, end) == (NOON - 12 * 3600 * 10**9, ONE)


def test_a_workbook_is_refused_with_the_remedy(tmp_path):
    pl.DataFrame(RECORDS[:1]).write_excel(tmp_path / "book.xlsx")
    with pytest.raises(SettingsError, match="not utf-8 text; save it as CSV"):
        read(tmp_path / "book.xlsx")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SettingsError, match=r"none\.csv: No such file"):
        read(tmp_path / "none.csv")


@pytest.mark.parametrize(("name", "other"), [("a*", "ab"), ("t [C]", "t C"), ("why?", "whys"), (" a ", "a")])
def test_the_pattern_of_a_name_matches_no_other(name, other):
    [(_, pattern, *_)] = read([RECORDS[1] | {"series": pattern_of(name)}])
    assert matches(name, pattern)
    assert not matches(other, pattern)


def test_the_examples_of_the_manual_work(tmp_path, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/logbook.md").read_text(), re.DOTALL))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logbook.csv").write_text(blocks["csv"])
    for line in blocks["sh"].splitlines():
        assert main(shlex.split(line)[1:]) == 0
    rows = pl.read_csv("rows.csv", infer_schema=False).filter(pl.col("timestamp") == "2025-03-06T09:30:00Z")
    assert ["temperature" in name for name in rows["series"]] == (rows["status"] == "warmup").to_list()
    exec(blocks["python"], {})
