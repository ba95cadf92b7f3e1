import numpy as np
import polars as pl
import pytest

from streamguard.core.records import TREATED_ROWS
from streamguard.core.settings.loading import load_settings
from streamguard.formats import qartod
from streamguard.formats.annotated_table import AnnotatedTable
from streamguard.formats.files import read_files
from streamguard.pipeline.engine import Engine


@pytest.mark.parametrize(
    ("row", "flag"),
    [
        ({}, 1),
        ({"kind": "level_shift"}, 1),
        ({"treated": True}, 1),  # capped to a quantile
        *(({"status": status, "score": None}, 2) for status in ("warmup", "late", "duplicate", "maintenance")),
        ({"outlier": True, "kind": "additive"}, 3),
        ({"outlier": True, "kind": "limit", "status": "warmup"}, 3),
        ({"outlier": True, "kind": "innovational", "treated": True}, 3),
        ({"outlier": True, "kind": "additive", "treated": True}, 4),
        ({"outlier": True, "kind": "out_of_range", "status": "late"}, 4),
        ({"kind": "stuck"}, 4),
        ({"value": None, "status": "missing", "score": None, "treated": True}, 9),
    ],
)
def test_the_flag_of_each_row(row, flag):
    plain = {"value": 1.0, "score": 0.5, "outlier": False, "status": "ok", "treated": False}
    assert qartod.flags(pl.DataFrame([plain | row], TREATED_ROWS)).to_list() == [flag]


def flagged(path, **options):
    settings = load_settings(options)
    table, engine = AnnotatedTable(settings.treats, "qartod"), Engine(settings)
    parts = [table.fill(engine.process(batch.readings).rows) for batch in read_files([path], settings, table=table)]
    return pl.concat([*parts, table.fill(engine.finish().rows), table.finish()])


@pytest.mark.parametrize(("treat", "spike"), [({}, 3), ({"treat": "linear"}, 4)])
def test_every_cell_of_a_table_has_a_flag(tmp_path, treat, spike):
    times = [str(1_700_000_000 + 60 * step) for step in range(1000)]
    levels = [f"{value:.3f}" for value in np.random.default_rng(0).normal(20, 0.5, 1000)]
    levels[0], levels[500], levels[550], levels[600], levels[650], times[700] = "", "90", "-999", "", "oops", "never"
    levels[800:900] = ["20.123"] * 100
    pl.DataFrame({"time": times, "level": levels}).write_csv(path := tmp_path / "river.csv")
    table = flagged(path, error_code=[-999], **treat)
    assert table.columns == ["time", "level", "level_flag", "level_kind", *["level_clean"] * bool(treat)]
    assert table["level_flag"][[0, 1, 500, 550, 600, 650, 700, 899]].to_list() == [9, 2, spike, 4, 9, 9, 2, 4]
    assert table["level_kind"][[1, 500, 550, 899]].to_list() == [None, "additive", "out_of_range", "stuck"]
    assert (table["level_flag"][200:500] == 1).mean() > 0.98
    assert not table["level_flag"].has_nulls()
    assert (table["level_flag"][900:] != 4).all()
