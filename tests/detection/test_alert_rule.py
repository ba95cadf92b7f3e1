"""The shipped rule on generated series of seeds that it was not fitted on, and the command that fits it."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from streamguard.core.vocabulary import CRITICAL
from streamguard.detection.alerting import rule
from tests.detection.sensors import MONDAY, daily, noise
from tools.fit import habits, measures, recipe
from tools.fit.corpus import Series
from tools.fit.examples import judged

SHIPPED = json.loads(rule.PATH.read_text())


def rows_without(corpus, *heads):
    fitted = rule.assemble({head: network for head, network in SHIPPED["networks"].items() if head not in heads})
    return [judged(series, fitted) for series in corpus]


@pytest.fixture(scope="module")
def faulty():
    return recipe.generated(np.random.default_rng(20_001), 200)


def test_it_finds_most_faults_and_needs_the_network_for_habits(faulty):
    assert measures.caught(faulty, rows_without(faulty)) > 0.73
    assert measures.caught(faulty, rows_without(faulty, "habit")) < 0.65


def test_it_is_quiet_on_healthy_series_at_every_cadence():
    random = np.random.default_rng(20_002)
    corpus = [series for series in (habits.healthy(random) for _ in range(300)) if series.cadence >= 60]
    rows = rows_without(corpus)
    assert measures.weekly(corpus, rows) < 0.1 and measures.weekly(corpus, rows, CRITICAL) < 0.04

    def alerts(stride):
        """Of the series that come by the minute, when only every so manyth reading is sent."""
        thinned = [Series(s.name, *(part[::stride] for part in s[1:])) for s in corpus if s.cadence == 60]
        return sum(np.count_nonzero(rows["alert"][7 * 1440 // stride :]) for rows in rows_without(thinned))

    counts = [alerts(stride) for stride in (1, 5, 15)]
    assert max(counts) < 2 * min(counts)


def test_dips_that_keep_coming_need_the_network_for_shocks():
    random = np.random.default_rng(0)
    values = daily(40_000, every=60) * 10 + 8 * noise(40_000, 1)
    starts = 3000 + random.integers(1000, 2500, 18).cumsum()
    for start in starts:
        values[start : start + 4] *= random.uniform(0.3, 0.6)
    corpus = [Series("", MONDAY + 60 * np.arange(40_000), values, np.zeros(40_000))]
    found = [
        sum(rows["alert"][s : s + 6].any() for s in starts)
        for (rows,) in (rows_without(corpus, *h) for h in ((), ["shock"]))
    ]
    assert found[0] >= 15 and found[1] <= 10


def test_only_the_network_for_novelty_makes_an_alert_critical():
    values = daily(3000)
    values[2500] += 60
    corpus = [Series("", MONDAY + 600 * np.arange(3000), values, np.zeros(3000))]
    assert [rows_without(corpus, *heads)[0]["alert"][2500] for heads in ((), ["novelty"])] == [2, 1]


def test_the_file_says_what_it_was_fitted_on():
    assert all(source["credit"] for source in SHIPPED["fitted_on"] if source["role"] != "generated")
    assert {source["role"] for source in SHIPPED["fitted_on"]} == {*recipe.ROLES, "generated"}


def test_the_command_fits_a_rule_and_leaves_each_corpus_out(tmp_path):
    (tmp_path / "incidents").mkdir()
    spiked = np.arange(4000) % 450 == 449
    columns = {"series": "a", "seconds": MONDAY + 600 * np.arange(4000), "value": daily(4000) + 40 * spiked}
    pl.DataFrame(columns | {"label": spiked * 1}).write_csv(tmp_path / "incidents" / "spikes.csv")
    (tmp_path / "incidents" / "spikes.txt").write_text("Made up.\n")
    command = [sys.executable, "-m", "tools.fit", tmp_path, "--generated=20", f"--output={tmp_path}/rule.json"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    fitted = json.loads((tmp_path / "rule.json").read_text())
    assert fitted["fitted_on"][0] == {"name": "spikes", "role": "incidents", "series": 1, "credit": "Made up."}
    assert "spikes, left out: F1 " in printed and "generated, another seed" in printed
    rows = judged(Series("", columns["seconds"], columns["value"], spiked), rule.assemble(fitted["networks"]))
    assert rows["alert"][spiked].all()
