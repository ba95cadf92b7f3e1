"""Each treatment against pandas, on rows whose verdicts are planted, so that no detector is involved."""

import numpy as np
import pandas as pd
import pytest

from streamguard import treatment
from streamguard.core.events import DEPARTURE_TRACK, FAULT_TRACK, Event
from streamguard.core.records import ROW
from streamguard.core.series import waiting
from streamguard.core.settings.loading import load_settings
from streamguard.core.settings.treating import TREATMENTS
from streamguard.core.vocabulary import DUPLICATE, KINDS, LATE, MISSING, NO_TIME

nan = np.nan
FILLING = [name for name in TREATMENTS if name != "trim"]


def judged(values, kinds=None, expected=0.0, half=5.0, seconds=None):
    """Rows with a band of `half` round `expected`. Outliers are additive unless `kinds` names their position."""
    rows = np.zeros(len(values), ROW)
    rows["position"] = np.arange(len(values))
    rows["time"] = np.array(rows["position"] if seconds is None else seconds) * 10**9
    rows["value"], rows["expected"] = values, expected
    rows["lower"], rows["upper"] = rows["expected"] - half, rows["expected"] + half
    rows["score"] = abs(rows["value"] - rows["expected"]) / half
    rows["status"][np.isnan(rows["value"])] = MISSING
    rows["kind"][rows["score"] > 1] = KINDS.index("additive")
    for at, kind in (kinds or {}).items():
        rows["kind"][at] = KINDS.index(kind)
    return rows


def clean(rows, treat, events=(), **settings):
    settings = load_settings({"treat": treat, "group": "*", "every_outlier": True, **settings})
    return treatment.cleaned(rows, settings, "a", events)


def same(found, wanted):
    np.testing.assert_allclose(found, np.asarray(wanted, float), rtol=1e-12, atol=1e-12)


@pytest.fixture(params=range(3))
def rows(request):
    """Uneven times, spikes and patches of both signs, and short holes, between good first and last readings."""
    random = np.random.default_rng(request.param)
    values = random.normal(size=2000)
    values[5:-5] += (random.random(1990) < 0.1) * random.choice([-1, 1], 1990) * random.uniform(9, 30, 1990)
    values[5:-5][random.random(1990) < 0.05] = nan
    return judged(values, expected=random.normal(0, 0.1, 2000), seconds=random.integers(30, 90, 2000).cumsum())


def frame_of(rows):
    frame = pd.DataFrame(rows, pd.to_datetime(rows["time"]))
    return frame.assign(kept=frame["value"].mask(frame["score"] > 1))


def plausible(cleaned, rows):
    """Replacements are held to the range of the good readings before them, which fades slowly, and 5% of it more."""
    found, good, low, high = cleaned.to_numpy(copy=True), [], 0, 0
    paces = pd.Series(rows["time"] / 1e9).diff().ewm(alpha=1 / 16, adjust=False).mean()
    for at, (row, fade) in enumerate(zip(rows, 2.5e-4 * np.minimum(paces / 300, 1), strict=True)):
        if found[at] != row["value"] and len(good) > 20:
            margin = 0.05 * (high - low)
            found[at] = np.clip(found[at], min(low, good[-1]) - margin, max(high, good[-1]) + margin)
        if row["score"] <= 1:
            good.append(row["value"])
            sure = (
                good[-1] if len(good) > 21 else np.median([good[0], good[0], *good][-3:])
            )  # at first, no spike counts
            low = min(low + fade * (sure - low), sure) if len(good) > 3 else sure
            high = max(high + fade * (sure - high), sure) if len(good) > 3 else sure
    return found


ORACLES = {
    "impute": lambda f: f["kept"].fillna(f["expected"]),
    "cap": lambda f: f["value"].clip(f["lower"], f["upper"]).fillna(f["expected"]),
    "trim": lambda f: f["kept"],
    "ffill": lambda f: f["kept"].ffill(),
    "bfill": lambda f: f["kept"].bfill(),
    "mean": lambda f: f["kept"].fillna(f["kept"].dropna().rolling(10, 1).mean().reindex(f.index).ffill()),
    "linear": lambda f: f["kept"].interpolate("time"),
}


