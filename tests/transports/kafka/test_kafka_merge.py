"""Partitions are merged in time order, live and in a rerun."""

import itertools
import random
from functools import partial

import pytest
from kafka_rig import (
    SAME_MEMBER,
    SHORT_WAIT,
    TREAT,
    by_series,
    finish_as_clean_runs,
    sensors,
    side_by_side,
    slices,
)

from streamguard.transports.kafka import batch_reader, merge
from streamguard.transports.kafka.client import Messages, Partition


def test_an_unkeyed_backlog_is_judged_in_time_order(rig, monkeypatch):
    monkeypatch.setattr(batch_reader, "_BATCH", (200_000,) * 3)
    monkeypatch.setattr(merge, "_ROOM", (100_000, 100_000))  # so partitions fill up, and wait for each other
    rig.create(rig.input, 3)
    readings = sensors(2000)
    rig.send_unkeyed(readings)
    small_fetches = ("--kafka", "max.partition.fetch.bytes=20000")
    assert by_series(rig.rows_alone(*small_fetches)) == by_series(rig.clean_run(readings)[0])


def test_an_unkeyed_topic_is_judged_rightly_live_and_across_kills(exact_rigs):
    readings = sensors(450)
    side_by_side(partial(_kill_while_unkeyed, readings), exact_rigs)
    finish_as_clean_runs(exact_rigs, readings, *TREAT, others=SAME_MEMBER)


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


def test_a_wild_timestamp_holds_up_no_partition(rig, monkeypatch):
    monkeypatch.setattr(batch_reader, "_BATCH", (200_000,) * 3)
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
        merged += [
            n for _, n in sorted(pair for run in runs for pair in zip(run.merge_times, run.messages[0], strict=True))
        ]
    assert [n for n in merged if n not in wild] == [n for n in range(4000) if n not in wild]
