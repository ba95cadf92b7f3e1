"""Several workers, and input whose series span partitions."""

import itertools
import json
import os
import random
import re
import signal
import urllib.request
from functools import partial

import pytest
from confluent_kafka import TopicPartition
from kafka_rig import CLIENTS, SAME_MEMBER, START, by_series, seconds, sensors, side_by_side, slices, wait_for

from streamguard.cli import main
from streamguard.transports.kafka import feed, merge
from streamguard.transports.kafka.client import Messages, Partition

TREAT = ("--treat", "linear")
SHORT_SESSION = ("--kafka", "session.timeout.ms=4000", "--kafka", "transaction.timeout.ms=8000")
STRAY = 21.0625
SHORT_WAIT = ("--merge-wait", "300ms")


def _pair(rig, *options):
    """Two workers that have shared out the partitions."""
    workers = [rig.start(rig.in_group(*options)) for _ in range(2)]
    wait_for(lambda: sorted(map(_share, workers)) == [1, 2], "two workers to share the partitions")
    return workers


def _finish_as_clean_runs(rigs, readings, *judging, others=()):
    for rig, delivery in rigs.items():
        rig.finish(*delivery, *judging, *others)
        rig.assert_as_clean_run(readings, *judging, repeats=not delivery)


def _share(worker):
    assert worker.process.is_alive(), worker.said
    return int(re.findall(r"Reading (\d) of", "Reading 0 of" + worker.said)[-1])


def _get(worker, path):
    with urllib.request.urlopen(re.search(r"http://[\d.:]+", worker.said)[0] + path, timeout=60) as answer:
        return answer.read().decode()


def _gauges(worker):
    return sum(line.startswith("streamguard_value{") for line in _get(worker, "/metrics").splitlines())


def test_a_worker_is_added_and_one_is_killed(rigs):
    readings = sensors(600)
    side_by_side(partial(_add_one_and_kill_one, slices(readings, 6)), rigs)
    _finish_as_clean_runs(rigs, readings, *TREAT)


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
    _finish_as_clean_runs(exact_rigs, readings, *TREAT)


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


def test_one_gateway_fills_one_partition_with_state_of_many_megabytes(rig):
    rig.create(rig.input, 3)
    readings = sensors(70, count=1200)[: 62 * 1200]
    first, second = readings[: 40 * 1200], readings[40 * 1200 :]
    for part in (first, second):
        batches = slices(part, 100)
        rig.send(batches, keys=["gateway"] * 100, partitions=[1] * 100)
        rig.finish("--emit", "flagged")
    rows = rig.clean_run(readings, "--emit", "flagged")[0]
    assert rows and by_series(rig.records(rig.rows)) == by_series(rows)
    assert len({message.partition() for message in rig.messages(rig.state)}) > 1  # the idle partitions' too


def test_an_unkeyed_backlog_is_judged_in_time_order(rig, monkeypatch):
    monkeypatch.setattr(feed, "_BATCH", (200_000,) * 3)
    monkeypatch.setattr(merge, "_ROOM", (100_000, 100_000))  # so partitions fill up, and wait for each other
    rig.create(rig.input, 3)
    readings = sensors(2000)
    rig.send_unkeyed(readings)
    small_fetches = ("--kafka", "max.partition.fetch.bytes=20000")
    assert by_series(rig.rows_alone(*small_fetches)) == by_series(rig.clean_run(readings)[0])


def test_an_unkeyed_topic_is_judged_rightly_live_and_across_kills(exact_rigs):
    readings = sensors(450)
    side_by_side(partial(_kill_while_unkeyed, readings), exact_rigs)
    _finish_as_clean_runs(exact_rigs, readings, *TREAT, others=SAME_MEMBER)


def _kill_while_unkeyed(readings, rig, delivery):
    rig.create(rig.input, 3)
    options = (*delivery, *TREAT, *SAME_MEMBER)
    sent = 0
    for life, part in enumerate(slices(readings, 3)):
        worker = rig.start(rig.in_group(*options))
        worker.wait_to_say("Reading 3 of 3")
        rig.send_unkeyed(part, seed=life)
        rig.wait_for_commit(sent := sent + len(part))
        worker.kill()