@pytest.mark.parametrize("treat", ORACLES)
def test_a_treatment_equals_pandas(rows, treat):
    same(
        clean(rows, treat),
        plausible(ORACLES[treat](frame_of(rows)), rows) if treat == "cap" else ORACLES[treat](frame_of(rows)),
    )


def test_without_times_linear_counts_points(rows):
    wanted = frame_of(rows)["kept"].interpolate("linear")
    rows["time"] = NO_TIME
    same(clean(rows, "linear"), wanted)


@pytest.mark.parametrize("side", ["both", "upper", "lower"])
@pytest.mark.parametrize(("low", "high", "window"), [(0.01, 0.99, 500), (0.1, 0.75, 37), (0, 1, 20)])
def test_a_cap_to_running_quantiles_equals_pandas_and_sees_only_the_past(rows, low, high, window, side):
    rows["value"] = rows["value"].round(1)  # ties
    frame = frame_of(rows)
    past = frame["value"].dropna().rolling(window, 20)
    lower = past.quantile(low).shift().reindex(frame.index).fillna(frame["lower"]) if side != "upper" else None
    upper = past.quantile(high).shift().reindex(frame.index).fillna(frame["upper"]) if side != "lower" else None
    found = clean(rows, "cap", cap_quantiles=(low, high), treat_window=window, cap_side=side)
    same(found, plausible(frame["value"].clip(lower, upper).fillna(frame["expected"]), rows))


@pytest.mark.parametrize("limit", [1, 5])
@pytest.mark.parametrize("treat", ["ffill", "bfill", "linear"])
def test_the_fill_limit_is_that_of_pandas(treat, limit):
    values = pd.Series([1, nan, 2, *[nan] * 9, 4, nan, nan, 3])
    fill = {"ffill": values.ffill, "bfill": values.bfill, "linear": values.interpolate}[treat]
    same(clean(judged(values), treat, fill_limit=limit), fill(limit=limit))


@pytest.mark.parametrize("treat", FILLING)
@pytest.mark.parametrize(("value", "kind"), [(nan, None), (3.0, "stuck"), (-999.0, "out_of_range")])
def test_a_dead_sensor_looks_dead(treat, value, kind):
    found = clean(judged([1] * 30 + [value] * 100, dict.fromkeys(range(30, 130), kind)), treat)
    assert np.isfinite(found[30:]).sum() == (0 if treat in ("bfill", "linear") else 5)
    assert np.isnan(found[35:]).all()


def test_without_a_forecast_the_last_good_reading_stands_in():
    same(clean(judged([nan, 2, nan, 85], {3: "out_of_range"}, expected=nan), "impute"), [nan, 2, 2, 2])


@pytest.mark.parametrize("treat", TREATMENTS)
@pytest.mark.parametrize("kind", ["innovational", "level_shift", "variance_change", "pattern"])
def test_what_is_recognised_as_real_passes(treat, kind):
    assert clean(judged([0, 50, 60, 0], {2: kind}), treat)[2] == 60


@pytest.mark.parametrize(("treat", "filled"), [("bfill", 70), ("linear", 35)])
@pytest.mark.parametrize("kind", ["level_shift", "innovational", "pattern"])
def test_outliers_that_still_wait_when_their_event_proves_real_pass_too(treat, filled, kind):
    same(clean(judged([0, 50, nan, 60, 70], {4: kind}), treat), [0, 50, filled, 60, 70])


def test_kinds_are_chosen():
    rows = judged([50, 60, nan, 1], {1: "pattern", 3: "pattern"})
    same(clean(rows, "impute", treat_kinds="pattern"), [50, 0, nan, 1])


def test_probable_means_beyond_the_outer_fences():
    # Quartiles at -1 and 1 put the inner fences at 4 and the outer at 7.
    rows = judged([6.9, 7.1, -6.9, -7.1, nan], half=4)
    same(clean(rows, "impute", probable_only=True), [6.9, 0, -6.9, 0, 0])


