import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter

import streamguard
from streamguard.cli import main
from streamguard.forecasting.memory import MEMORY
from streamguard.forecasting.naive import Naive

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def office(seed, freq="h", days=30, zone="UTC", start="2025-01-06"):
    """A load that is high in working hours, with noise that lingers; and the same without noise."""
    times = pd.date_range(
        start,
        periods=days * (pd.Timedelta("1D") // pd.Timedelta(f"1{freq}" if freq == "h" else freq)),
        freq=freq,
        tz=zone,
    )
    hours = times.hour + times.minute / 60
    course = pd.Series(50 + 40 * np.exp(-(((hours - 13) / 4) ** 2)) * np.where(times.day_of_week < 5, 1, 0.2), times)
    noise = lfilter([0.7], [1, -0.7], np.random.default_rng(seed).normal(0, 2, len(times)))
    return (course + noise).rename("load"), course


def held(forecast, actual):
    return np.mean((forecast["lower"].to_numpy() <= actual) & (actual <= forecast["upper"].to_numpy()))


def test_the_plainest_naive_forecasts_are_those_of_the_textbook():
    values, origins, steps = np.random.default_rng(0).normal(size=100), np.array([60, 70, 99]), np.array([1, 9, 30])
    forecasts = Naive(values, [7])(origins, steps)
    same_phase = origins + steps - 7 * -(-steps // 7)
    for wanted in (values[origins], values[same_phase], np.mean([values[same_phase - 7 * n] for n in range(3)], 0)):
        assert np.isclose(forecasts, wanted).all(axis=1).any()


@pytest.mark.parametrize("freq", ["h", "15min", "1min"])
def test_a_weekend_is_foreseen_and_the_band_holds_what_it_claims(freq):
    table = pd.DataFrame({f"s{seed}": office(seed, freq, 28)[0] for seed in range(8 if freq == "1min" else 16)})
    past, future = table[:"2025-01-31"], table["2025-02-01":]
    analysis = streamguard.analyze(past)
    forecast, half = analysis.forecast("2d"), analysis.forecast("2d", level=0.5)

    assert list(forecast) == ["timestamp", "series", "expected", "lower", "upper"]
    assert forecast["timestamp"].to_list() == future.index.to_list() * table.shape[1]
    course = np.tile(office(0, freq, 28)[1]["2025-02-01":], table.shape[1])
    assert np.abs(forecast["expected"] - course).mean() < 1.5  # the noise has 1.6, and repeating Friday 9
    actual = future.to_numpy().T.ravel()
    assert 0.92 <= held(forecast, actual) <= 0.995
    assert 0.4 <= held(half, actual) <= 0.7


def test_the_band_of_a_random_walk_grows_as_it_should():
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(640, 60)).cumsum(0) + 1000).add_prefix("w")
    forecast = streamguard.analyze(walks[:600]).forecast(40)
    assert forecast["timestamp"].isna().all()
    half = ((forecast["upper"] - forecast["lower"]) / 2).to_numpy().reshape(60, 40).mean(0)
    assert half[[0, 8, 35]] == pytest.approx(1.96 * np.sqrt([1, 9, 36]), rel=0.35)
    assert 0.9 <= held(forecast, walks[600:].to_numpy().T.ravel()) <= 0.995


def test_a_cycle_of_its_own_a_trend_and_a_large_offset_are_carried_on():
    at = np.arange(450)
    values = 1e9 + 0.05 * at + 3 * (at % 17 < 5)
    series = pd.Series(values[:400], pd.date_range("2025-01-01", periods=400, freq="10s"))
    assert streamguard.analyze(series).forecast(50)["expected"].to_numpy() == pytest.approx(values[400:], abs=0.1)


def test_a_year_ahead_the_band_is_still_of_the_series_own_size():
    load, _ = office(0, "30min")
    forecast = streamguard.analyze(load).forecast("365d")
    assert len(forecast) == 365 * 48
    assert forecast["lower"].min() > 0
    assert forecast["upper"].max() < 1.5 * load.max()


def test_spikes_error_codes_holes_and_a_wild_time_do_not_reach_the_forecast():
    load, _ = office(1, days=32)
    past = load[:-48].copy()
    past.iloc[[-40, -2]] += 300
    past.iloc[[-30, -29, -1]], past.iloc[-200:-150] = -999, np.nan
    table = past.drop(past.index[-100:-80]).rename_axis("time").reset_index()
    table.loc[len(table) - 50, "time"] += pd.Timedelta("300D")
    forecast = streamguard.analyze(table, error_code=-999).forecast(48)
    assert forecast["timestamp"].to_list() == load.index[-48:].to_list()
    undamaged = streamguard.analyze(load[:-48]).forecast(48)
    assert np.abs(forecast["expected"] - undamaged["expected"]).mean() < 1  # the noise has 1.6


def test_the_day_follows_the_wall_clock_across_a_change_of_the_clocks():
    _, course = office(0, zone="Europe/Berlin", start="2025-03-03", days=31)
    forecast = streamguard.analyze(course[:"2025-03-28"], timezone="Europe/Berlin").forecast(96)
    assert forecast["expected"].to_numpy() == pytest.approx(course["2025-03-29":][:96].to_numpy(), abs=0.5)