def test_a_rerun_repeats_the_order_in_which_stragglers_were_judged(rig):
    rig.create(rig.input, 3)
    readings = sensors(200, count=1)
    straggler = readings.pop(100) | {"value": 20.4}
    judged = [*readings[:120], straggler, *readings[120:]]
    stamps = [reading["timestamp"] * 1000 for reading in judged]
    partitions = [2 if reading is straggler else n % 2 for n, reading in enumerate(judged)]
    options = ("--exactly-once", *SHORT_WAIT, *SAME_MEMBER)
    worker = rig.start(rig.in_group(*options))
    worker.wait_to_say("Reading 3 of 3")
    for first, last in itertools.pairwise([0, 120, 125, 200]):
        rig.send(judged[first:last], partitions=partitions[first:last], stamps=stamps[first:last])
        if last < 200:
            rig.wait_for_commit(last)
        if last == 125:
            worker.kill()
    rig.finish(*options)
    rig.assert_as_clean_run(judged, repeats=False)


@pytest.mark.parametrize("split", ["no keys", "a group"])
def test_split_input_is_refused_until_one_worker_is_left(exact_rigs, split):
    readings, judging = sensors(200), ("--group", "s*") if split == "a group" else ()
    side_by_side(partial(_split_between_two, readings, judging), exact_rigs)
    _finish_as_clean_runs(exact_rigs, readings, *judging)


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
        wait_for(lambda worker=worker: "streamguard_strays_total 2.0" in _get(worker, "/metrics"), "the count")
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
    rig.send(keyless, partitions=[0, 1, 2] * 30)
    rig.send_keyed(parts[1])
    rig.wait_for_commit(2 * len(parts[0]) + 90)
    for worker in workers:
        worker.wait_to_say("series 's9' keeps coming on several partitions")
    for worker in workers:
        worker.process.terminate()
    assert [worker.status() for worker in workers] == [0, 0]


