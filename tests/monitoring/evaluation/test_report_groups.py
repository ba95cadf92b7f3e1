import numpy as np
import polars as pl
import pytest
from made_up import HOUR, histories, readings
from sklearn.linear_model import LinearRegression

from streamguard.monitoring.evaluation import group_assessment

RANDOM = np.random.default_rng(0)
LOAD = RANDOM.normal(size=1000)
FLOW, CURRENT = 50 + 5 * LOAD + RANDOM.normal(0, 0.2, 1000), 10 + LOAD + RANDOM.normal(0, 0.04, 1000)


def assessed(series):
    past = histories(readings(series), group="*")
    return past, group_assessment.assess(past, past.names)[0]


@pytest.fixture(scope="module")
def pump():
    flow = FLOW.copy()
    flow[300:1000:70] += 200
    flow[np.flatnonzero(LOAD[400:] > 1)[::20] + 400] -= 10  # usual for the flow, but not with this current
    return flow, *assessed({"current": CURRENT, "flow": flow})


def test_the_robust_covariance_flags_readings_that_are_wrong_only_together(pump):
    flow, _, group = pump
    wrong = (flow != FLOW).sum()
    opinion = group["minimum_covariance_determinant"]["against_any_outlier"]
    assert wrong <= opinion["flagged"] <= wrong + 8
    assert opinion["both"] >= 10


def test_the_regression_is_fitted_with_and_without_the_rows_that_hold_an_outlier(pump):
    flow, past, group = pump
    calm = ~(past["flow"].outlier | past["current"].outlier)
    regression = next(member for member in group["regression"] if member["member"] == "current")
    for when, kept in (("before", np.ones(1000, bool)), ("after", calm)):
        known = LinearRegression().fit(flow[kept, None], CURRENT[kept])
        early = LinearRegression().fit(flow[:700][kept[:700], None], CURRENT[:700][kept[:700]])
        figures = regression[when]
        assert figures["rows"] == kept.sum()
        assert figures["r2"] == pytest.approx(known.score(flow[kept, None], CURRENT[kept]))
        assert (figures["intercept"], figures["coefficients"]["flow"]) == pytest.approx(
            (known.intercept_, *known.coef_)
        )
        assert figures["test_mae"] == pytest.approx(np.abs(early.predict(flow[700:, None]) - CURRENT[700:]).mean())
    assert regression["before"]["r2"] < 0.3 < 0.9 < regression["after"]["r2"]


def test_hidden_readings_are_filled_better_from_the_others_than_from_their_own_past():
    for member in assessed({"current": CURRENT, "flow": FLOW})[1]["imputation"]:
        assert member["hidden"] > 10
        assert 0 < max(member["regress"], member["iterative_imputer"]) < member["impute"] / 2


def test_members_at_other_times_and_rates_are_aligned():
    table = readings({"a": FLOW, "b": CURRENT, "c": np.where(np.arange(1000) % 2, np.inf, LOAD)})
    late = pl.col("timestamp") + pl.duration(seconds=HOUR // 10 * (pl.col("series") == "b"), time_unit="ns")
    past = histories(table.filter(pl.col("value").is_finite()).with_columns(late))
    group = group_assessment.align([past[name] for name in "abc"])
    np.testing.assert_array_equal(group.values[:, :2], np.column_stack([FLOW, CURRENT]))
    np.testing.assert_array_equal(group.values[::2, 2], LOAD[::2])


def test_constant_and_duplicate_members_do_no_harm():
    group = assessed({"a": FLOW, "copy": FLOW, "b": CURRENT, "flat": np.ones(1000)})[1]
    assert group["left_out"] == ["flat"]
    assert group["minimum_covariance_determinant"]["against_joint"]["flagged"] < 20


def test_a_group_with_one_usable_member_gets_a_sentence():
    assert "Fewer than two" in assessed({"a": FLOW, "short": CURRENT[:5]})[1]["note"]
