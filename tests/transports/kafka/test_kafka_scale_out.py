"""Several workers share the partitions, hand them over, and find series that span them."""

import json
import os
import re
import signal
from functools import partial

import pytest
from kafka_rig import (
    CLIENTS,
    SHORT_SESSION,
    SHORT_WAIT,
    START,
    TREAT,
    by_series,
    finish_as_clean_runs,
    seconds,
    sensors,
    side_by_side,
    slices,
    wait_for,
)

STRAY = 21.0625


def _pair(rig, *options):
    """Two workers that have shared out the partitions."""
    workers = [rig.start(rig.in_group(*options)) for _ in range(2)]
    wait_for(lambda: sorted(map(_share, workers)) == [1, 2], "two workers to share the partitions")
    return workers


def _share(worker):
    assert worker.process.is_alive(), worker.said
    return int(re.findall(r"Reading (\d) of", "Reading 0 of" + worker.said)[-1])


def _gauges(worker):
    return sum(line.startswith("streamguard_value{") for line in worker.get("/metrics").splitlines())


def test_a_worker_is_added_and_one_is_killed(rigs):
    readings = sensors(600)
    side_by_side(partial(_add_one_and_kill_one, slices(readings, 6)), rigs)
    finish_as_clean_runs(rigs, readings, *TREAT)


def _add_one_and_kill_one(parts, rig, delivery):
    rig.create(rig.input, 3)
    options = (*delivery, *TREAT, *SHORT_SESSION)
    first = rig.start(rig.in_group(*options, "--metrics", 0))
    rig.send_keyed(parts[0])
    rig.wait_for_commit(len(parts[0]))
    wait_for(lambda: _gauges(first) == 6, "a gauge for each series")
    second = rig.start(rig.in_group(*options))
    rig.send_keyed(parts[1])
    wait_for(lambda: _share(first) + _share(second) == 3 and _share(second), "the hand-over")
    rig.send_keyed(parts[2])
    rig.wait_for_commit(3 * len(parts[0]))
    wait_for(lambda: _gauges(first) == 2 * _share(first), "the gauges of handed-over series to go")
    rig.send_keyed(parts[3])
    first.kill()
    rig.send_keyed(parts[4])
    rig.wait_for_commit(5 * len(parts[0]))
    second.stop()
    rig.send_keyed(parts[5])


def test_a_worker_that_wakes_after_losing_its_partitions_spoils_nothing(exact_rigs):
    readings = sensors(400)
    side_by_side(partial(_freeze_one_of_two, readings), exact_rigs)
    finish_as_clean_runs(exact_rigs, readings, *TREAT)


def _freeze_one_of_two(readings, rig, delivery):
    rig.create(rig.input, 3)
    parts, options = slices(readings, 4), (*delivery, *TREAT, *SHORT_SESSION, "--state-every", "0")
    sleeper, other = _pair(rig, *options)
    rig.send_keyed(parts[0])
    rig.wait_for_commit(len(parts[0]))
    rig.send_keyed(parts[1])
    os.kill(sleeper.process.pid, signal.SIGSTOP)
    rig.send_keyed(parts[2])
    rig.wait_for_commit(3 * len(parts[0]))
    takeovers = sleeper.said.count("partitions in group")
    os.kill(sleeper.process.pid, signal.SIGCONT)
    sleeper.wait_to_say("partitions in group", takeovers + 1)
    rig.send_keyed(parts[3])
    rig.wait_for_commit(len(readings))
    sleeper.stop()
    other.stop()


def test_a_partition_that_is_added_is_read_whole(rig):
    rig.create(rig.input, 2)
    readings = sensors(100)
    worker = rig.start(rig.in_group("--from", "latest", "--kafka", "metadata.max.age.ms=1500"))
    worker.wait_to_say("Reading 2 of 2")
    rig.grow(rig.input, 3)
    rig.send_keyed(readings)
    rig.wait_for_commit(len(readings))
    worker.stop()
    rig.assert_as_clean_run(readings, repeats=False)


