from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from made_up import calm, faulty, history, shocked
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

from streamguard.monitoring.evaluation import assessment, features, variants
from streamguard.monitoring.evaluation.downstream import Downstream


def all_variants(past):
    return [variants.untouched(past), variants.in_use(past), *variants.alternatives(past)]


def leaks(past, other_future, at, variants_of=all_variants):
    """The variants whose predictions up to `at` depend on the readings from `at` on."""

    def predictions(series):
        model = Downstream(series)
        return {variant.name: model.fit(variant).predicted[: at + 1] for variant in variants_of(series)}

    first, second = predictions(past), predictions(other_future)
    assert all(np.isfinite(predicted[at]) for predicted in first.values())
    return {name for name in first if not np.allclose(first[name], second[name], 1e-9, 0, equal_nan=True)}


def two_futures(at):
    """The reading before `at` is a spike, and the one before that is missing, so both wait to be filled."""
    values = faulty()
    values[at - 2 : at] = np.nan, 190
    changed = values.copy()
    changed[at:] = 100 + 1.5 * (values[at:] - 100) + 2
    return tuple(history(each, season=24, treat="impute", every_outlier=True) for each in (values, changed))


def test_no_variant_lets_a_prediction_see_its_target_or_anything_later():
    for at in (420, 808, 809, 810, 811, 1100):  # the fourth fold's test begins among these
        assert leaks(*two_futures(at), at) == set()


def test_the_check_for_leaks_catches_interpolation_and_whole_series_caps():
    def careless(past):
        return [replace(variant, waits=None, past_only=None) for variant in all_variants(past)]

    assert leaks(*two_futures(700), 700, careless) >= {"bfill", "linear", "cap at 5/95", "trim at 10/90"}


def test_the_check_for_leaks_catches_a_moving_mean_that_holds_the_target(monkeypatch):
    honest = features.lags

    def leaky(past, variant):
        return honest(past, variant) | {"mean": pd.Series(variant.inputs).rolling(5, min_periods=1).mean().to_numpy()}

    monkeypatch.setattr(features, "lags", leaky)
    assert leaks(*two_futures(700), 700, lambda past: [variants.untouched(past)]) == {"raw"}


def test_every_variant_is_scored_on_the_same_raw_readings():
    values = faulty()
    values[500:503] = np.nan
    past = history(values, season=24)
    model = Downstream(past)
    tested = np.isfinite(model.raw.predicted)
    assert past.outlier[tested].sum() > 10
    for variant in all_variants(past):
        fit = model.fit(variant)
        assert (np.isfinite(fit.predicted) == tested).all()
        folds = fit.figures["folds"]
        total = sum(fold["mse"] * fold["test_points"] for fold in folds)
        assert total == pytest.approx(((values - fit.predicted)[tested] ** 2).sum())


def test_each_fold_equals_ordinary_least_squares_on_shifted_columns():
    past = history(faulty(count=927), season=24)
    variant = variants.in_use(past)
    raw, clean = pd.Series(past.values), pd.Series(variant.values)
    table = pd.DataFrame({f"lag {lag}": clean.shift(lag) for lag in (1, 2, 3, 24)})
    table["mean of last 12"] = clean.shift().rolling(12).mean()
    for hour in range(1, 24):
        table[f"hour {hour:02}"] = (raw.index % 24 == hour) * 1.0
    table.insert(0, "intercept", 1.0)

    figures = Downstream(past).fit(variant).figures

    assert len(figures["folds"]) == 5
    for number, fold in enumerate(figures["folds"], 1):
        train, test = slice(27, 27 + 150 * number), slice(27 + 150 * number, 177 + 150 * number)
        fit = sm.OLS(clean[train], table[train]).fit()
        guess = fit.predict(table[test])
        mse, r2 = mean_squared_error(raw[test], guess), r2_score(raw[test], guess)
        train_rmse = mean_squared_error(raw[train], fit.fittedvalues) ** 0.5
        assert fold == pytest.approx(
            {
                "train_points": 150 * number,
                "test_points": 150,
                "typical_error": mean_absolute_error(raw[test], guess + (raw[train] - fit.fittedvalues).median()),
                "mse": mse,
                "rmse": mse**0.5,
                "r2": r2,
                "adjusted_r2": 1 - (1 - r2) * 149 / (150 - 28 - 1),
                "train_rmse": train_rmse,
                "gap": mse**0.5 - train_rmse,
            }
        )
    assert figures["coefficients"] == pytest.approx(sm.OLS(clean[27:], table[27:]).fit().params.to_dict())


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-12), (0, 1e20)])
def test_the_fit_does_not_depend_on_offset_or_unit(offset, unit):
    plain, moved = (Downstream(history(values, season=24)) for values in (calm(), offset + unit * calm()))
    assert moved.raw.figures["r2"] == pytest.approx(plain.raw.figures["r2"], rel=1e-4)


def test_the_forest_finds_that_the_last_reading_matters_in_a_wandering_series():
    past = history(shocked())
    importance = Downstream(past).importance(variants.untouched(past))
    assert max(importance, key=importance.get) == "lag 1"
    assert sum(importance.values()) == pytest.approx(1)


def in_full(values, **options):
    past = history(values, **options)
    row = assessment.overview(past)
    return row | assessment.detail(past, row, 1000)[0]


@pytest.mark.parametrize("seed", range(3))
def test_treatment_is_recommended_where_outliers_are_faults(seed):
    series = in_full(faulty(seed))
    assert (series["effect"], series["warnings"]) == ("helps", [])
    assert series["recommendation"]["treat"]
    assert series["recommendation"]["options"].startswith("--treat ")


@pytest.mark.parametrize(
    ("options", "effect"), [({}, "none"), ({"treat": "impute", "intervene": True}, "harms")], ids=str
)
@pytest.mark.parametrize("seed", range(3))
def test_data_is_left_alone_where_outliers_are_real_shocks(seed, options, effect):
    series = in_full(shocked(seed), **options)  # by default only the start of the first few is cut off
    assert series["effect"] == effect
    assert "still there in the next reading" in series["warnings"][0]
    assert series["recommendation"]["choice"] == "leave the data alone"


@pytest.mark.parametrize("values", [calm(), np.random.default_rng(0).lognormal(3, 0.6, 2000)], ids=["cycle", "skew"])
def test_healthy_data_is_left_alone_and_whole_series_trims_are_warned_of(values):
    series = in_full(values, season=24)
    assert series["recommendation"]["choice"] == "leave the data alone"
    trim = next(variant for variant in series["sensitivity"] if variant["name"] == "trim at 10/90")
    assert any("within their expected band" in warning for warning in trim["warnings"])


def test_an_error_code_is_no_target_even_when_it_comes_in_runs():
    values = calm()
    for at in range(300, 1100, 100):
        values[at : at + 4] = -999
    assert assessment.overview(history(values, error_code=-999))["effect"] == "helps"
