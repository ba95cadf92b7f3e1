import numpy as np
import polars as pl
import pytest
from rigs import NOISE, readings, rig, run
from scipy.signal import lfilter

import streamguard
from streamguard.core.events import GROUP_TRACK


def test_an_event_names_the_member_and_what_the_others_imply():
    truth = rig()
    values = truth.copy()
    values[1000:1010, 2] += 4
    result = run(readings(values), treat="regress")
    assert result.joint == [("s2", at) for at in range(1000, 1010)]
    assert result.alerts == [("s2", 1000, "warning")]
    [event] = result.events
    assert (event.series, event.kind, event.start_position, event.points, event.closed) == (
        "s2",
        "joint",
        1000,
        10,
        True,
    )
    assert 3.5 < event.magnitude < 5.5
    flagged = result.rows.filter(kind="joint")
    assert abs(flagged["clean"] - truth[1000:1010, 2]).max() < 4 * NOISE
    assert flagged.select(((pl.col("clean") == pl.col("expected")) & (pl.col("value") > pl.col("upper"))).all()).item()


@pytest.mark.parametrize(("learn_for", "alerts"), [("999m", [1000, 1300]), ("1100m", [1300]), ("1d", [])])
def test_a_member_that_is_still_learning_has_events_and_no_alerts(learn_for, alerts):
    values = rig()
    values[[*range(1000, 1010), *range(1300, 1310)], 2] += 4
    result = run(readings(values), learn_for=learn_for)
    assert [event.start_position for event in result.events] == [1000, 1300]
    assert [at for _, at, _ in result.alerts] == alerts


def test_readings_marked_normal_raise_no_joint_alert(tmp_path):
    values = rig()
    values[1000:1010, 2] += 4
    table = readings(values)
    start, end = table.filter(pl.col("origin").is_in([990, 1020]), series="s2")["timestamp"]
    (tmp_path / "logbook.csv").write_text(f"series,start,end,action\ns2,{start.isoformat()},{end.isoformat()},normal\n")
    rows = streamguard.detect(table.drop("origin"), group="*", logbook=str(tmp_path / "logbook.csv"))
    assert "joint" in rows["kind"] and rows["alert"].is_null().all()


def test_an_event_that_is_open_at_the_end_is_written_as_it_stands():
    values = rig()
    values[-10:, 2] += 4
    assert [(event.points, event.closed) for event in run(readings(values)).events] == [(10, False)]


@pytest.mark.parametrize("length", [5, 100])
def test_two_members_at_fault_make_two_events_and_one_alert(length):
    values = rig(size=8)
    values[1000 : 1000 + length, [1, 6]] += [5, -6]
    result = run(readings(values))
    assert sorted(event.series for event in result.events) == ["s1", "s6"]
    assert len(result.alerts) == 1


def test_a_shift_too_small_for_one_frame_is_found_and_dated():
    values = rig()
    values[1000:1080, 4] += 0.9
    result = run(readings(values))
    [event] = result.events
    assert (event.series, event.severity) == ("s4", "warning")
    assert abs(event.start_position - 1000) < 12
    assert abs(event.end_position - 1080) < 12
    assert not event.lower <= event.value <= event.upper


def test_a_shift_that_no_other_member_contradicts_is_told_but_not_treated():
    values = np.random.default_rng(0).normal(size=(2000, 6))
    values[1000:, 3] += 2
    result = run(readings(values), treat="regress")
    name, at, _ = result.alerts[0]
    assert (name, result.joint) == ("s3", [])
    assert 1000 <= at < 1025
    assert result.rows["treated"].sum() < 3
    assert result.alerts[-1][1] < 1025
    assert result.rows.filter("outlier")["origin"].max() < 1150  # its own pattern, and then the group's


def test_a_disagreement_that_grows_escalates_once_and_only_the_first_time():
    values = rig(4000)
    for at in (1000, 3000):
        values[at : at + 100, 2] += np.repeat([2.5, 7], 50)
    joint = run(readings(values)).rows.filter(kind="joint").drop_nulls("alert")
    assert joint["alert"].to_list() == ["warning", "critical", "warning"]
    assert 1050 < joint["origin"][1] < 1070


@pytest.mark.parametrize("seed", range(4))
def test_a_member_that_turns_noisy_raises_one_alert(seed):
    values = rig(seed=seed)
    values[1000:1150, 1] += 8 * NOISE * np.random.default_rng(seed).normal(size=150)
    assert [name for name, _, alert in run(readings(values)).alerts if alert == "warning"] == ["s1"]


def test_a_small_shift_in_several_members_raises_one_alert():
    values = rig(size=12)
    values[1000:1100, [1, 5, 9]] += [1, -0.9, 0.8]
    result = run(readings(values))
    assert {event.series for event in result.events} >= {"s1", "s5"}
    assert len(result.alerts) == 1


@pytest.mark.parametrize("length", [1, 8, 500])
def test_a_fault_in_every_member_raises_one_alert(length):
    values = rig()
    values[1000 : 1000 + length] += 200
    result = run(readings(values))
    assert [alert for _, _, alert in result.alerts] in (["warning"], ["critical"], ["warning", "critical"])
    assert {event.series for event in result.events if event.severity} == {name for name, _, _ in result.alerts}
    assert len({event.series for event in result.events}) == 6


def test_a_spike_keeps_its_own_kind_blames_no_other_and_is_regressed():
    values = rig()
    truth, values[1000, 3] = values[1000, 3], 1e200
    result = run(readings(values), treat="regress")
    assert result.joint == []
    assert result.rows.filter(series="s3")["clean"][1000] == pytest.approx(truth, abs=4 * NOISE)


