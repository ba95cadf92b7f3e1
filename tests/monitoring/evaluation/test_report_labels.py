import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made_up import HOUR, START, calm, faulty, history, readings

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.monitoring.evaluation.labels import Window, read_windows, with_labels
from streamguard.monitoring.evaluation.scores import live_tallies, tally


def mask(*places, length=1000):
    marks = np.zeros(length, bool)
    for place in places:
        marks[place] = True
    return marks


@pytest.fixture(scope="module")
def past():
    return history(calm(count=1000))


def test_an_incident_counts_once_and_one_flag_does_not_stand_for_all_of_it(past):
    label = mask(slice(200, 220), slice(400, 410), slice(600, 605), 800)
    alerts = mask(204, 210, 412, 500, 900, 950)

    figures = tally(past, label, alerts * 2.0, alerts).figures()

    assert (figures["incidents"], figures["found"], figures["false_alerts"]) == (4, 2, 3)
    assert (figures["precision"], figures["recall"], figures["f1"]) == (2 / 5, 2 / 4, 4 / 9)
    assert (figures["median_delay_points"], figures["median_delay_seconds"]) == (8, 8 * HOUR)
    assert figures["point_f1"] == 2 * 2 / (6 + 36)
    assert figures["average_precision"] == pytest.approx(2 / 36 * 2 / 6 + 34 / 36 * 36 / 1000)


def test_one_alert_finds_only_one_of_two_close_incidents(past):
    assert tally(past, mask(300, 303), np.zeros(1000), mask(304)).figures()["found"] == 1


def test_other_methods_are_scored_without_the_tuning_of_the_one_in_use():
    values = faulty()

    def tallies(**options):
        return live_tallies(replace(history(values, **options), label=values != calm()))

    assert tallies(method="zscore", threshold=50, window=900)["iqr"] == tallies(method="iqr")["iqr (in use)"]


def slow_nab(windows, alerts, length):
    def sigmoid(position):
        return -1 if position > 3 else 2 / (1 + math.exp(5 * position)) - 1

    alerts = [alert for alert in alerts if alert >= 0.15 * length]
    score = 0
    for first, last in windows:
        inside = [alert for alert in alerts if first <= alert <= last]
        score += sigmoid(-(last - inside[0] + 1) / (last - first + 1)) / sigmoid(-1) if inside else -1
    for alert in alerts:
        if not any(first <= alert <= last for first, last in windows):
            before = [(first, last) for first, last in windows if last < alert]
            score += 0.11 * (sigmoid((alert - before[-1][1]) / (before[-1][1] - before[-1][0])) if before else -1)
    return 100 * (score + len(windows)) / (2 * len(windows))


def test_the_nab_score_equals_a_slow_version_and_runs_from_silence_to_perfection(past):
    windows = [(300, 339), (500, 519), (800, 859)]
    label = mask(*(slice(first, last + 1) for first, last in windows))

    def score(alerts):
        return tally(past, label, np.zeros(1000), mask(*alerts)).figures()["nab_score"]

    assert (score([]), score([300, 500, 800])) == (0, pytest.approx(100))
    for seed in range(30):
        alerts = sorted(np.random.default_rng(seed).choice(1000, 12, replace=False))
        assert score(alerts) == pytest.approx(slow_nab(windows, alerts, 1000))


def hours(count):
    return (START + count * HOUR) * 10**9


@pytest.mark.parametrize(
    "text",
    [
        "series,start,end\na,2024-03-04T02:00:00Z,2024-03-04T05:00:00Z\n",
        "\ufeffIncidents\r\n\r\n Start ;END;Note;Series\r\n2024-03-04 02:00;2024-03-04 05:00;pump;a\r\n;;;\r\n",
        f"series\tfrom\tto\na\t{START + 2 * HOUR}\t{START + 5 * HOUR}",
        '{"a": [["2024-03-04 02:00:00.000000", "2024-03-04 05:00:00.000000"]], "b": []}',
        '[{"series": "a", "start": "2024-03-04T03:00:00+01:00", "end": "2024-03-04T06:00:00+01:00"}]',
        '{"series": "a", "start": "2024-03-04T02:00:00Z", "end": "2024-03-04T05:00:00Z", "kind": "gap"}\n',
    ],
)
def test_windows_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "windows").write_bytes(text.encode())
    assert read_windows(tmp_path / "windows", Settings(), timed=True) == [Window("a", hours(2), hours(5))]


def test_a_window_of_dates_takes_in_its_last_day_in_the_given_zone(tmp_path):
    (tmp_path / "windows").write_text("start,end\n2024-03-05,2024-03-05\n")
    windows = read_windows(tmp_path / "windows", Settings(timezone="Europe/Berlin"), timed=True)
    assert windows == [Window(None, hours(23), hours(47) - 1)]


@pytest.mark.parametrize(
    ("text", "timed", "cause"),
    [
        ("when,until\n1,2\n", True, "no row names the columns start and end"),
        ("start,end\n2024-03-04T02:00:00Z,\n", True, "window 1 has no end"),
        ("start,end\n2024-03-04T02:00:00Z,soon\n", True, "'soon' in window 1 is not a time"),
        ("start,end\n1,2\n9,3\n", False, "window 2 ends before it starts"),
        ("start,end\n2024-03-04,2024-03-05\n", False, "should be a position"),
        ("[1, 2]", False, "1 is not a start and an end"),
        ('{"a": [[1, 2]', False, "line 1"),
    ],
)
def test_a_wrong_file_of_windows_is_refused_with_the_cause(tmp_path, text, timed, cause):
    (tmp_path / "windows").write_text(text)
    with pytest.raises(StreamguardError, match=cause):
        read_windows(tmp_path / "windows", Settings(), timed)


@pytest.mark.parametrize(("step", "place"), [(HOUR, hours), (None, int)])
def test_windows_label_their_series_with_both_ends_included(step, place):
    rows = readings({name: np.zeros(10) for name in ("a", "b1", "b2")}, step)
    spans = [("a", 1, 3), ("a", 2, 2), ("b*", 5, 5), (None, 9, 20)]
    labelled, _ = with_labels(rows, [Window(series, place(first), place(last)) for series, first, last in spans])
    found = {name: labelled.filter(pl.col("series") == name)["label"].arg_true().to_list() for name in ("a", "b2")}
    assert found == {"a": [1, 2, 3, 9], "b2": [5, 9]}


def test_a_window_over_a_gap_marks_the_next_reading():
    rows = readings({"a": np.zeros(10)})[[0, 1, 2, 8, 9]]
    windows = [Window("a", hours(first), hours(last)) for first, last in ((-9, -5), (4, 6), (20, 30))]
    assert with_labels(rows, windows)[0]["label"].to_list() == [False, False, False, True, False]


def test_windows_that_label_nothing_are_refused():
    with pytest.raises(StreamguardError, match="No reading lies within"):
        with_labels(readings({"a": np.zeros(10)}), [Window("other", hours(1), hours(2))])
