"""What a report tells its reader to do, and what it says of its input."""

import html
import json
import re
import shlex

import numpy as np
import polars as pl
import pytest
from made_up import HOUR, START, calm, faulty, histories, history, readings, write_csv

import streamguard
from streamguard.cli import main
from streamguard.cli.arguments import parse
from streamguard.core.events import GAP_TRACK
from streamguard.core.settings.loading import load_settings
from streamguard.core.settings.options import as_options
from streamguard.core.vocabulary import KINDS
from streamguard.monitoring.evaluation import advice, assessment, plots, report, variants
from streamguard.monitoring.evaluation.history import Histories
from streamguard.monitoring.evaluation.origin import Origin
from streamguard.monitoring.evaluation.page import _templates
from streamguard.monitoring.pages import glossary
from streamguard.pipeline.engine import Engine


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options, more=""):
        write_csv(tmp_path / "my data.csv", table)
        with (tmp_path / "my data.csv").open("a") as file:
            file.write(more)
        assert main(["evaluate", "my data.csv", "-o", "out", "--report-detail", "1", *options]) == 0
        page = html.unescape((tmp_path / "out/report.html").read_text("utf-8").partition("<script")[0])
        return json.loads((tmp_path / "out/report.json").read_text()), page

    return run


def test_a_sensor_that_stopped_for_good_needs_attention_at_its_local_time(evaluate):
    table = readings({"alive": calm(count=400), "stopped": calm(1, 300), "nearly": calm(2, 398)})
    figures, page = evaluate(table, "--timezone", "America/New_York")
    assert [(series["name"], series["silent_since"]) for series in figures["series"] if series["silent_since"]] == [
        ("stopped", "2024-03-16T11:00:00Z")
    ]
    assert "Start with stopped: no readings since 2024-03-16 07:00" in page
    assert "2024-03-03 19:00 to 2024-03-20 11:00. All times are America/New_York time." in page


def test_one_wild_time_does_not_make_every_other_series_look_stopped():
    table = readings({"a": calm(count=100), "b": calm(1, 100)})
    wild = table.tail(1).with_columns(pl.col("timestamp").dt.offset_by("1y"))
    assert histories(pl.concat([table, wild]))["a"].silent_since is None


def test_a_silence_is_told_as_it_stands_and_not_as_it_was_when_noticed():
    table = readings({"alive": calm(count=400), "stopped": calm(1, 300)})
    engine = Engine(settings := load_settings())
    rows = engine.process(table).rows
    stopped = Histories(rows, engine.overdue(["stopped"], np.array([8.0 * HOUR])), settings)["stopped"]
    [gap] = [event for event in stopped.events if event.track == GAP_TRACK]
    assert (gap.end_time, gap.points) == ((START + 398 * HOUR) * 10**9, 99)
    assert [event["reason"] for event in plots.whole(stopped, 1000)["events"]] == ["no readings since 2024-03-16 11:00"]


def test_error_codes_are_never_left_alone_and_the_command_removes_them(evaluate):
    values = calm(count=900)
    values[300:600] = -999
    table = readings({"a [C]": values, "b": calm(1, 900), "failed": np.full(900, -999)})
    figures, page = evaluate(table, "--error-code=-999")
    failed, third = figures["series"][0], next(each for each in figures["series"] if each["name"] == "a [C]")
    assert (failed["name"], failed["concerns"][0]) == ("failed", "the sensor has failed")
    assert "every reading is an error code" in failed["note"]
    assert (third["name"], third["treatment"]) == ("a [C]", third["recommendation"]["choice"])
    assert third["after"]["min"] > 80

    command = third["recommendation"]["command"]
    assert f"<code>{command}</code>" in page
    assert main(shlex.split(command)[1:]) == 0
    cleaned = pl.read_csv("cleaned.csv")
    assert cleaned["series"].unique().to_list() == ["a [C]"]
    assert (cleaned["clean"].min(), cleaned["clean"].mean()) == pytest.approx(
        [third["after"][k] for k in ("min", "mean")]
    )


def test_the_figures_are_those_of_the_recommended_treatment():
    past = history(calm() - np.abs(faulty() - calm()), treat="cap", cap_side="upper")  # its faults are all dips
    row = assessment.overview(past)
    row |= assessment.detail(past, row, 1000)[0]
    [chosen] = [variant for variant in row["sensitivity"] if variant["name"] == row["recommendation"]["choice"]]
    assert row["treatment"] == chosen["name"] != row["in_use"]["name"]
    assert (row["after"], row["changed"], row["model"]["after"]) == (
        chosen["after"],
        chosen["changed"],
        chosen["model"],
    )


