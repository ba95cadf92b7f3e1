import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from streamguard.core.errors import SettingsError
from tests.streams_for_engines import MINUTE, START, calm, engine, judged, table

RULES = ["zscore", "mad", "iqr", "seasonal-naive"]


def rows_of(values, times=None, **keywords):
    keywords.setdefault("season", 10 if keywords["method"] == "seasonal-naive" else None)
    return judged([table(values, times=times)], **keywords)[0]


def oracle(values, method, window, threshold=None, season=None, log=False):
    """The band and score as one would get them from pandas."""
    values = np.log(values) if log else values
    base = values.shift(season) if season else 0 * values
    misses = (values - base).dropna()
    before = misses.shift().rolling(window)
    if method == "zscore":
        centre, reach = before.mean(), (threshold or 3) * before.apply(lambda each: each.std(ddof=1), raw=True)
    elif method == "mad":
        centre = before.median()
        reach = (threshold or 3) * before.apply(lambda each: stats.median_abs_deviation(each, scale="normal"), raw=True)
    elif method == "seasonal-naive":
        reach = (threshold or stats.norm.ppf(0.995)) * before.apply(lambda each: np.mean(each**2), raw=True) ** 0.5
        centre = 0 * reach
    if method == "iqr":
        centre, low, high = before.median(), before.quantile(0.25), before.quantile(0.75)
        low, high = low - (threshold or 1.5) * (high - low), high + (threshold or 1.5) * (high - low)
    else:
        low, high = centre - reach, centre + reach
    band = pd.DataFrame({"expected": base + centre, "lower": base + low, "upper": base + high})
    score = (misses - centre).abs() / (high - centre).where(misses > centre, centre - low)
    return (np.exp(band) if log else band).assign(score=score).dropna()


def assert_equals_oracle(rows, expected):
    ours = rows.to_pandas().query("status == 'ok'")[list(expected.columns)]
    assert len(ours) > 100
    pd.testing.assert_frame_equal(ours, expected, rtol=1e-8, atol=1e-10, check_index_type=False)


@pytest.mark.parametrize("method", RULES)
@pytest.mark.parametrize(
    "keywords",
    [
        {"window": 60},
        {"window": 3},
        {"window": 4, "threshold": 2},
        {"window": 25, "log": True},
        {"window": 51, "season": 24},
    ],
    ids=str,
)
def test_a_rule_equals_pandas(method, keywords):
    random = np.random.default_rng(keywords["window"])
    values = pd.Series(random.lognormal(3, 0.4, 400) * np.where(random.random(400) < 0.03, 20, 1))
    values[random.integers(400, size=15)] = np.nan
    keywords = {"season": 7 if method == "seasonal-naive" else None} | keywords
    assert_equals_oracle(rows_of(values.to_numpy(), method=method, **keywords), oracle(values, method, **keywords))


@pytest.mark.parametrize("method", ["mad", "iqr"])
@pytest.mark.parametrize("window", [30, 31])
def test_ties_in_the_window_equal_pandas(method, window):
    values = pd.Series(np.random.default_rng(window).integers(10, size=500).astype(float))
    assert_equals_oracle(rows_of(values.to_numpy(), method=method, window=window), oracle(values, method, window))


@pytest.mark.parametrize(("season", "minutes"), [(None, 1440), ("1h", 60)])
def test_a_season_in_time_steps_over_holes(season, minutes):
    values = pd.Series(calm(2200))
    values[1500:1530] = values[100:103] = np.nan
    sent = values.dropna()
    rows = rows_of(sent.to_numpy(), START + MINUTE * sent.index.to_numpy(), method="seasonal-naive", season=season)
    expected = oracle(values, "seasonal-naive", 60, season=minutes)
    assert_equals_oracle(rows, expected.set_axis(sent.index.get_indexer(expected.index)))


