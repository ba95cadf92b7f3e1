import json
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from streamguard import treatment
from streamguard.cli import main
from streamguard.core.errors import SettingsError
from streamguard.core.events import EVENT
from streamguard.core.records import ROW, TIME
from streamguard.core.series import SeriesTable
from streamguard.core.settings.loading import load_settings
from streamguard.core.vocabulary import ADDITIVE, INNOVATIONAL
from streamguard.pipeline.engine import Engine


def readings(**series):
    length = len(next(iter(series.values())))
    times = pl.Series((1_700_000_000 + 60 * np.arange(length).repeat(len(series))) * 10**9).cast(TIME)
    values = pl.Series(np.column_stack(list(series.values())).ravel(), nan_to_null=True)
    return pl.DataFrame({"timestamp": times, "series": list(series) * length, "value": values})


def calm(seed, length=600):
    return 20 + np.random.default_rng(seed).normal(size=length)


def run(table, **settings):
    engine = Engine(load_settings(settings))
    return pl.concat([engine.process(table).rows, engine.finish().rows])


def faulty(seed):
    values = calm(seed)
    values[[300, 340 + seed, 341 + seed]] += 60
    values[400:403] = values[450:460] = np.nan
    values[500:] += 60 * 0.85 ** np.arange(100)
    return values


@pytest.mark.parametrize(
    "settings",
    [{"treat": name} for name in ("impute", "trim", "ffill", "bfill", "mean", "linear")]
    + [{"treat": "cap", "cap_quantiles": "0.05,0.95"}, {"treat": "linear", "intervene": True, "group": "*"}],
    ids=str,
)
def test_batches_and_restarts_change_no_row(settings):
    table = readings(a=faulty(1), b=faulty(2), c=faulty(3))
    whole, parts, engine = run(table, **settings), [], Engine(load_settings(settings))
    for start, stop in pairwise([0, 1, 2, 500, *range(898, 906), 1025, 1030, 1204, 1360, 1530, len(table)]):
        parts.append(engine.process(table[start:stop]).rows)
        learned, engine = engine.export("cba"), Engine(engine.settings)
        engine.restore(learned)
    assert_frame_equal(pl.concat([*parts, engine.finish().rows]), whole, check_exact=True)
    assert whole.filter(series="b")["timestamp"].is_sorted()
    assert whole["treated"].sum() > 20
    assert whole.filter(~pl.col("treated")).select(pl.col("clean").eq_missing(pl.col("value")).all()).item()


def test_replacements_stop_after_a_level_shift():
    rows = run(readings(a=np.r_[calm(0), calm(1) + 240]), treat="impute")
    assert rows["treated"][600]
    assert not rows["treated"][640:].any()


def test_a_dead_sensor_gets_a_few_replacements_and_then_null():
    rows = run(readings(a=np.r_[calm(0), [np.nan] * 100]), treat="impute")[600:]
    assert rows["clean"][:5].is_between(17, 23).all()
    assert rows["clean"].is_null().to_list() == (~rows["treated"]).to_list() == [False] * 5 + [True] * 95


def test_a_clean_stream_loses_only_trimmed_rows():
    settings = {"treat": "impute", "series": [{"match": "a", "treat": "trim"}]}
    values = np.r_[calm(0), 500, 20, [np.nan] * 8]
    kept = treatment.without_trimmed(run(readings(a=values, b=values), **settings), load_settings(settings))
    assert kept.filter(series="a")["clean"][600:].to_list() == [20]
    assert kept.filter(series="b")["clean"][600:].is_null().to_list() == [False] * 7 + [True] * 3


@pytest.mark.parametrize(("log", "threshold"), [(False, 1.5), (True, 1)])
def test_under_iqr_the_probable_outliers_are_those_beyond_the_outer_fences(log, threshold):
    values = np.exp(np.random.default_rng(0).standard_t(3, 2000) / 4)
    rows = run(readings(a=values), method="iqr", log=log, threshold=threshold, treat="trim", probable_only=True)
    judged = pd.Series(np.log(values) if log else values)
    low, high = (judged.rolling(60).quantile(share).shift() for share in (0.25, 0.75))
    beyond = np.maximum(judged - high, low - judged) > 2 * threshold * (high - low)
    wanted = (beyond & rows["kind"].eq_missing("additive").to_numpy())[60:]
    assert 10 < wanted.sum() < rows["outlier"].sum() / 2
    assert rows["treated"][60:].to_list() == wanted.tolist()


def test_intervention_leaves_only_the_noise_of_a_shock():
    values = calm(0, 800) + np.r_[np.zeros(600), 40 * 0.85 ** np.arange(200)]
    rows = run(readings(a=values), treat="impute", intervene=True)
    assert abs(rows["clean"] - 20).max() < 6
    assert abs(run(readings(a=values), treat="impute")["clean"] - 20).max() > 6


def test_live_intervention_uses_the_fit_known_at_each_row():
    series = SeriesTable(1)
    stages = treatment.stages(load_settings({"treat": "impute", "intervene": True}), series)
    rows, events = np.zeros(4, ROW), np.zeros(2, EVENT)
    rows["slot"], rows["position"], rows["score"] = series.slot("a"), range(4), 2
    rows["value"] = rows["clean"] = [41, 22, 13, 9]
    rows["kind"], events["kind"] = [ADDITIVE, *[INNOVATIONAL] * 3], INNOVATIONAL
    events["row"], events["magnitude"], events["rate"] = [1, 3], [40, 48], 0.5
    for stage in stages:
        rows, events = stage.push(rows, events)
    assert rows["clean"].tolist() == [0, 2, 3, 3]


def test_replay_with_hindsight_spares_the_start_of_a_level_shift(tmp_path):
    values = np.r_[calm(0), calm(1) + 240]
    values[400] = 90
    readings(a=values).write_csv(tmp_path / "in.csv")
    assert main(["replay", str(tmp_path / "in.csv"), "--treat=impute", "--hindsight", f"-o{tmp_path}/out.jsonl"]) == 0
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [at for at, row in enumerate(rows) if row["treated"]] == [400]
    assert rows[600]["kind"] == "level_shift"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"treat": "regress"}, "--group"),
        ({"hindsight": True}, "--treat"),
        ({"treat": "impute", "cap_quantiles": "0.1,0.9"}, "--treat cap"),
        ({"treat": "cap", "cap_quantiles": "5,95"}, "from 0 to 1"),
        ({"treat": "cap", "treat_kinds": "additive,level_shift"}, "expected some of"),
        ({"treat": "mean", "treat_window": 10**6}, "at most 10,000"),
        ({"treat": "linear", "max_wait": 10**6}, "at most 1,000"),
    ],
)
def test_a_wrong_setting_names_the_cause(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        load_settings(settings)
