import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import anomaly, checks, linear_model, preprocessing, time_series

import streamguard
from streamguard.river import Detector
from tests.streams_for_engines import calm, engine, judged, table


def spiked(count=700):
    values = calm(count)
    values[count - 50] += 30
    return values


@pytest.mark.parametrize(
    "method",
    [
        "river:HalfSpaceTrees",
        "river:anomaly.GaussianScorer(window_size=200)",
        "river:StandardAbsoluteDeviation(sub_stat=stats.Quantile(0.5))",
        "river:LocalOutlierFactor(n_neighbors=5)",
        "river:LODA",
        "river:PredictiveAnomalyDetection(HoltWinters(0.2))",
        "river:StandardScaler | OneClassSVM(nu=0.2)",
        "river:QuantileFilter(MinMaxScaler | HalfSpaceTrees(n_trees=5), q=0.99)",
        "river:time_series.HoltWinters(alpha=0.2, beta=0.1, gamma=0.1, seasonality=12)",
        "river:SNARIMAX(p=1, d=1, q=1)",
    ],
)
def test_any_detector_or_forecaster_judges_and_repeats_itself(method):
    readings = table(spiked(450))
    rows, events = judged([readings], method=method)
    assert rows["status"].tail(100).unique().to_list() == ["ok"]
    assert rows["outlier"].mean() < 0.1
    again = judged([readings], method=method)
    assert again[0].equals(rows) and again[1] == events
    assert not any("nan" in event["reason"] for event in events)


@pytest.mark.parametrize(
    "method", ["river:StandardAbsoluteDeviation", "river:GaussianScorer", "river:HoltWinters(0.2)"]
)
def test_a_spike_becomes_an_event_and_is_treated(method):
    rows, events = judged([table(spiked())], method=method, treat="impute")
    assert rows["outlier"][650]
    assert rows["clean"][650] == pytest.approx(50, abs=2)
    assert any(event["magnitude"] > 25 for event in events)


@pytest.mark.parametrize("method", ["river:StandardAbsoluteDeviation", "river:HoltWinters(0.2)"])
@pytest.mark.parametrize(
    ("keywords", "shown"),
    [
        ({"counter": True}, np.cumsum),
        ({"log": True}, lambda values: np.exp(values / 10)),
        ({"circular": 360}, lambda values: (values - 50) % 360),
        ({"season": 5}, lambda values: values + np.resize([0, 500, 100, 900, 300], len(values))),
    ],
    ids=["counter", "log", "circular", "season"],
)
def test_a_model_is_given_what_the_settings_mean(method, keywords, shown):
    rows = judged([table(shown(spiked()))], method=method, **keywords)[0]
    assert rows["score"][650] > 3 * rows["score"][300:650].max()
    miss = (rows["expected"] - rows["value"]).abs().drop_nulls().to_numpy()
    assert np.median(np.minimum(miss, 360 - miss) if "circular" in keywords else miss) < (
        20 if "log" in keywords else 3
    )


@pytest.mark.parametrize(
    ("method", "equal"),
    [
        ("StandardScaler | SNARIMAX(p=1, d=1, q=1)", "SNARIMAX(p=1, d=1, q=1)"),
        ("MinMaxScaler | HoltWinters(0.2)", "HoltWinters(0.2)"),
        ("QuantileFilter(HalfSpaceTrees, q=0.99)", "QuantileFilter(MinMaxScaler | HalfSpaceTrees, q=0.99)"),
        ("ThresholdFilter(HalfSpaceTrees, 2)", "HalfSpaceTrees"),
    ],
)
def test_a_model_works_inside_a_pipeline_or_a_filter(method, equal):
    rows, wanted = (judged([table(spiked(450))], method=f"river:{each}")[0] for each in (method, equal))
    assert rows.equals(wanted) and rows["status"].tail(100).unique().to_list() == ["ok"]


def test_scores_are_the_models_own_over_the_threshold():
    model = preprocessing.StandardScaler() | anomaly.HalfSpaceTrees(n_trees=3, window_size=50, seed=7)
    rows = judged([table(spiked())], method=model, threshold=0.9)[0]
    own = []
    for value in spiked():
        own.append(model.score_one({"value": value}))
        model.learn_one({"value": value})
    np.testing.assert_allclose(rows["score"].to_numpy()[120:], np.array(own[120:]) / 0.9)


def test_a_forecast_is_that_of_a_model_that_learned_the_last_one_to_two_windows():
    values = spiked()
    rows = judged([table(values)], method=time_series.HoltWinters(alpha=0.02), window=100)[0]
    for place, first in [(150, 0), (199, 0), (200, 100), (699, 500)]:
        model = time_series.HoltWinters(alpha=0.02)
        for value in values[first:place]:
            model.learn_one(value)
        assert rows["expected"][place] == pytest.approx(model.forecast(1)[0], rel=1e-12)


@pytest.mark.parametrize(
    ("method", "said"),
    [
        ("river:Nothing", "no model called Nothing"),
        ("river:HoltWinters", "alpha"),
        ("river:HoltWinters(alpha=", "Cannot make"),
        ("river:print('hello')", "no model called print"),
        ("river:datasets.Bikes", "no model called"),
        ("river:HoltWinters(alpha=open('x'))", "no model called open"),
        (linear_model.LinearRegression(), "neither an anomaly detector nor a forecaster"),
    ],
)
def test_what_is_no_such_model_is_refused(method, said):
    with pytest.raises(streamguard.SettingsError, match=said):
        engine(method=method)


def labelled(_model, scale=1):
    """In place of the data set that river's checks would download."""
    random = np.random.default_rng(0)
    values, labels = random.normal(size=(150 * scale, 5)), np.arange(150 * scale) % 40 == 39
    values[labels, 2] += 15
    yield checks._DummyDataset(
        *zip((dict(zip("abcde", row, strict=True)) for row in values.tolist()), labels, strict=True)
    )


def test_the_detector_passes_rivers_own_checks(monkeypatch):
    monkeypatch.setattr(checks, "_yield_datasets", labelled)
    assert "check_roc_auc" in {check.__name__ for check in checks.yield_checks(Detector())}
    checks.check_estimator(Detector())


@pytest.mark.parametrize("method", ["auto", "mad", "river:HoltWinters(0.2)"])
def test_the_detector_scores_as_the_monitor_does_and_scoring_learns_nothing(method):
    detector, monitor = Detector("at", method=method), streamguard.Monitor(method=method)
    for minute, value in enumerate(spiked(150)):
        x = {"at": 60 * minute, "level": value}
        detector.score_one({"at": 60 * minute, "level": 1000.0})
        assert detector.score_one(x) == (monitor.update(value, 60 * minute).score or 0.0)
        detector.learn_one(x)


def test_the_detector_works_in_rivers_filters():
    guard, flagged = anomaly.ThresholdFilter(Detector(), threshold=1.0), []
    for value in spiked():
        flagged.append(guard.classify(guard.score_one({"level": value})))
        guard.learn_one({"level": value})
    assert flagged[650] and sum(flagged) < 10


def test_the_manuals_example_recovers_from_a_step():
    page = (Path(__file__).parents[3] / "docs/python.md").read_text()
    (example,) = [code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "learn_one" in code]
    hours = pd.date_range("2025-01-01", periods=1200, freq="h", tz="UTC")
    names = {"hours": hours, "flow": pd.Series(calm(1200) + 30 * (np.arange(1200) >= 900), hours)}
    exec(example, names)
    assert sum(hour > hours[1000] for hour in names["flagged"]) < 5
