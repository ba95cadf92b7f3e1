"""By default only what is implausible is overwritten, and only by what is plausible."""

import numpy as np
import polars as pl
import pytest

import streamguard
from streamguard.core.settings.treating import TREATMENTS
from streamguard.treatment.precedent import MARGIN
from tests.detection.sensors import MONDAY, daily, noise, watch
from tools.fit import habits

both_ways = pytest.mark.parametrize(
    "settings", [{"treat": "impute"}, {"treat": "linear"}, {"treat": "impute", "hindsight": True}], ids=str
)


def treated(values, **settings):
    return watch(values, every=600, **settings).rows["treated"].arg_true().to_list()


@both_ways
def test_a_wild_glitch_is_caught_the_tenth_time_too(settings):
    values, glitches = daily(4000), list(range(300, 4000, 370))
    values[glitches] = 5000
    assert treated(values, **settings) == glitches


@both_ways
def test_a_storm_passes_and_so_does_the_next(settings):
    values = 10 + 0.05 * noise(3000)
    for start in (1000, 2000):
        values[start : start + 40] += 30 * np.hanning(40)
    spared = treated(values, **settings)
    assert spared == [] if settings != {"treat": "impute"} else len(spared) <= 6 and max(spared) < 1020


@both_ways
def test_a_switch_passes_once_it_is_known(settings):
    values = 5 + 60 * (np.cumsum(np.r_[[0] * 100, np.random.default_rng(0).random(3900) < 0.005]) % 2) + noise(4000)
    first = int(np.argmax(values > 30))
    assert treated(values, **settings) == (list(range(first, first + 3)) if settings == {"treat": "impute"} else [])


def test_a_known_switch_to_ten_times_the_level_is_no_slipped_decimal_point():
    values = np.where(np.arange(4000) % 170 < 120, 100, 1000) + noise(4000)
    glitches = list(range(400, 4000, 340))
    values[glitches] = 90_000
    assert treated(values, treat="impute") == [120, 121, 122, *glitches]


def test_a_kettle_passes_from_its_third_time():
    values, starts = 100 + 5 * noise(4000), np.arange(300, 4000, 310)
    for start in starts:
        values[start : start + 3] += 2000
    assert max(treated(values, treat="impute")) < starts[2]


@both_ways
def test_a_nightly_job_passes_from_its_third_night_and_a_glitch_of_its_size_does_not(settings):
    values, jobs = 10 + noise(3000), np.arange(160, 3000, 144) + np.resize([0, 1, 0], 20)
    values[jobs] = 500 * np.resize([1, 1.2, 0.9, 1.1], 20)
    values[2250] = 500
    assert treated(values, **settings) == [*jobs[:2], 2250]