def test_a_wild_timestamp_holds_up_no_partition(rig, monkeypatch):
    monkeypatch.setattr(feed, "_BATCH", (200_000,) * 3)
    rig.create(rig.input, 3)
    readings = sensors(1000)
    stamps = [reading["timestamp"] * 1000 + n % 6 for n, reading in enumerate(readings)]
    for place in (0, 700, 3000, 5990):
        stamps[place] += 30 * 86_400_000
    rig.send(readings, partitions=[n // 40 % 3 for n in range(len(readings))], stamps=stamps)
    small_fetches = ("--kafka", "max.partition.fetch.bytes=5000")
    assert by_series(rig.rows_alone(*small_fetches)) == by_series(rig.clean_run(readings)[0])


@pytest.mark.parametrize("seed", range(20))
def test_messages_with_sound_timestamps_are_merged_in_order_however_they_are_fetched(seed):
    dice, places = random.Random(seed), [Partition("a", number) for number in range(3)]
    wild = {n for first in dice.sample(range(3000), 4) for n in range(first, first + dice.choice([1, 1, 30]))}
    logs = {place: [] for place in places}
    for n in range(4000):
        logs[dice.choice(places)].append(n)
    merger, merged = merge.Merge(places), []
    while len(merged) < 4000:
        place, count = dice.choice(places), dice.randint(1, 200)
        fetched, logs[place] = logs[place][:count], logs[place][count:]
        if fetched:
            stamps = [1000 * n + 10**9 * (n in wild) for n in fetched]
            merger.queues[place].add(Messages(fetched, stamps, [None] * len(fetched), [b"1"] * len(fetched)))
        runs = merger.take(100_000, [each for each in places if logs[each]], None, True)
        merged += [n for _, n in sorted(pair for run in runs for pair in zip(run.turns, run.messages[0], strict=True))]
    assert [n for n in merged if n not in wild] == [n for n in range(4000) if n not in wild]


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
        wait_for(lambda w=worker: f"streamguard_series {2 * _share(w)}.0" in _get(w, "/metrics"), "only its own")
    first.kill()  # before any snapshot holds what it took from the history
    rig.send_keyed(parts[1] + parts[2])
    rig.wait_for_commit(3 * len(parts[0]))
    second.stop()
    rig.send_keyed(parts[3])


def test_an_expired_offset_is_a_loud_and_counted_reset(rig):
    rig.create(rig.input)
    readings = sensors(300, count=1)
    rig.send(readings[:100])
    rig.finish()
    rig.send(readings[100:])
    place = TopicPartition(rig.input, 0, 150)
    rig.admin.delete_records([place])[place].result()
    worker = rig.start(rig.in_group("--metrics", 0))
    rig.wait_for_commit(300, partitions=1)
    assert "50 messages expired unread" in worker.said
    assert "streamguard_offset_resets_total 1.0" in _get(worker, "/metrics")
    assert _get(worker, "/healthz") and _get(worker, "/readyz")
    worker.stop()
    rig.assert_as_clean_run(readings[:100] + readings[150:], repeats=False)


def test_offsets_that_an_operator_rewinds_start_afresh(rig, capfd):
    rig.create(rig.input)
    readings = sensors(150, count=1)
    rig.send(readings)
    rig.finish()
    consumer = rig.consumer()
    consumer.commit(offsets=[TopicPartition(rig.input, 0, 40)], asynchronous=False)
    consumer.close()
    rig.finish()
    assert "start afresh" in capfd.readouterr().err
    assert rig.records(rig.rows) == rig.clean_run(readings)[0] + rig.clean_run(readings[40:])[0]


def test_a_group_whose_offsets_have_expired_goes_on_from_its_state_with_either_client(rig, capfd):
    rig.create(rig.input, 3)
    readings = sensors(200)
    first, second = slices(readings, 2)
    rig.send_keyed(first)
    assert main(rig.in_group("--stop-at-end", *TREAT)) == 0
    rig.admin.delete_consumer_groups([rig.group])[rig.group].result()
    rig.send_keyed(second)
    (other,) = set(CLIENTS) - {rig.client}
    rig.finish(*TREAT, "--from", "latest", "--client", other)
    assert "expired or been deleted" in capfd.readouterr().err
    rig.assert_as_clean_run(readings, *TREAT, repeats=False)


def test_a_topic_that_was_replaced_is_read_from_its_start(rig, capfd):
    old, new = sensors(80, count=1), sensors(150, count=1, seed=1)
    rig.create(rig.input)
    rig.send(old)
    rig.finish()
    rig.delete(rig.input)
    rig.create(rig.input)
    rig.send(new)
    rig.finish()
    assert "has been replaced" in capfd.readouterr().err
    assert rig.records(rig.rows) == rig.clean_run(old)[0] + rig.clean_run(new)[0]


def test_series_outlive_the_daily_topics_that_they_came_in(rigs):
    readings = sensors(300)
    side_by_side(partial(_delete_the_first_of_two_topics, slices(readings, 3)), rigs)
    for rig, delivery in rigs.items():
        rig.assert_as_clean_run(readings, repeats=not delivery)


def _delete_the_first_of_two_topics(parts, rig, delivery):
    yesterday = f"{rig.name}-day"
    for topic, part in ((yesterday, parts[0]), (rig.input, parts[1])):
        rig.create(topic)
        rig.send(part, topic=topic)
    arguments = rig.in_group(*delivery, *SHORT_WAIT, "--state-every", "0")
    arguments[1] = rig.url(f"{rig.name}-[di]*")
    assert rig.start([*arguments, "--stop-at-end"]).status() == 0
    worker = rig.start(arguments)
    worker.wait_to_say("Reading 2 of 2")
    rig.delete(yesterday)
    worker.wait_to_say("Reading 1 of 1")
    rig.send(parts[2])
    rig.wait_for_commit(2 * len(parts[0]), partitions=1)
    worker.stop()


def test_only_the_last_snapshot_is_kept_and_damage_to_it_stops_the_run(rig, capfd):
    rig.create(rig.input)
    for point in range(3):
        rig.send([{"timestamp": START + point, "series": "a", "value": 1}])
        rig.finish()
    compacted = {message.key(): message for message in rig.messages(rig.state)}
    chunk, manifest = (message for message in compacted.values() if message.value() is not None)
    assert json.loads(manifest.value())["offsets"] == [[rig.input, 0, 3]]
    rig.send([chunk.value()[:-9] + b"scribbled"], [chunk.key()], [chunk.partition()], topic=rig.state)
    capfd.readouterr()
    assert main(rig.in_group("--stop-at-end")) == 1
    said = capfd.readouterr().err
    assert rig.state in said and "damaged" in said and "delete that topic" in said