@pytest.mark.parametrize(("step", "jitter"), [(10, 0), (600, 100)])
def test_a_day_is_found_among_fast_or_jittery_readings(step, jitter):
    count = 86_400 * 2 // step
    seconds = np.arange(count) * step + np.random.default_rng(0).uniform(-jitter, jitter, count)
    values = 100 * np.sin(seconds * 2 * np.pi / 86_400)
    rows = rows_of(values, START + (seconds * 1e9).astype(int), method="seasonal-naive", season="1d").tail(count // 4)
    assert rows["expected"].null_count() == 0
    assert (rows["expected"] - rows["value"]).abs().max() < 1.5


@pytest.mark.parametrize(("hours", "back"), [([7], 3), ([16], 2), ([24], 1), ([24 * 7], 1), ([24 * 31, 24 * 28], 1)])
def test_the_default_season_suits_any_cadence(hours, back):
    values, times = calm(200), START + 60 * MINUTE * np.resize(hours, 200).cumsum()
    rows = rows_of(values, times, method="seasonal-naive", season=None)
    assert rows["expected"].tail(100).to_list() == values[100 - back : -back].tolist()


@pytest.mark.parametrize("method", RULES)
def test_only_the_spike_is_flagged_though_the_mad_is_zero(method):
    rows = rows_of([21.6 if i % 10 == 9 else 21.5 for i in range(500)] + [35.0], method=method)
    assert rows["outlier"].arg_true().to_list() == [500]
    assert rows["score"].is_finite().all()
    assert rows["alert"][500] == "critical"


def test_the_variance_survives_a_large_offset():
    values = 1e9 + np.random.default_rng(0).normal(size=1000) / 1000
    rows = rows_of(values, method="zscore")
    fresh = pd.Series(values - 1e9).shift().rolling(60).std()
    np.testing.assert_allclose((rows["upper"] - rows["expected"]).to_numpy()[60:], 3 * fresh[60:], rtol=1e-3)


@pytest.mark.parametrize("after", [np.zeros(200), calm(200) / 1e6])
def test_the_variance_is_fresh_once_a_large_value_has_left(after):
    values = np.concatenate([calm(77), [1e12], after])
    rows = rows_of(values, method="zscore")
    for place in range(138, len(values)):
        deviation = (rows["upper"][place] - rows["expected"][place]) / 3
        assert deviation == pytest.approx(values[place - 60 : place].std(ddof=1), rel=1e-9, abs=1e-200)


@pytest.mark.parametrize("method", ["zscore", "mad", "iqr"])
def test_what_is_no_measurement_is_not_learned(method):
    values = calm(200).tolist()
    plain = rows_of(values, method=method)
    mixed = rows_of([*values[:100], np.nan, np.inf, None, 1e200, *values[100:]], method=method)
    assert mixed["status"][100:104].to_list() == ["missing"] * 3 + ["ok"]
    assert mixed["outlier"][103]
    assert mixed["expected"][100] == plain["expected"][100]
    assert mixed["score"].tail(100).equals(plain["score"].tail(100))


def test_inner_fences_warn_and_outer_fences_are_critical():
    before = [float(i % 5) for i in range(60)]  # the quartiles are 1 and 3
    verdicts = [rows_of([*before, value], method="iqr")["outlier", "alert"].row(60) for value in (6, 6.1, 9, 9.1, -5.1)]
    assert verdicts == [(False, None), (True, "warning"), (True, "warning"), (True, "critical"), (True, "critical")]


@pytest.mark.parametrize("method", RULES)
def test_direction_sensitivity_and_the_smallest_deviation_are_honoured(method):
    values = calm(300)
    values[[205, 298]] += [20, -20]
    plain, keen = rows_of(values, method=method), rows_of(values, method=method, sensitivity=2)
    np.testing.assert_allclose(keen["score"].to_numpy(), 2 * plain["score"].to_numpy())
    assert rows_of(values, method=method, direction="up")["outlier"][[205, 298]].to_list() == [True, False]
    assert rows_of(values, method=method, direction="down")["outlier"][[205, 298]].to_list() == [False, True]
    for log in (False, True):
        tolerant = rows_of(values, method=method, min_deviation=40, log=log)
        assert not tolerant["outlier"].any()
        assert (tolerant["upper"] - tolerant["expected"]).min() == pytest.approx(40)


def test_under_log_a_reading_of_zero_is_flagged_and_not_learned():
    rows = rows_of([*calm(100), 0.0, -3.0, 50.0], method="zscore", log=True)
    assert rows["outlier"].tail(3).to_list() == [True, True, False]
    assert rows["expected"].tail(3).n_unique() == 1


def test_a_counter_is_judged_by_its_gain_and_a_bearing_across_north():
    gains = 10 + np.random.default_rng(0).uniform(-1, 1, 300)
    gains[250] = 100
    counter = rows_of(np.concatenate([gains[:150].cumsum(), gains[150:].cumsum()]), method="mad", counter=True)
    assert counter["outlier"].arg_true().to_list() == [250]
    bearing = rows_of([357.0, 359, 1, 3, 358] * 30 + [180.0], method="zscore", circular=360)
    assert bearing["outlier"].arg_true().to_list() == [150]


def test_each_series_has_its_own_window_and_season():
    values, rules = calm(300), [{"match": "b", "window": 200, "threshold": 2}, {"match": "[bc]", "season": 50}]
    rows = judged([table(values, name) for name in "abc"], method="mad", window=10, series=rules)[0]
    alone = {"a": {"window": 10}, "b": {"window": 200, "threshold": 2, "season": 50}, "c": {"window": 10, "season": 50}}
    for name, keywords in alone.items():
        assert rows.filter(pl.col("series") == name)["score"].equals(rows_of(values, method="mad", **keywords)["score"])


@pytest.mark.parametrize(
    "keywords", [{"method": "zscores"}, {"window": 2}, {"window": 10**6}, {"method": "mad", "season": 10**6}], ids=str
)
def test_a_wrong_setting_is_refused(keywords):
    with pytest.raises(SettingsError):
        engine(**keywords)


def test_a_rules_setting_without_a_rule_is_pointed_out(caplog):
    engine(method="mad", threshold=2)
    assert not caplog.text
    engine(threshold=2)
    assert "auto has no use for threshold" in caplog.text