def test_a_daily_switch_is_remembered_however_fast_the_readings_come():
    values = 5 + noise(60_000) + 100 * (np.arange(60_000) % 28_800 // 300 == 3)
    assert watch(values, every=3, treat="impute").rows["treated"].arg_true().to_list() == [900, 901, 902]


def test_a_wiggle_passes_in_a_smooth_series_however_sudden_it_is():
    values = 8 + np.sin(2 * np.pi * np.arange(3000) / 576) + 0.002 * noise(3000)
    values[[1150, 1730, 2300]] += 0.15
    rows = watch(values, every=600, treat="impute").rows
    assert rows["outlier"][[1150, 1730, 2300]].all() and not rows["treated"].any()


@pytest.mark.parametrize("is_absent", [False, True])
def test_a_series_may_move_on_while_it_is_not_seen(is_absent):
    values, seen = (
        50 + 15 * np.sin(2 * np.pi * np.arange(3000) / 576) + 0.02 * noise(3000),
        np.arange(3000) // 100 != 23,
    )
    values[~seen] = np.nan
    at = np.flatnonzero(seen | (not is_absent))
    rows = watch(values[at], MONDAY + 600 * at, treat="impute").rows
    assert not rows.drop_nulls("value")["treated"].any()


def test_a_sensor_that_has_made_errors_loses_the_benefit_of_the_doubt_and_with_hindsight_any_does():
    values = 20 + noise(3000)
    values[2499:2503] = 20, 24.6, 24.6, 20
    assert treated(values, treat="impute") == []
    assert treated(values, treat="impute", hindsight=True) == [2500, 2501]
    glitches = list(range(500, 2400, 190))
    values[glitches] = 200
    assert treated(values, treat="impute") == [*glitches, 2500, 2501]


def test_a_wild_burst_that_was_let_pass_does_not_hide_later_glitches():
    values = daily(3000)
    values[1000:1004], values[1500] = 50_000, 1000
    assert treated(values, treat="impute") == [1000, 1001, 1002, 1500]


@pytest.mark.parametrize("code", [-9999, -3000])
def test_what_has_never_been_negative_stays_so_however_wide_its_range(code):
    values = 20_000 + 40_000 * (np.arange(3000) % 144 < 60) + 500 * noise(3000)
    values[2550] = code
    assert treated(values, treat="impute")[-1] == 2550


def test_a_first_frost_passes():
    values = np.linspace(20, -3, 3000) + 4 * np.sin(2 * np.pi * np.arange(3000) / 144) + 0.1 * noise(3000)
    assert treated(values, treat="impute") == []


@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_that_keeps_dropping_out_is_mended(seed):
    values, bad = daily(3000, seed), np.random.default_rng(seed).random(3000) < 0.08
    rows = watch(np.where(bad, 0, values), every=600, treat="impute").rows[500:]
    assert rows["clean"].min() > 25 and rows["treated"].to_numpy()[~bad[500:]].mean() < 0.005


def test_a_surprise_within_what_the_series_does_passes_unless_every_outlier_is_asked_for():
    values = 20 + 50 * (np.arange(3000) % 144 < 60) + noise(3000)
    values[2550] += 15
    assert 2550 not in treated(values, treat="impute")
    assert 2550 in treated(values, treat="impute", every_outlier=True)


def test_with_hindsight_a_pulse_that_rises_and_falls_is_real_and_a_needle_is_not():
    values = daily(3000)
    values[1000:1003] += [40, 90, 35]
    values[2000] += 400
    assert treated(values, treat="impute", hindsight=True) == [2000]


def test_a_return_from_a_long_fault_passes():
    values = 8 + np.sin(np.arange(3000) / 23) / 2 + 0.02 * noise(3000)
    values[1500:1900] *= 10
    assert treated(values, treat="impute") == [1500, 1501, 1502]


def test_where_bad_readings_are_common_they_are_judged_by_their_time():
    truth = 100 + 200 * (np.arange(6000) % 144 < 70) + 10 * noise(6000)
    bad = np.random.default_rng(1).random(6000) < 0.1
    clean = watch(truth * np.where(bad, 2, 1), every=600, treat="impute").rows["clean"].to_numpy()
    assert np.mean(abs(clean - truth)[1000:][bad[1000:]] < 50) > 0.9


def test_a_freeze_is_deleted_in_mid_course_and_not_at_a_floor():
    values = 5 + 5 * np.sin(2 * np.pi * np.arange(3000) / 144) + 0.05 * noise(3000)
    values[1548:1700], values[2592:2800] = 0.02, values[2591]
    rows = watch(values, every=600, treat="impute").rows
    assert set(rows["kind"][1560:1700]) == {"stuck"} and not rows["treated"][1548:1700].any()
    assert rows["clean"][2640:2800].is_null().all()


@pytest.mark.parametrize("hindsight", [False, True])
@pytest.mark.parametrize("treat", TREATMENTS)
@pytest.mark.parametrize("seed", range(4))
def test_no_replacement_lies_outside_the_trusted_range_and_its_margin(seed, treat, hindsight):
    random = np.random.default_rng(seed)
    tables = []
    for name in "ab":
        values = np.resize(habits.healthy(random).values, 2500)
        for at in random.integers(100, 2480, 25):
            wrong = (np.nan, -9999, 10 * values[at], values[at] + random.normal(0, 3) * np.nanstd(values[:100]) * 9)
            values[at : at + random.choice([1, 1, 2, 3, 12])] = wrong[random.integers(4)]
        tables.append(pl.DataFrame({"timestamp": MONDAY + 600 * np.arange(2500), "series": name, "value": values}))
    settings = {"group": "*"} if treat == "regress" else {"intervene": seed == 1, "every_outlier": seed == 2}
    settings |= {"cap_quantiles": "0.01,0.99"} if treat == "cap" and seed == 3 else {}
    rows = streamguard.detect(pl.concat(tables).sort("timestamp"), treat=treat, hindsight=hindsight, **settings)
    assert rows["treated"].sum() > 20
    for own in rows.partition_by("series"):
        is_trusted = ~own["treated"] | ("cap_quantiles" in settings and own["score"].le(1).fill_null(False))
        trusted = own.filter(is_trusted, pl.col("kind").ne_missing("out_of_range"))["value"]
        replacements, margin = own.filter("treated")["clean"].drop_nulls(), MARGIN * (trusted.max() - trusted.min())
        assert replacements.is_between(trusted.min() - margin, trusted.max() + margin).all()
        assert trusted.min() < 0 or (replacements >= 0).all()
