"""Offsets and state that are large, expired, rewound, replaced or damaged."""

import json
from functools import partial

from confluent_kafka import TopicPartition
from kafka_rig import CLIENTS, SHORT_WAIT, START, TREAT, by_series, sensors, side_by_side, slices

from streamguard.cli import main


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
    assert "streamguard_offset_resets_total 1.0" in worker.get("/metrics")
    assert worker.get("/healthz") and worker.get("/readyz")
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
