"""Several workers, and input whose series span partitions."""

import itertools
import json
import os
import signal
import urllib.request

import pytest
from confluent_kafka import TopicPartition
from kafka_rig import START, by_series, sensors, slices, wait_for

from streamguard.cli import main
from streamguard.transports.kafka import merge
from tools.broker import free_port

TREAT = ("--treat", "linear")
SHORT_SESSION = ("--kafka", "session.timeout.ms=4000", "--kafka", "transaction.timeout.ms=8000")
SHORT_WAIT = ("--merge-wait", "300ms")


def _pair(rig, *options):
    """Two workers that have shared out the partitions."""
    workers = [rig.start(rig.in_group(*options)) for _ in range(2)]
    wait_for(lambda: sorted(map(_share, workers)) == [1, 2], "two workers to share the partitions")
    return workers


def _share(worker):
    assert worker.process.is_alive(), worker.said
    return int(("Reading 0" + worker.said).rsplit("Reading ", 1)[1][0])


def _get(port, path):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", timeout=60) as answer:
        return answer.read().decode()


def _gauges(port):
    return sum(line.startswith("streamguard_value{") for line in _get(port, "/metrics").splitlines())


def test_a_worker_is_added_and_one_is_killed(rig, delivery):
    rig.create(rig.input, 3)
    readings, port = sensors(600), free_port()
    parts, options = slices(readings, 6), (*delivery, *TREAT, *SHORT_SESSION)
    first = rig.start(rig.in_group(*options, "--metrics", port))
    rig.send_keyed(parts[0])
    rig.wait_for_commit(len(parts[0]))
    wait_for(lambda: _gauges(port) == 6, "a gauge for each series")
    second = rig.start(rig.in_group(*options))
    rig.send_keyed(parts[1])
    wait_for(lambda: _share(first) + _share(second) == 3 and _share(second), "the hand-over")
    rig.send_keyed(parts[2])
    rig.wait_for_commit(3 * len(parts[0]))
    wait_for(lambda: _gauges(port) == 2 * _share(first), "the gauges of handed-over series to go")
    rig.send_keyed(parts[3])
    first.kill()
    rig.send_keyed(parts[4])
    rig.wait_for_commit(5 * len(parts[0]))
    second.stop()
    rig.send_keyed(parts[5])
    rig.finish(*options)
    rig.assert_as_clean_run(readings, *TREAT, repeats=not delivery)


def test_a_worker_that_wakes_after_losing_its_partitions_spoils_nothing(rig):
    rig.create(rig.input, 3)
    readings = sensors(400)
    parts, options = slices(readings, 4), ("--exactly-once", *TREAT, *SHORT_SESSION, "--state-every", "0")
    sleeper, other = _pair(rig, *options)
    rig.send_keyed(parts[0])
    rig.wait_for_commit(len(parts[0]))
    rig.send_keyed(parts[1])
    os.kill(sleeper.process.pid, signal.SIGSTOP)
    rig.send_keyed(parts[2])
    rig.wait_for_commit(3 * len(parts[0]))
    takeovers = sleeper.said.count("Reading")
    os.kill(sleeper.process.pid, signal.SIGCONT)
    sleeper.wait_to_say("Reading", takeovers + 1)
    rig.send_keyed(parts[3])
    rig.wait_for_commit(len(readings))
    sleeper.stop()
    other.stop()
    rig.finish(*options)
    rig.assert_as_clean_run(readings, *TREAT, repeats=False)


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
    monkeypatch.setattr(merge, "_BATCH", 900)
    monkeypatch.setattr(merge, "_ROOM", (100_000, 100_000))  # so partitions fill up, and wait for each other
    rig.create(rig.input, 3)
    readings = sensors(2000)
    rig.send_unkeyed(readings)
    small_fetches = ("--kafka", "max.partition.fetch.bytes=20000")
    assert by_series(rig.rows_alone(*small_fetches)) == by_series(rig.clean_run(readings)[0])


def test_an_unkeyed_topic_is_judged_rightly_live_and_across_kills(rig):
    rig.create(rig.input, 3)
    readings = sensors(450)
    options = ("--exactly-once", *TREAT, "--kafka", "group.instance.id=only")
    sent = 0
    for life, part in enumerate(slices(readings, 3)):
        worker = rig.start(rig.in_group(*options))
        worker.wait_to_say("Reading 3 of 3")
        rig.send_unkeyed(part, seed=life)
        rig.wait_for_commit(sent := sent + len(part))
        worker.kill()
    rig.finish(*options)
    rig.assert_as_clean_run(readings, *TREAT, repeats=False)


def test_a_rerun_repeats_the_order_in_which_stragglers_were_judged(rig):
    rig.create(rig.input, 3)
    readings = sensors(200, count=1)
    straggler = readings.pop(100) | {"value": 20.4}
    judged = [*readings[:120], straggler, *readings[120:]]
    stamps = [reading["timestamp"] * 1000 for reading in judged]
    partitions = [2 if reading is straggler else n % 2 for n, reading in enumerate(judged)]
    options = ("--exactly-once", *SHORT_WAIT, "--kafka", "group.instance.id=only")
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
def test_split_input_is_refused_until_one_worker_is_left(rig, split):
    rig.create(rig.input, 3)
    readings, judging = sensors(200), ("--group", "s*") if split == "a group" else ()
    options = ("--exactly-once", *judging, "--merge-wait", "2s")
    workers = _pair(rig, *options)
    (rig.send_keyed if judging else rig.send_unkeyed)(readings)
    (refuser,) = wait_for(lambda: [each for each in workers if not each.process.is_alive()], "a refusal")
    assert refuser.status() == 1
    assert "run one worker" in refuser.said and "the same key" in refuser.said
    workers.remove(refuser)
    rig.wait_for_commit(len(readings))
    workers[0].stop()
    rig.finish(*options)
    rig.assert_as_clean_run(readings, *judging, repeats=False)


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


def test_an_expired_offset_is_a_loud_and_counted_reset(rig):
    rig.create(rig.input)
    readings, port = sensors(300, count=1), free_port()
    rig.send(readings[:100])
    rig.finish()
    rig.send(readings[100:])
    place = TopicPartition(rig.input, 0, 150)
    rig.admin.delete_records([place])[place].result()
    worker = rig.start(rig.in_group("--metrics", port))
    rig.wait_for_commit(300, partitions=1)
    assert "50 messages expired unread" in worker.said
    assert "streamguard_offset_resets_total 1.0" in _get(port, "/metrics").replace("kafka_", "")
    assert _get(port, "/healthz") and _get(port, "/readyz")
    worker.stop()
    rig.assert_as_clean_run(readings[:100] + readings[150:], repeats=False)


def test_offsets_that_an_operator_rewinds_or_deletes_start_afresh(rig, capfd):
    rig.create(rig.input)
    readings = sensors(150, count=1)
    rig.send(readings)
    rig.finish()
    consumer = rig.consumer()
    consumer.commit(offsets=[TopicPartition(rig.input, 0, 40)], asynchronous=False)
    consumer.close()
    rig.finish()
    assert "start afresh" in capfd.readouterr().err
    rig.admin.delete_consumer_groups([rig.group])[rig.group].result()
    rig.finish()
    assert "expired or been deleted" in capfd.readouterr().err
    whole, tail = rig.clean_run(readings)[0], rig.clean_run(readings[40:])[0]
    assert rig.records(rig.rows) == whole + tail + whole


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