@pytest.mark.parametrize("split", ["no keys", "a group"])
def test_split_input_is_refused_until_one_worker_is_left(exact_rigs, split):
    readings, judging = sensors(200), ("--group", "s*") if split == "a group" else ()
    side_by_side(partial(_split_between_two, readings, judging), exact_rigs)
    finish_as_clean_runs(exact_rigs, readings, *judging)


def _split_between_two(readings, judging, rig, delivery):
    rig.create(rig.input, 3)
    workers = _pair(rig, *delivery, *judging, "--merge-wait", "3s")
    (rig.send_keyed if judging else rig.send_unkeyed)(readings)
    (refuser,) = wait_for(lambda: [each for each in workers if not each.process.is_alive()], "a refusal")
    assert refuser.status() == 1
    assert "run one worker" in refuser.said and "the same key" in refuser.said
    workers.remove(refuser)
    rig.wait_for_commit(len(readings))
    workers[0].stop()


def _pumps(points):
    """Messages of three devices, with two fields each."""
    return [
        {"timestamp": flow["timestamp"], "device": f"d{flow['series'][1]}", "flow": flow["value"], "head": 5}
        for flow in sensors(points, count=3)
    ]


def _send_by_device(rig, messages):
    rig.send(messages, [each["device"] for each in messages], [int(each["device"][1]) for each in messages])


def test_strays_are_counted_and_passed_on_and_the_pool_goes_on(exact_rigs):
    messages, judging = _pumps(300), (*TREAT, "--group-by", "device")
    side_by_side(partial(_send_strays_to_two, slices(messages, 3), judging), exact_rigs)
    for rig, delivery in exact_rigs.items():
        rig.finish(*delivery, *judging)
        rows, wanted = rig.records(rig.rows), rig.clean_run(messages, *judging)[0]
        assert [row["status"] for row in rows if row["value"] == STRAY] == ["warmup"] * 4
        assert by_series(row for row in rows if row["value"] != STRAY) == by_series(wanted)


def _send_strays_to_two(parts, judging, rig, delivery):
    rig.create(rig.input, 3)
    workers, stray = _pair(rig, *delivery, *judging, *SHORT_WAIT, "--metrics", 0), {"flow": STRAY, "head": STRAY}
    # Partition 1 is the only one of its worker. One stray comes before all else of its device, and one has no key.
    rig.send([parts[0][0] | stray], keys=["d1"], partitions=[1])
    rig.wait_for_commit(1)
    _send_by_device(rig, parts[0])
    rig.send([parts[1][1] | stray], partitions=[2])
    _send_by_device(rig, parts[1])
    rig.wait_for_commit(2 * len(parts[0]) + 2)
    for worker in workers:
        wait_for(lambda worker=worker: "streamguard_strays_total 2.0" in worker.get("/metrics"), "the count")
    wait_for(lambda: sum(row["value"] == STRAY for row in rig.records(rig.rows)) == 4, "rows that waited in a group")
    said = "".join(worker.said for worker in workers)
    assert re.search("/1 holds the group .*d0", said) and re.search("/2 holds the group .*d1", said)
    for worker in workers:
        worker.process.terminate()
    assert [worker.status() for worker in workers] == [0, 0]
    _send_by_device(rig, parts[2])


def test_a_stray_that_one_worker_has_judged_lets_others_join_and_so_does_a_device_without_keys(exact_rigs):
    readings = sensors(200)
    side_by_side(partial(_scale_out_after_a_stray, slices(readings, 2)), exact_rigs)
    for rig, delivery in exact_rigs.items():
        rig.finish(*delivery, *TREAT)  # one worker is handed both parts of that device, and rows wait in each
        rows = by_series(rig.records(rig.rows))
        assert len(rows.pop("s9")) == 90 and rows == by_series(rig.clean_run(readings, *TREAT)[0])


