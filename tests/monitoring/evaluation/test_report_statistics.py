import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_up import HOUR, calm, faulty, histories, history, readings, wander
from scipy import stats
from scipy.stats.mstats import zscore
from statsmodels.tsa.seasonal import STL

from streamguard.monitoring.evaluation import summary, variants
from streamguard.monitoring.evaluation.offline_detectors import agreement, second_opinions


def outside_fences(values, reach):
    first, third = values.quantile([0.25, 0.75])
    return (values < first - reach * (third - first)) | (values > third + reach * (third - first))


def test_summary_statistics_equal_those_of_pandas_and_scipy():
    values = pd.Series(np.random.default_rng(1).standard_t(12, 400))
    known = values.describe().rename({"25%": "q1", "50%": "median", "75%": "q3"}).to_dict()
    assert summary.describe(np.r_[values, np.nan]) == pytest.approx(
        known
        | {
            "skew": stats.skew(values),
            "excess_kurtosis": stats.kurtosis(values),
            "normality_p": stats.jarque_bera(values).pvalue,
            "beyond_inner_fences": outside_fences(values, 1.5).sum(),
            "beyond_outer_fences": outside_fences(values, 3).sum(),
        }
    )


def test_a_comparison_counts_replaced_removed_and_filled_readings():
    raw, clean = np.array([1, 2, 9, np.nan, np.nan, 8, 3]), np.array([1, 2, 2, 2, np.nan, np.nan, 3])
    figures = summary.compare(raw, clean)
    test = stats.ks_2samp([1, 2, 9, 8, 3], [1, 2, 2, 2, 3])
    assert (figures["changed"], figures["filled"], figures["changed_share"]) == (3, 1, 3 / 7)
    assert figures["ks"] == {"statistic": test.statistic, "p": test.pvalue}


def test_the_shape_of_the_values_guides_the_choice_of_method():
    random = np.random.default_rng(0)
    normal, skewed = random.normal(size=3000), random.lognormal(size=3000)
    spiked = np.r_[normal, np.full(20, 30.0)]

    def meaning(before, after):
        return summary.meaning(summary.describe(before), summary.describe(after))

    assert "close to normal" in meaning(normal, normal)
    assert "on logs" in meaning(skewed, skewed)
    assert "hide from a z-score" in meaning(spiked, normal)
    assert "a cycle" in meaning(*[np.sin(np.arange(3000))] * 2)


def test_whole_series_caps_and_trims_equal_those_of_pandas():
    values = pd.Series(faulty())
    made = {variant.name: variant.values for variant in variants.alternatives(history(values))}
    for tail in (1, 5, 10):
        low, high = values.quantile([tail / 100, 1 - tail / 100])
        np.testing.assert_allclose(made[f"cap at {tail}/{100 - tail}"], values.clip(low, high))
        np.testing.assert_allclose(made[f"trim at {tail}/{100 - tail}"], values.where(values.between(low, high)))
    assert ((made["cap at the outer fences"] != values) == outside_fences(values, 3)).all()


def test_a_higher_sensitivity_treats_more_readings_where_every_outlier_is_treated():
    values = 50 + np.random.default_rng(0).standard_t(4, 3000)
    tried = variants.alternatives(history(values, treat="impute", every_outlier=True))
    thresholds = [variant for variant in tried if variant.family == "threshold"]
    counts = [(variant.values != values).sum() for variant in thresholds]
    assert counts[0] < counts[-1]


def test_second_opinions_equal_their_textbook_forms():
    values = pd.Series(faulty(count=600) + np.random.default_rng(5).standard_t(3, 600) * 3 + 100)
    errors, window = values.diff(24), values.rolling(24, center=True)
    known = {
        "STL, 3 IQR fences": outside_fences(STL(values, period=24, robust=True).fit().resid, 3),
        "seasonal naive, 99% interval": errors.abs() > 2.5758 * (errors**2).mean() ** 0.5,
        "centred z-score, window 24": ((values - window.mean()) / window.std()).abs() > 3,
    }
    for suffix, scaled in (("", values), (" on logs", np.log(values))):
        departure = (scaled - scaled.median()).abs()
        known[f"z-score{suffix}"] = np.abs(zscore(scaled, ddof=1)) > 3
        known[f"MAD{suffix}"] = departure > 3 * 1.4826 * departure.median()
        known[f"Tukey fences{suffix}"] = outside_fences(scaled, 1.5)

    opinions = second_opinions(history(values, season=24))

    assert all(flags.any() for flags in known.values())
    assert {name: (scores > 1).tolist() for name, scores in opinions.items()} == {
        name: flags.tolist() for name, flags in known.items()
    }


def test_a_rule_that_does_not_apply_says_why():
    opinions = second_opinions(history(calm() - 100, season="none"))
    assert "needs a season" in opinions["STL, 3 IQR fences"]
    assert "0 or more" in opinions["MAD on logs"]


def test_a_hole_does_not_put_the_seasonal_rules_out_of_phase():
    values = 50 + 20 * np.sin(2 * np.pi * np.arange(480) / 24) + np.random.default_rng(0).normal(size=480)
    table = readings({"a": values}).filter(~pl.int_range(480).is_between(200, 211))
    flags = second_opinions(histories(table, season="1d")["a"])["seasonal naive, 99% interval"] > 1
    assert flags[200:224].sum() <= 2


def test_agreement_is_the_share_of_flags_in_common():
    assert agreement(np.array([1, 1, 1, 0, 0], bool), np.array([0, 0, 1, 1, 0], bool)) == {
        "flagged": 3,
        "both": 1,
        "only_hindsight": 2,
        "only_live": 1,
        "agreement": 0.25,
    }


AT = np.arange(3000)
NOISE = np.random.default_rng(0).normal(size=3000)


@pytest.mark.parametrize(
    ("values", "step", "season"),
    [
        (NOISE + 5 * np.sin(2 * np.pi * AT / 144), 600, 144),
        (NOISE + 9 * (AT % 37 < 10), None, 37),
        (NOISE + 3 * np.sin(2 * np.pi * AT / 24) + 12 * (AT // 24 % 7 < 5), HOUR, 168),
        (NOISE + 5 * np.sin(2 * np.pi * AT / 24) + 40 * (AT > 1000), HOUR, 24),
        (NOISE, HOUR, 0),
        (wander(NOISE, 1), 600, 0),
    ],
    ids=["daily", "machine", "weekly", "daily with a step", "noise", "random walk"],
)
def test_the_season_is_found(values, step, season):
    assert history(values, step).season == season