def test_settings_spelled_as_options_give_the_same_settings_and_no_secret():
    given = {"error_code": [-999, 6999.5], "season": "36h", "alerts": False, "separator": "tab", "treat": "cap"}
    given |= {"cap_quantiles": "0.01,0.9", "treat_kinds": "stuck,missing", "value_field": ["a b", "-c"]}
    words = as_options(load_settings(given | {"kafka": {"sasl.password": "x"}}), {"replay", "evaluate"})
    assert parse(["replay", "in.csv", *words], {})[1] == load_settings(given)


def test_a_verdict_reads_one_way():
    outcome = {"name": "impute", "options": "--treat impute", "warnings": [], "error_change": -0.65, "folds_better": 1}
    reason = advice.recommend([outcome | {"effect": "helps", "rmse_change": -0.1}], history(calm(count=99)))["reason"]
    assert reason.endswith("falls by 65%.")
    cell = _templates().get_template("parts.html").module.effect(outcome | {"effect": "harms", "rmse_change": 0.9})
    assert re.findall(r"harms<|RMSE|\S\d+\.\d%", cell) == ["harms<", "RMSE", "+90.0%"]


def test_the_page_tells_of_rejected_rows_and_of_windows_that_were_merged_or_dropped(evaluate, tmp_path):
    spans = [(100, 110), (111, 120), (200, 210), (205, 206), (900, 950), (250, 260)]
    lines = [f"{START + first * HOUR},{START + last * HOUR}" for first, last in spans]
    (tmp_path / "windows.csv").write_text("\n".join(["start,end", *lines]))
    figures, page = evaluate(readings({"a": calm(count=300)}), "--label-windows", "windows.csv", more="soon,a,1\n")
    assert next(iter(figures["labels"].values()))["incidents"] == 3
    assert "left out of the report (1 in all). The first is my data.csv, line 302" in page
    assert "outside the data: 1 of the 6 label windows (number 5)." in page
    assert "that it touches: 2 of the 6 label windows (number 2, 4)." in page
    assert "NAB is the score of the Numenta Anomaly Benchmark" in page
    assert set(KINDS[1:]) <= set(glossary.KINDS)


def test_a_fleet_shares_the_points_of_the_page_and_each_event_keeps_its_readings(monkeypatch):
    monkeypatch.setattr(report, "_PLOT_POINTS", 2000)
    fleet = {f"s{n}": calm(n, 3000) for n in range(6)}
    for values in fleet.values():
        values[500::400] = 0
    figures, pictures = report.build(histories(readings(fleet), error_code=0, report_detail=1), Origin())
    lines = [next(each for each in plot["series"]["data"] if each["name"] == "reading") for plot in pictures]
    assert sum(len(line["x"]) for line in lines) < 2600
    for series, plot, line in zip(figures["series"], pictures, lines, strict=True):
        assert len(plot["series"]["events"]) == len(series["all_events"])
        kept = set((line["x"] // 1000 - START) // HOUR)
        assert all({at - 1, at, at + 1} <= kept for at in range(500, 3000, 400))


def test_a_report_heeds_the_logbook_as_the_command_that_it_gives_does(evaluate, tmp_path):
    values = faulty()
    spikes = np.flatnonzero(values != calm())
    spans = [("normal", spikes[3], spikes[9]), ("faulty", 1190, 1193), ("retired", 300, None)]
    lines = [
        f"{a},{'b' if a == 'retired' else 'a'},{START + b * HOUR},{START + c * HOUR if c else ''}" for a, b, c in spans
    ]
    (tmp_path / "logbook.csv").write_text("\n".join(["action,series,start,end", *lines]))
    figures, _ = evaluate(readings({"a": values, "b": calm(1, 300)}), "--logbook", "logbook.csv")
    a, b = sorted(figures["series"], key=lambda series: series["name"])
    assert b["silent_since"] is None
    assert main(shlex.split(a["recommendation"]["command"])[1:]) == 0
    cleaned = pl.read_csv("cleaned.csv")
    assert not cleaned["treated"][spikes[3:10]].any()
    assert (a["changed"], a["after"]["std"]) == (cleaned["treated"].sum(), pytest.approx(cleaned["clean"].std()))


@pytest.mark.parametrize("options", [{}, {"treat": "ffill"}])
def test_a_treatment_is_tried_as_a_monitor_would_apply_it(options):
    values = 100 + 40 * np.sin(np.arange(1500) * np.pi / 12) + np.random.default_rng(0).normal(size=1500)
    values[606::96] -= np.linspace(25, 70, 10)
    tried = {each.name: each.values for each in variants.alternatives(history(values, **options))}
    rows = streamguard.detect(readings({"a": values}), treat="linear")
    assert rows["treated"].any()
    assert tried["linear"] == pytest.approx(rows["clean"].to_numpy())
