import json

import numpy as np
import polars as pl
import pytest
from made_up import calm, faulty, readings, shocked, write_csv

from streamguard.cli import main

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def evaluate(tmp_path, table, *options):
    assert main(["evaluate", write_csv(tmp_path / "in.csv", table), "-o", str(tmp_path / "out"), *options]) == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["report.html", "report.json"]
    return json.loads((tmp_path / "out/report.json").read_text(), parse_constant=pytest.fail)


def test_a_fleet_is_ranked_with_detail_for_the_top_and_a_row_for_the_rest(tmp_path, capfd):
    table = readings({"calm": calm(), "faulty": faulty(), "shocked": shocked()})

    report = evaluate(tmp_path, table, "--report-detail", "1")

    by_name = {series["name"]: series for series in report["series"]}
    assert [(series["rank"], "sensitivity" in series) for series in report["series"]] == [
        (1, True),
        (2, False),
        (3, False),
    ]
    assert report["series"][2]["name"] == "calm"
    assert {name: series["effect"] for name, series in by_name.items()} == {
        "calm": "none",
        "faulty": "helps",
        "shocked": "none",
    }
    assert "helps 1 series and makes no clear difference to 2" in capfd.readouterr().out
    assert by_name["faulty"]["before"]["mean"] == pytest.approx(faulty().mean())


def test_the_figures_after_treatment_are_those_of_a_replay(tmp_path):
    options = ["--treat", "linear"]
    series = evaluate(tmp_path, readings({"a": faulty()}), *options)["series"][0]
    assert main(["replay", str(tmp_path / "in.csv"), "-o", str(tmp_path / "rows.parquet"), *options]) == 0
    rows = pl.read_parquet(tmp_path / "rows.parquet")
    assert (series["treatment"], series["outliers"], series["changed"]) == (
        "linear",
        rows["outlier"].sum(),
        rows["treated"].sum(),
    )
    assert series["after"]["std"] == pytest.approx(rows["clean"].std())


def test_hindsight_set_for_replay_does_not_switch_intervention_off(tmp_path, monkeypatch):
    table, options = readings({"a": shocked()}), ["--treat", "impute", "--intervene"]
    changed = evaluate(tmp_path, table, *options)["series"][0]["changed"]
    monkeypatch.setenv("STREAMGUARD_HINDSIGHT", "true")
    assert evaluate(tmp_path, table, *options)["series"][0]["changed"] == changed


def test_short_constant_and_empty_series_get_a_sentence(tmp_path):
    table = readings({"short": [1, 2, 3], "one": [4], "constant": np.full(200, 21.5), "empty": np.full(200, np.nan)})
    notes = {series["name"]: series["note"] for series in evaluate(tmp_path, table)["series"]}
    assert "it has 3" in notes["short"]
    assert "it has 1" in notes["one"]
    assert "constant at 21.5" in notes["constant"]
    assert "Every reading is missing" in notes["empty"]
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert all(note in page for note in notes.values())


AT = np.arange(240)
AWKWARD = {
    "barely long enough": calm(count=60),
    "constant but once": np.where(AT == 150, 35, 21.5),
    "constant after the first": np.where(AT == 0, 35, 21.5),
    "a straight line": AT * 1.0,
    "exactly periodic": AT % 8 * 1.0,
    "on and off": (AT % 50 < 5) * 1.0,
    "huge values": np.where(AT % 70 == 69, [1e200, -1e50] * 120, calm(count=240)),
    "tiny values": 1e-200 * calm(count=240),
    "mostly missing": np.where(AT % 3 == 0, calm(count=240), np.nan),
    "dead at both ends": np.where(abs(AT - 120) < 40, calm(count=240), np.nan),
}


def test_awkward_series_are_reported_in_full_without_a_warning(tmp_path):
    report = evaluate(tmp_path, readings(AWKWARD), "--report-detail", "20")
    assert {series["name"] for series in report["series"] if "sensitivity" not in series} <= {"tiny values"}


def test_readings_without_times_or_out_of_order_are_reported(tmp_path):
    untimed = evaluate(tmp_path, readings({"a": faulty(count=400)}, None).select("value"))["series"][0]
    assert (untimed["points"], untimed["start"], untimed["season"]) == (400, None, 24)
    table = readings({"a": faulty(count=400)})
    repeated = evaluate(tmp_path, pl.concat([table[:300], table[299], table[250], table[300:]]))["series"][0]
    assert (repeated["points"], repeated["late_or_duplicate"]) == (400, 2)


def test_a_label_column_and_a_file_of_windows_give_the_same_scores(tmp_path):
    values = calm(count=700)
    values[[400, 600]] += 60
    table = readings({"a": values}).with_columns(known=pl.int_range(700).is_in([400, 500, 600]).cast(pl.Int8))
    windows = write_csv(tmp_path / "windows.csv", table.filter(known=1).select(start="timestamp", end="timestamp"))

    by_column = evaluate(tmp_path, table, "--label-column", "known", "--treat", "bfill")
    by_windows = evaluate(tmp_path, table.drop("known"), "--label-windows", windows)

    assert by_column["labels"] == by_windows["labels"]
    assert list(by_column["labels"]) == ["auto (in use)", "zscore", "mad", "iqr", "seasonal-naive"]
    assert all(scores["found"] >= 2 for scores in by_column["labels"].values())
    assert by_column["labels"]["auto (in use)"]["recall"] == 2 / 3
    assert by_column["series"][0]["labels"]["hindsight: MAD"]["found"] == 2


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["absent.csv", "-o", "out"], 1, "absent.csv"),
        (["empty.csv", "-o", "out"], 1, "no readings"),
        (["in.csv", "-o", "in.csv"], 1, "not a folder"),
        (["in.csv", "-o", "out", "--label-windows", "absent.json"], 1, "absent.json"),
        (["report.json", "-o", "."], 2, "both an input and an output"),
        (["in.csv"], 2, "-o"),
    ],
)
def test_a_wrong_call_gets_one_sentence_and_no_report(tmp_path, monkeypatch, capfd, words, status, cause):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "in.csv", readings({"a": [1, 2, 3]}))
    (tmp_path / "empty.csv").write_text("timestamp,value\n")
    (tmp_path / "report.json").write_text("[]")
    assert main(["evaluate", *words]) == status
    assert cause in capfd.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists()
