"""Small inputs on which monitors like this one are known to go wrong."""

import numpy as np
import pandas as pd
import pytest

from tests.detection.sensors import DAY, MONDAY, noise, watch


def test_a_sensor_with_no_spread_flags_only_the_real_spike():
    verdict = watch([21.6 if i % 10 == 9 else 21.5 for i in range(500)] + [35])
    assert verdict.flags == [500]
    assert verdict.rows["score"].drop_nulls().is_finite().all()


def test_a_huge_offset_costs_no_precision():
    small = 0.01 * noise(1000)
    small[800] += 0.1
    near_zero, far_out = watch(small), watch(1e9 + small)
    assert near_zero.flags == far_out.flags == [800]
    widths = [(verdict.rows["upper"] - verdict.rows["lower"])[500:].mean() for verdict in (near_zero, far_out)]
    assert widths[0] == pytest.approx(widths[1], rel=0.05)


def test_a_huge_first_value_leaves_no_trace():
    verdict = watch([1e12] + [0] * 3000)
    assert verdict.flags == []
    assert (verdict.rows["expected"][30:] == 0).all()


@pytest.mark.parametrize("junk", [np.nan, np.inf, -np.inf, 1e200, 1e20])
def test_junk_is_not_learned(junk):
    values = 20 + noise(700)
    values[300], values[400] = junk, 30
    verdict = watch(values)
    assert [at for at in verdict.flags if at != 300] == [400]
    assert verdict.rows["expected"][301] == pytest.approx(20, abs=1)
    assert verdict.rows["upper"][301] < 27


@pytest.mark.parametrize("seed", range(40))
def test_no_size_of_value_or_of_noise_breaks_the_model(seed):
    random = np.random.default_rng(seed)
    sizes, noises = 10.0 ** random.uniform(-320 if seed % 2 else -30, 29, (2, 8)) * random.integers(-1, 2, (2, 8))
    lengths = random.choice([1, 3, 30, 400], 8)
    values = np.repeat(sizes, lengths) + np.repeat(noises, lengths) * noise(lengths.sum(), seed)
    judged = watch(values, every=3600).rows.filter(status="ok")
    assert judged.select("expected", "lower", "upper", "score").null_count().sum_horizontal().item() == 0


@pytest.mark.parametrize("spread", [0, 1, 20])
def test_a_step_is_one_event_and_its_flags_stop_within_24_readings(spread):
    verdict = watch(np.repeat([160, 400], 500) + spread * noise(1000), every=600, treat="impute")
    assert verdict.story == [("level_shift", 500)]
    assert verdict.events[0].closed and verdict.events[0].magnitude == pytest.approx(240, rel=0.1)
    assert verdict.alerts == {500: "critical"}
    assert verdict.flags[0] == 500 and verdict.flags[-1] < 524
    assert verdict.rows["clean"][512:].equals(verdict.rows["value"][512:], check_names=False)


@pytest.mark.parametrize("every", [900, 3600])
def test_a_load_that_follows_the_wall_clock_is_quiet_across_both_clock_changes(every):
    seconds = np.arange(MONDAY + 50 * DAY, MONDAY + 320 * DAY, every)
    hours = pd.to_datetime(seconds, unit="s", utc=True).tz_convert("Europe/Berlin").hour
    values = 20 + 80 * ((hours >= 8) & (hours < 18)) + 2 * noise(len(seconds))
    first_day = DAY // every
    assert [at for at in watch(values, seconds, timezone="Europe/Berlin").alerts if at > first_day] == []
    assert len(watch(values, seconds).flags) > len(watch(values, seconds, timezone="Europe/Berlin").flags)


@pytest.mark.parametrize("every", [60, 600, 3600, DAY])
def test_learned_weekends_are_quiet_and_an_idle_tuesday_is_not(every):
    days = every * np.arange(49 * DAY // every) // DAY
    verdict = watch(np.where((days % 7 < 5) & (days != 43), 100, 20) + 2 * noise(len(days)), every=every)
    assert [days[at] for at in verdict.alerts if 14 <= days[at] != 44] == [43]


@pytest.mark.parametrize("seed", range(3))
def test_the_phase_comes_from_the_timestamp_and_a_hole_is_one_gap(seed):
    seconds = MONDAY + np.cumsum(np.random.default_rng(seed).integers(300, 1500, 2000))
    seconds = seconds[(seconds < seconds[1500]) | (seconds > seconds[1500] + 3 * 3600)]
    verdict = watch(20 + 10 * np.sin(2 * np.pi * seconds / DAY) + 0.3 * noise(len(seconds), seed), seconds)
    assert verdict.story == [("gap", 1500)]
    assert verdict.flags == []


def test_missing_readings_are_not_stuck_and_doubled_ones_do_not_hide_it():
    values = 20 + np.sin(np.arange(2000) / 30) + 0.2 * noise(2000)
    sparse = watch(np.where(np.random.default_rng(1).random(2000) < 0.7, np.nan, values))
    assert "stuck" not in dict(sparse.story)
    values[1500:1600] = values[1499]
    doubled = watch(np.repeat(values, 2), np.repeat(MONDAY + 60 * np.arange(2000), 2))
    assert doubled.story == [("stuck", 3000)]
    assert (doubled.rows["status"][1::2] == "duplicate").all()


def test_different_readings_in_one_second_are_all_judged():
    values = 20 + noise(300)
    values[295] = 40
    verdict = watch(values, MONDAY + np.minimum(np.arange(300), 290))
    assert (verdict.rows["status"][290:] == "ok").all()
    assert verdict.flags == [295]


@pytest.mark.parametrize("after", [[401, 402, 403, 404], [1, 2, 3, 4]], ids=["glitch", "reset"])
def test_the_reading_after_a_counters_fall_settles_it(after):
    verdict = watch([*range(401), 0, *after], counter=True)
    assert verdict.flags == [401]
    assert verdict.alerts == {}
    np.testing.assert_allclose(verdict.rows["expected"][402:], after, atol=1.01)


def test_an_error_code_is_out_of_range_even_during_warm_up():
    verdict = watch([24, 85, 24], error_code=[85])
    assert verdict.rows["kind"].to_list() == [None, "out_of_range", None]
    assert verdict.flags == [1] and verdict.alerts == {1: "warning"}
    assert verdict.rows["expected"][2] == 24


def test_a_bearing_wraps_round_north():
    verdict = watch([357, 359, 1, 3, 358] * 40, circular=360)
    assert verdict.flags == []
    assert all(expected > 350 or expected < 10 for expected in verdict.rows["expected"][1:])
    assert watch([357, 359, 1, 3, 358] * 40 + [180], circular=360).flags == [200]