@pytest.mark.parametrize("step", [4, 200])
def test_a_lasting_offset_is_adopted_and_the_member_is_watched_again(step):
    values = rig(3000)
    values[1000:, 1] += step
    values[2000:2003, 1] -= 4
    result = run(readings(values), treat="impute")
    assert {(name, at) for name, at, _ in result.alerts if at > 1030} == {("s1", 2000)}
    assert result.rows.filter("treated", pl.col("origin") > 1300)["origin"].to_list() == [2000, 2001, 2002]


def test_constant_and_duplicate_members_do_no_harm():
    values = rig()
    values = np.column_stack([values, np.full(1500, 7.0), values[:, 0], 1.8 * values[:, 1] + 32])
    values[1000, 4] += 4
    values[1200, 7] += 1
    result = run(readings(values))
    assert result.joint == [("s4", 1000), ("s7", 1200)]
    assert result.rows["score"].is_finite().all()


@pytest.mark.parametrize(("size", "length", "alerts"), [(5.5, 1, 0), (12, 1, 1), (5.5, 40, 1)])
def test_a_steady_members_marginal_outlier_alerts_only_if_it_stays(size, length, alerts):
    values = np.random.default_rng(0).normal(size=(1500, 6))
    values[1000] = 0
    values[1000 : 1000 + length, 2] += size
    result = run(readings(values))
    assert len([at for _, at, _ in result.alerts[:1] if 1000 <= at < 1005]) == alerts


def test_in_a_pair_the_member_that_jumped_is_blamed():
    random = np.random.default_rng(0)
    values = lfilter([1], [1, -0.95], random.normal(size=2000))[:, None] + 0.1 * random.normal(size=(2000, 2))
    values[1000:1004, 0] += 3
    values[1500:1504, 1] += 3
    assert [event.series for event in run(readings(values)).events] == ["s0", "s1"]


@pytest.mark.parametrize("member", range(2))
def test_in_a_pair_without_memory_the_member_further_from_its_usual_value_is_blamed(member):
    random = np.random.default_rng(0)
    values = random.normal(size=(4000, 1)) + 0.05 * random.normal(size=(4000, 2))
    values[1000::200], values[1000::200, member] = 0.5, -2.5
    assert run(readings(values)).joint == [(f"s{member}", at) for at in range(1000, 4000, 200)]


@pytest.mark.parametrize(
    ("rule", "rows", "alerts"),
    [
        ({"direction": "down"}, 0, 0),
        ({"min_deviation": 8}, 0, 0),
        ({"sensitivity": 0.2}, 0, 0),
        ({"alerts": False}, 3, 0),
    ],
)
def test_a_members_settings_hold_in_its_group(rule, rows, alerts):
    values = rig()
    values[1000:1003, 2] += 4
    result = run(readings(values), series=[{"match": "s2", **rule}])
    assert (len(result.joint), len(result.alerts)) == (rows, alerts)


STEPS = 20_000
HEALTHY = {
    "related": lambda noise: rig(STEPS, 8),
    "unrelated": lambda noise: noise,
    "unrelated, slow": lambda noise: lfilter([1], [1, -0.98], noise, axis=0),
    "unrelated walks": lambda noise: noise.cumsum(axis=0),
    "one shared walk": lambda noise: noise[:, :1].cumsum(axis=0) + np.roll(noise, 100, axis=0),
    "related, with slow residuals": lambda noise: rig(STEPS, 8) + lfilter([0.3], [1, -0.95], noise, axis=0),
    "unrelated cycles": lambda noise: noise + 10 * np.sin(np.arange(STEPS)[:, None] / np.arange(20, 260, 30)),
}


@pytest.mark.parametrize("shape", HEALTHY)
def test_a_healthy_group_raises_at_most_one_alert_in_10_000_steps(shape):
    values = HEALTHY[shape](np.random.default_rng(5).normal(size=(STEPS, 8)))
    assert len(run(readings(values)).alerts) <= STEPS / 10_000


def load(noise):
    return lfilter([0.3], [1, -0.95], noise[:, :1], axis=0)


AWKWARD = {
    "curved": lambda noise: (5 + load(noise)) ** [1, 2, 3, 1] * (1 + 0.01 * noise[:, 4:]),
    "noisier when higher": lambda noise: np.exp(load(noise) + 0.1 * noise[:, 1:]),
    "coarsely rounded": lambda noise: np.round(rig(STEPS) / 4),
    "skewed": lambda noise: np.exp(0.6 * noise),
    "mostly one value": lambda noise: np.round(20.2 + 0.3 * noise),
}


@pytest.mark.parametrize("shape", AWKWARD)
def test_a_group_that_is_far_from_normal_adds_at_most_one_alert_in_10_000_steps(shape):
    events = run(readings(AWKWARD[shape](np.random.default_rng(5).normal(size=(STEPS, 8))))).events
    assert sum(event.track == GROUP_TRACK and bool(event.severity) for event in events) <= STEPS / 10_000


def test_skewed_members_do_not_keep_a_group_alerting():
    values = AWKWARD["skewed"](np.random.default_rng(5).normal(size=(STEPS, 8)))
    assert len(run(readings(values)).alerts) <= len(run(readings(values), group=None).alerts) / 3 + 2


def test_a_fault_is_still_found_in_a_curved_relation():
    values = AWKWARD["curved"](np.random.default_rng(5).normal(size=(3000, 8)))
    at = 2000 + abs(values[2000:, 0] - 5).argmin()
    values[at : at + 3, 3] += 0.5
    assert {("s3", at + step) for step in range(3)} <= set(run(readings(values)).joint)


def test_heavy_tails_do_not_keep_a_group_alerting():
    values = rig(STEPS, 8) + NOISE * np.random.default_rng(5).standard_t(4, (STEPS, 8))
    assert run(readings(values)).rows.filter(kind="joint")["alert"].count() <= STEPS / 10_000