@pytest.mark.parametrize("freq", ["MS", "ME", "QS", "YS", "D", "W"])
def test_long_steps_follow_the_calendar(freq):
    times = pd.date_range("1990-01-01", periods=110, freq=freq, tz="America/New_York")
    values = 100 + 10 * np.sin(np.arange(110) * np.pi / 6)
    forecast = streamguard.analyze(pd.Series(values, times)[:98], timezone="America/New_York").forecast(12)
    assert forecast["timestamp"].to_list() == times[98:].to_list()
    assert forecast["expected"].to_numpy() == pytest.approx(values[98:], abs=0.5)


def test_a_counter_goes_on_from_its_reset_and_a_bearing_wraps_round():
    at = np.arange(330.0)
    table = pl.DataFrame({"total": 5 * np.where(at < 280, at + 1000, at - 279), "bearing": (at * 2 + 100) % 360})
    rules = [{"match": "total", "counter": True}, {"match": "bearing", "circular": 360}]
    forecast = streamguard.analyze(table[:300], series=rules, method="mad", threshold=1e9).forecast(30)
    for name in table.columns:
        miss = forecast.filter(series=name)["expected"] - table[name][300:]
        assert np.abs((miss.to_numpy() + 180) % 360 - 180).max() < 0.1


@pytest.mark.parametrize("values", [[21.5] * 50, [0.0] * 8, [0, 1] * 4, [1e29, -1e29, 3] * 9, [1e-200, 0] * 30])
@pytest.mark.parametrize("freq", ["1ms", "7min", "h", "5h"])
def test_awkward_series_have_a_finite_forecast(values, freq):
    series = pd.Series(values, pd.date_range("2025-01-01", periods=len(values), freq=freq), float)
    forecast = streamguard.analyze(series, method="mad", threshold=1e300, window=1000).forecast(100)
    assert np.isfinite(forecast[["expected", "lower", "upper"]].to_numpy()).all()
    assert ((forecast["lower"] <= forecast["expected"]) & (forecast["expected"] <= forecast["upper"])).all()


def test_a_monitor_gives_the_same_forecast_however_it_was_fed_or_restored(tmp_path):
    load, _ = office(2, "30min", 20)
    wanted = streamguard.analyze(pl.from_pandas(load.rename_axis("time").reset_index())).forecast(12)
    monitor = streamguard.Monitor()
    for time, value in load.items():
        monitor.update(value, time, "load")
    monitor.save(tmp_path / "saved")
    load.rename_axis("time").to_csv(tmp_path / "load.csv")
    assert (
        main(["replay", str(tmp_path / "load.csv"), "--state", str(tmp_path / "cli"), "--forecasts", "-o", "/dev/null"])
        == 0
    )

    restored = [streamguard.Monitor.load(tmp_path / name) for name in ("saved", "cli")]
    for each in (monitor, pickle.loads(pickle.dumps(monitor)), *restored):
        for horizon in (12, "6h", timedelta(hours=6), pd.Timedelta("6h"), datetime(2025, 1, 26, 5, 30, tzinfo=UTC)):
            assert each.forecast("load", horizon).equals(wanted)
    assert MEMORY.itemsize <= 5 * 1024 + 100


@pytest.mark.parametrize(
    ("series", "horizon", "level", "cause"),
    [
        ("flwo", 1, 0.95, "did you mean 'flow'"),
        ("young", 1, 0.95, "needs 8 good readings"),
        ("counted", "6h", 0.95, "without times"),
        ("flow", 0, 0.95, "from 1 to"),
        ("flow", "9999w", 0.95, "from 1 to"),
        ("flow", 2.5, 0.95, "a count of readings"),
        ("flow", "soon", 0.95, "a count of readings"),
        ("flow", "2001-01-01", 0.95, "must end after"),
        ("flow", 1, 95, "between 0 and 1"),
    ],
)
def test_a_wrong_question_gets_its_cause(series, horizon, level, cause):
    monitor = streamguard.Monitor()
    for at in range(20):
        monitor.update(at % 3, 1_700_000_000 + 60 * at, "flow")
        monitor.update(at % 3, series="counted")
    monitor.update(1, series="young")
    with pytest.raises(streamguard.StreamguardError, match=cause):
        monitor.forecast(series, horizon, level=level)


@pytest.mark.parametrize("treat", ["impute", "ffill"])
def test_a_long_hole_is_filled_only_as_far_as_allowed_and_alike_in_any_batches(treat):
    load, course = office(3)
    holed = load.mask((load.index >= "2025-01-28") & (load.index < "2025-01-30"))
    hole = holed.isna().to_numpy()
    assert streamguard.detect(holed, treat=treat)["clean"][hole].notna().sum() == 5

    rows = streamguard.detect(holed, treat=treat, fill_for="36h")
    assert rows["clean"][hole].notna().to_list() == rows["treated"][hole].to_list() == [True] * 36 + [False] * 12
    assert np.abs(rows["clean"] - course)[hole][5:36].mean() < 2
    monitor = streamguard.Monitor(treat=treat, fill_for="36h")
    singly = np.array([monitor.update(value, time, "load").clean for time, value in holed.items()], float)
    assert singly == pytest.approx(rows["clean"].to_numpy(), rel=1e-12, nan_ok=True)
    assert streamguard.detect(holed, treat="trim", fill_for="36h")["clean"][hole].isna().all()
