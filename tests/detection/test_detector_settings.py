import numpy as np
import pytest

from streamguard.core.errors import SettingsError
from tests.detection.sensors import noise, watch


@pytest.fixture
def values():
    """A spike up, a spike down, a slight one, and a step down."""
    values = 100 + noise(3000).clip(-2.5, 2.5)
    values[[800, 1200, 1600]] = 130, 70, 103.6
    values[2400:] -= 30
    return values


def starts(verdict):
    return [start for _, start in verdict.story]


def test_direction(values):
    assert starts(watch(values)) == [800, 1200, 2400]
    assert watch(values, direction="up").flags == [800]
    assert starts(watch(values, direction="down")) == [1200, 2400]


def test_sensitivity(values):
    assert 1600 in watch(values, sensitivity=1.5).flags
    assert watch(values, sensitivity=0.02).flags == []


def test_min_deviation(values):
    values[800] = 160
    verdict = watch(values, min_deviation=45)
    assert verdict.flags == [800] and verdict.alerts.keys() == {800}


def test_valid_range(values):
    verdict = watch(values[:2000], valid_min=80, valid_max=120)
    assert verdict.story == [("out_of_range", 800), ("out_of_range", 1200)]


def test_without_alerts_the_events_remain(values):
    verdict = watch(values, alerts=False)
    assert verdict.alerts == {}
    assert verdict.story == watch(values).story and not any(event.severity for event in verdict.events)


def test_a_given_season_may_be_longer_than_any_that_is_searched_for():
    values = 20 * (np.arange(8000) % 500 < 200) + noise(8000)
    errors = [
        (rows["value"] - rows["expected"])[4000:].std()
        for rows in (watch(values, season=s).rows for s in (500, "none"))
    ]
    assert errors[0] < 1.3 < errors[1]


@pytest.mark.parametrize(
    "settings", [{"valid_min": 2, "valid_max": 1}, {"counter": True, "circular": 360}, {"error_code": list(range(9))}]
)
def test_settings_that_cannot_be_met_are_refused(settings):
    with pytest.raises(SettingsError):
        watch([1.0], **settings)