def _scale_out_after_a_stray(parts, rig, delivery):
    rig.create(rig.input, 3)
    partitions = [int(reading["series"][1]) % 3 for reading in parts[0]]
    partitions[300] = 1
    rig.send(parts[0], keys=["any"] * len(partitions), partitions=partitions)
    assert rig.start(rig.in_group("--stop-at-end", *delivery, *TREAT)).status() == 0
    workers = _pair(rig, *delivery, *TREAT, *SHORT_WAIT)
    keyless = [{"timestamp": START + n, "series": "s9", "value": n % 7 if n < 87 else None} for n in range(90)]
    # Partition 1 is the only one of its worker, which so hears of the division before it has the series itself.
    rig.send([each for n, each in enumerate(keyless) if n % 3 != 1], partitions=[0, 2] * 30)
    rig.wait_for_commit(len(parts[0]) + 60)
    rig.send(keyless[1::3], partitions=[1] * 30)
    rig.send_keyed(parts[1])
    rig.wait_for_commit(2 * len(parts[0]) + 90)
    for worker in workers:
        worker.wait_to_say("series 's9' keeps coming on several partitions")
    for worker in workers:
        worker.process.terminate()
    assert [worker.status() for worker in workers] == [0, 0]


def test_topics_of_one_partition_are_shared_out_evenly(rig):
    for number in range(4):
        rig.create(f"{rig.name}-site-{number}")
    arguments = rig.in_group()
    arguments[1] = rig.url(f"{rig.name}-site-*")
    workers = [rig.start(arguments), rig.start([*arguments, "--client", CLIENTS[0]])]
    wait_for(lambda: list(map(_share, workers)) == [2, 2], "two topics for each worker")


def test_groups_that_keep_to_their_partitions_are_shared_out(rig):
    rig.create(rig.input, 3)
    readings, groups = sensors(300), ("--group", "s[03]", "--group", "s[14]", "--group", "s[25]")
    first, second = slices(readings, 2)
    workers = _pair(rig, *groups, *SHORT_WAIT)
    rig.send_keyed(first[:-3])  # so some members wait for their partners when the workers stop
    rig.wait_for_commit(len(first) - 3)
    for worker in workers:
        worker.stop()
    rig.send_keyed(first[-3:] + second)
    rig.finish(*groups)
    rig.assert_as_clean_run(readings, *groups, repeats=False)


def test_each_series_history_reaches_the_worker_that_owns_it(exact_rigs, tmp_path):
    readings, judging = sensors(500), ("--group", "s[03]")
    past, live = readings[:1800], readings[1800:]
    (tmp_path / "past.jsonl").write_text("".join(json.dumps(reading) + "\n" for reading in past))
    options = (*judging, "--history", tmp_path / "past.jsonl")
    side_by_side(partial(_warm_two_and_kill_one, slices(live, 4), options), exact_rigs)
    for rig, delivery in exact_rigs.items():
        rig.finish(*delivery, *options)
        wanted = [row for row in rig.clean_run(readings, *judging)[0] if seconds(row) >= live[0]["timestamp"]]
        assert by_series(rig.records(rig.rows)) == by_series(wanted)


def _warm_two_and_kill_one(parts, options, rig, delivery):
    rig.create(rig.input, 3)
    first, second = _pair(rig, *delivery, *options, *SHORT_WAIT, *SHORT_SESSION, "--metrics", 0)
    rig.send_keyed(parts[0])
    rig.wait_for_commit(len(parts[0]))
    for worker in (first, second):
        wait_for(lambda w=worker: f"streamguard_series {2 * _share(w)}.0" in w.get("/metrics"), "only its own")
    first.kill()  # before any snapshot holds what it took from the history
    rig.send_keyed(parts[1] + parts[2])
    rig.wait_for_commit(3 * len(parts[0]))
    second.stop()
    rig.send_keyed(parts[3])