def test_quantiles_start_afresh_at_a_level_shift():
    rows = judged([0.0] * 100 + [50] * 30, {100: "level_shift"}, expected=[0] * 101 + [50] * 29)
    same(clean(rows, "cap", cap_quantiles="0.1,0.9")[100:], [50] * 30)


def test_a_row_waits_no_longer_than_the_bound_in_points():
    same(clean(judged([1, 9, 9, 9, 5, 9, 9, 9, 9, 9, 2]), "linear", max_wait=3), [1, 2, 3, 4, 5, 9, 9, 9, 9, 9, 2])


def test_a_row_waits_no_longer_than_the_bound_in_time():
    same(clean(judged([1, 1, 9, 2, 9, 3], seconds=[0, 1, 2, 30, 31, 10_000]), "bfill"), [1, 1, 2, 2, 9, 3])


def test_at_the_end_waiting_rows_stand():
    same(clean(judged([1, 9, nan]), "linear"), [1, 9, nan])


@pytest.mark.parametrize("treat", TREATMENTS)
def test_a_duplicate_goes_as_its_original_and_a_late_reading_as_it_came(treat):
    rows = judged([1, 50, 50, 4, 2], {2: None}, seconds=[5, 6, 6, 0, 7])
    rows["status"][2:4], rows["score"][2:4] = (DUPLICATE, LATE), nan
    original = clean(judged([1, 50, 2]), treat)[1]
    same(clean(rows, treat), [1, original, original, 4, 2])


@pytest.mark.parametrize(("treat", "wanted"), [("linear", 2), ("mean", 359), ("cap", 3)])
def test_a_bearing_is_treated_round_north(treat, wanted):
    rows = judged([2, 356, 90, 8], expected=358)
    rows["score"], rows["kind"][[0, 1, 3]] = [0.8, 0.4, 18, 0.9], 0
    rows["upper"] = 3
    assert clean(rows, treat, circular=360)[2] == pytest.approx(wanted)


def test_a_rule_gives_a_series_its_own_treatment():
    rules = [{"match": "a", "treat": "mean", "treat_window": 2}, {"match": "b", "treat": "trim"}]
    rows, settings = judged([1, 2, 4, 50]), load_settings({"series": rules, "every_outlier": True})
    same([treatment.cleaned(rows, settings, name)[3] for name in "abc"], [3, nan, 50])


def event(kind, start, end, track=DEPARTURE_TRACK, magnitude=nan, rate=nan):
    times = start * 10**9, end * 10**9
    return Event("a", track, True, kind, None, start, *times, start, end, 0, magnitude, 2, 0, 0, 0, 0, rate)


def test_hindsight_treats_an_event_by_its_last_kind_from_its_first_point():
    rows = judged([0, 50, 0, 40, 20, 0, 3, 3, 3, 0], {4: "innovational", 8: "stuck"})
    events = [event("additive", 1, 1), event("additive", 3, 3), event("innovational", 3, 4)]
    events.append(event("stuck", 6, 8, FAULT_TRACK))
    same(clean(rows, "impute"), [0, 0, 0, 0, 20, 0, 3, 3, 0, 0])
    same(clean(rows, "impute", events, hindsight=True), [0, 0, 0, 40, 20, 0, 0, 0, 0, 0])


def test_intervention_keeps_what_the_effect_does_not_explain():
    noise = np.random.default_rng(0).normal(size=12)
    rows = judged(noise + np.r_[0, 0, 40 * 0.5 ** np.arange(8), 0, 0])
    shock = event("innovational", 2, 9, magnitude=40, rate=0.5)
    same(clean(rows, "impute", [shock], hindsight=True, intervene=True), noise)


def test_queues_keep_their_rows_under_another_wait():
    queues = np.zeros(1, waiting.layout(3))
    queues["cursor"], queues["rows"]["value"] = (3, 2), [2, 0, 0, 1]
    moved = waiting.resized(queues, waiting.layout(2))[0]
    assert moved["cursor"].tolist() == (0, 2)
    assert moved["rows"]["value"][:2].tolist() == [1, 2]
    assert waiting.resized(queues, waiting.layout(1)) is None
