"""The running mean and covariance, against scikit-learn's and river's."""

import numpy as np
import pytest
from rigs import NOISE, readings, rig, run
from river.covariance import EmpiricalCovariance as RiverCovariance
from sklearn.covariance import EmpiricalCovariance, MinCovDet
from sklearn.linear_model import LinearRegression

from streamguard.detection.groups.sweep import sweep


def estimates(table):
    engine = run(table).engine
    members = engine.export().banks["group"]
    assert members["seat"].tolist() == list(range(1, len(members) + 1))
    return members["model"]["mean"], members["model"]["covariance"][:, : len(members)]


def distortion(covariance, truth):
    """The largest factor by which a variance is wrong, in any direction, the narrow ones too."""
    ratios = np.linalg.eigvals(np.linalg.solve(truth, covariance)).real
    return max(ratios.max(), 1 / ratios.min())


def river_covariance(values):
    online, columns = RiverCovariance(), range(values.shape[1])
    for row in values:
        online.update(dict(enumerate(row)))
    return np.array([[online[i, j].get() for j in columns] for i in columns])


def test_on_clean_data_they_are_the_plain_estimates():
    values = rig(2000) + 1e6
    mean, covariance = estimates(readings(values))
    plain = EmpiricalCovariance().fit(values)
    assert plain.mahalanobis([mean])[0] < 0.03
    assert distortion(covariance, plain.covariance_) < 1.15
    assert distortion(covariance, river_covariance(values)) < 1.15


@pytest.mark.parametrize("fault", ["one cell, small", "one cell, huge", "whole frame shifted", "whole frame shuffled"])
def test_a_tenth_of_bad_frames_drags_the_plain_estimates_but_not_these(fault):
    random, clean = np.random.default_rng(1), rig(3000)
    values, bad = clean.copy(), np.flatnonzero(random.random(3000) < 0.1)
    if fault.startswith("one cell"):
        values[bad, random.integers(6, size=len(bad))] += 4 if "small" in fault else 1e4
    else:
        values[bad] = values[bad] + 60 if "shifted" in fault else random.permuted(values[bad], axis=0)
    mean, covariance = estimates(readings(values))
    truth, robust = EmpiricalCovariance().fit(clean), MinCovDet(random_state=0).fit(values[-1500:])
    assert truth.mahalanobis([mean])[0] < 0.05
    assert distortion(covariance, truth.covariance_) < 1.35
    assert distortion(covariance, robust.covariance_) < 1.5
    assert distortion(river_covariance(values), truth.covariance_) > 2.5


def test_missing_readings_and_a_slow_member_do_not_bias_them():
    values = rig(4000)
    sent = np.random.default_rng(2).random(values.shape) > 0.15
    sent[0], sent[:, 5] = True, np.arange(4000) % 5 == 0
    assert distortion(estimates(readings(values, sent=sent))[1], np.cov(values.T)) < 1.5


def test_members_whose_first_moves_coincide_are_not_taken_for_duplicates():
    values = np.zeros((40, 2))
    values[12], values[20::4, 0] = [1, 0.002], [-1, 1, -1, 1, -1]
    covariance = estimates(readings(values))[1]
    assert covariance[0, 1] ** 2 < 0.5 * covariance[0, 0] * covariance[1, 1]


def test_they_follow_a_slow_change_in_silence():
    values = rig(12_000)
    values[:, 0] *= np.interp(np.arange(12_000), [1000, 9000], [1, 1.5])
    assert distortion(estimates(readings(values))[1], np.cov(values[9000:].T)) < 1.4
    result = run(readings(values))
    assert result.joint == [] and len(result.alerts) <= 1  # a member alone may raise one by chance


def test_regress_is_as_good_as_least_squares_on_the_members_that_remain():
    truth = rig(3000)
    values = truth.copy()
    values[1000::20, 0] = values[1000::40, 1] = values[1000::40, 3] = np.nan
    clean = run(readings(values), treat="regress").rows.filter(series="s0")["clean"].to_numpy()
    for at, others in ((slice(1020, None, 40), [1, 2, 3, 4, 5]), (slice(1000, None, 40), [2, 4, 5])):
        fitted = LinearRegression().fit(truth[:, others], truth[:, 0]).predict(truth[at, others])
        assert np.sqrt(np.mean((clean[at] - fitted) ** 2)) < NOISE / 4


def test_sweeping_every_pivot_inverts():
    covariance = np.cov(rig().T)
    swept = covariance.copy()
    for pivot in range(6):
        getattr(sweep, "py_func", sweep)(swept, 6, pivot)
    np.testing.assert_allclose(-swept, np.linalg.inv(covariance))
