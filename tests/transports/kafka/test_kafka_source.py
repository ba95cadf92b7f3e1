"""Reading and writing topics."""

import json
import re
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from confluent_kafka import Producer, murmur2
from kafka_rig import CLIENTS, START, Rig, by_series, lines, seconds, sensors, wait_for

from streamguard.cli import main
from streamguard.core.settings.loading import load_settings
from streamguard.core.vitals import Vitals
from streamguard.formats.kernels.scan_buffer import RECORDS
from streamguard.formats.messages import MessageDecoder
from streamguard.pipeline.engine import Engine
from streamguard.transports.kafka import Connections, topics
from streamguard.transports.kafka.options import client_options


def _reading(n, series="a"):
    return {"timestamp": START + n, "series": series, "value": n}


def test_a_trial_gives_the_rows_of_a_replay_and_leaves_no_trace(rig):
    rig.create(rig.input, 3)
    readings = sensors(100)
    rig.send_keyed(readings)

    def traces():
        groups = {group.group_id for group in rig.admin.list_consumer_groups().result().valid}
        return groups, {topic for topic in rig.admin.list_topics().topics if not topic.startswith("__")}

    before = traces()
    assert by_series(rig.rows_alone()) == by_series(rig.clean_run(readings)[0])
    assert main(rig.alone("--stop-at-end", "-o", rig.url(rig.rows))) == 1
    assert main(rig.alone("--stop-at-end", source=rig.url(rig.input + "x"))) == 1
    assert traces() == before


def test_the_examples_of_the_manual(rig, capfd):
    page = (Path(__file__).parents[3] / "docs/kafka.md").read_text().replace("\\\n", "")
    page = page.replace("kafka://localhost:9092/", rig.url(rig.name)).replace("group guard", f"group {rig.group}")
    rig.create(f"{rig.name}sensors")
    rig.send([_reading(7)], topic=f"{rig.name}sensors")
    for command in re.findall(r"^    streamguard (.*)", page, re.MULTILINE):
        assert main([*command.split(), "--stop-at-end", "--client", rig.client]) == 0
    assert [json.loads(capfd.readouterr().out)] == rig.records(f"{rig.name}sensors-judged")


def test_output_is_keyed_by_series_and_placed_as_java_would(rig, tmp_path):
    rig.create(rig.rows, 5)
    rows = rig.clean_run(sensors(20, count=12))[0]
    assert main(["replay", str(tmp_path / "clean-input.jsonl"), "-o", rig.url(rig.rows), "--client", rig.client]) == 0
    messages = rig.messages(rig.rows)
    assert by_series(json.loads(message.value()) for message in messages) == by_series(rows)
    for message in messages:
        assert message.key().decode() == json.loads(message.value())["series"]
        assert message.partition() == murmur2(message.key(), 5)


def test_bad_messages_are_kept_by_reason_and_no_good_one_is_lost(rig):
    rejects = f"{rig.name}-rejects"
    rig.create(rig.input)
    bad = {
        "malformed": b'{"timestamp": 1700000000, "series": "a", "val',
        "bad_encoding": b'{"timestamp": 1700000000, "series": "\xff\xfe", "value": 1}',
        "tombstone": None,
        "not_a_number": b'{"timestamp": 1700000000, "series": "a", "value": "warm"}',
    }
    huge = b"{" + b"\x01" * 900_000  # six times as long once escaped
    messages = [each for n, message in enumerate([*bad.values(), huge]) for each in (_reading(n), message)]
    rig.send([*messages, _reading(5)], keys=["a"] * 11)
    rig.finish("--rejects", rig.url(rejects))
    assert [row["value"] for row in rig.records(rig.rows)] == [0, 1, 2, 3, 4, 5]
    kept = rig.records(rejects)
    assert [(each["source"], each["position"]) for each in kept] == [(f"{rig.input}/0", n) for n in (1, 3, 5, 7, 9)]
    assert [each["reason"] for each in kept[:4]] == list(bad)
    assert kept[0]["raw"] == bad["malformed"].decode()


SHAPES = {
    "telegraf": (
        {"name": "env", "tags": {"host": "a"}, "fields": {"temp": 21.5}, "timestamp": START},
        [('env_temp{host="a"}', 21.5)],
    ),
    "telegraf-batch": (
        {"metrics": [{"name": "env", "tags": {}, "fields": {"temp": 21.5, "hum": 60}, "timestamp": START}]},
        [("env_temp", 21.5), ("env_hum", 60)],
    ),
    "line-protocol": (
        b'env,room=2,host=a temp=21.5,n=3i,note="x" 1700000000000000000\n',
        [('env_temp{host="a",room="2"}', 21.5), ('env_n{host="a",room="2"}', 3)],
    ),
    "prometheus-adapter": (
        {"timestamp": "2023-11-14T22:13:20Z", "value": "NaN", "name": "up", "labels": {"__name__": "up", "job": "a"}},
        [('up{job="a"}', None)],
    ),
    "nested": ([{"device": "a", "ts": START * 1000, "values": {"temp": 21.5}}], [('temp{device="a"}', 21.5)]),
    "mqtt": (b"home/a/temp 21.5", [("home/a/temp", 21.5)]),
    "bare": (b"21.5", [("value", 21.5)]),
}


def test_each_message_shape_and_a_missing_time_taken_from_kafka(rig):
    rig.create(rig.input)
    messages, readings = zip(*SHAPES.values(), strict=True)
    rig.send(messages, stamps=[START * 1000] * len(messages))
    rows = rig.rows_alone()
    assert [(row["series"], row["value"]) for row in rows] == [reading for some in readings for reading in some]
    assert {seconds(row) for row in rows} == {START}


def test_no_reading_is_lost_from_a_batch_of_arrays_too_large_to_scan_at_once():
    message, count = json.dumps([_reading(n) for n in range(1000)]).encode(), RECORDS // 1000 + 2
    batch = MessageDecoder(load_settings({})).decode([message] * count, [0] * count)
    assert not batch.rejects and batch.readings["value"].to_list() == list(range(1000)) * count


def test_sensors_that_are_named_only_by_key_or_topic(rig, capfd):
    rig.create(rig.input)
    rig.send([b"1", b"2", b"env,room=2 t=3", b"4"], keys=["a", 'b"', b"\xff", None])
    assert [row["series"] for row in rig.rows_alone()] == ["value", "value", 'env_t{room="2"}', "value"]
    assert "--tag-with key" in capfd.readouterr().err
    names = [row["series"] for row in rig.rows_alone("--tag-with", "key")]
    assert names == ['value{kafka_key="a"}', r'value{kafka_key="b\""}', r'env_t{kafka_key="\\xff",room="2"}', "value"]
    assert rig.rows_alone("--tag-with", "topic")[0]["series"] == f'value{{kafka_topic="{rig.input}"}}'
    assert "--tag-with" not in capfd.readouterr().err


def test_neither_a_huge_key_nor_a_device_with_many_fields_stops_a_group(rig, tmp_path):
    rig.create(rig.input)
    options = ("--tag-with", "key", "--group-by", "device", "--rejects", tmp_path / "rejects.jsonl")
    for point in range(2):  # and it starts again
        wide = {"timestamp": START + point, "device": "d", **{f"f{n}": n for n in range(70)}}
        rig.send([wide, _reading(point), _reading(point)], keys=["d", "k" * 600_000, "a"])
        rig.finish(*options)
    assert [len(rows) for rows in by_series(rig.records(rig.rows)).values()] == [2] * 71
    rejects = lines(tmp_path / "rejects.jsonl")
    assert [(each["position"], each["reason"]) for each in rejects] == [(1, "too_large"), (4, "too_large")]
    assert json.loads(rejects[0]["raw"]) == _reading(0)


def test_outputs_keep_within_what_their_topics_take(rig, delivery):
    rejects, readings = f"{rig.name}-rejects", sensors(300)
    rig.create(rig.input)
    for topic in (rig.rows, rejects):
        rig.create(topic, **{"max.message.bytes": "20000"})
    rig.send([*readings, b"{" + b"\x01" * 50_000])
    rig.finish(*delivery, "--rejects", rig.url(rejects), "--kafka", "linger.ms=50")
    assert len(rig.records(rig.rows)) == len(readings) and len(rig.records(rejects)) == 1


def test_settings_that_librdkafka_knows_do_no_harm(rig):
    rig.create(rig.input)
    producer = Producer(rig.config | {"transactional.id": rig.name})  # its marker takes the last offset
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(rig.input, json.dumps(_reading(1)))
    producer.commit_transaction()
    options = ["--kafka", "enable.partition.eof=false"] + ["--kafka", "log_level=2"] * (rig.client != "kafka-python")
    assert rig.start(rig.alone("--stop-at-end", "-o", rig.folder / "rows.jsonl", *options)).status() == 0
    assert len(lines(rig.folder / "rows.jsonl")) == 1


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_a_state_topic_that_would_lose_its_state_is_refused(rig, capfd, policy):
    rig.create(rig.input)
    rig.create(rig.state, 9, **{"cleanup.policy": policy})
    assert main(rig.in_group("--stop-at-end")) == 1
    assert f"{rig.state} has cleanup.policy={policy}" in capfd.readouterr().err


def test_client_settings_in_toml_need_no_quotes_around_their_keys(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('[kafka]\nsasl.password = "x"\n"sasl.username" = "me"\nssl.ca.location = "ca.pem"\n')
    settings = load_settings({"config": config}, environ={"STREAMGUARD_KAFKA_SASL_PASSWORD": "y"})
    options = client_options(settings.kafka, 1)
    assert {"sasl.password": "y", "sasl.username": "me", "ssl.ca.location": "ca.pem"}.items() <= options.items()


def test_compressed_and_transactional_input(rig):
    rig.create(rig.input)
    for n, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        producer = Producer(rig.config | {"compression.type": codec, "transactional.id": rig.name})
        producer.init_transactions()
        for value, end in ((n, producer.commit_transaction), (-1, producer.abort_transaction)):
            producer.begin_transaction()
            producer.produce(rig.input, json.dumps(_reading(value)) + " " * 500)
            producer.flush()
            end()
    assert [row["value"] for row in rig.rows_alone()] == [0, 1, 2, 3]


def test_from_says_where_to_start_only_without_a_saved_position(rig):
    rig.create(rig.input, 2)
    rig.send([_reading(n) for n in range(10)], stamps=[(START + n) * 1000 for n in range(10)])
    moment = datetime.fromtimestamp(START + 7, UTC)
    assert [row["value"] for row in rig.rows_alone("--from", moment.isoformat())] == [7, 8, 9]
    assert len(rig.rows_alone("--from", "2023-11-14 23:13:28", "--timezone", "Europe/Berlin")) == 2
    assert rig.rows_alone("--from", "2100-01-01") == []
    rig.finish("--from", "latest")
    rig.send([_reading(10)])
    rig.finish("--from", "latest")
    assert [row["value"] for row in rig.records(rig.rows)] == [10]


@pytest.mark.parametrize("group", [False, True], ids=["alone", "in-a-group"])
def test_a_pattern_follows_topics_as_they_come_and_go_and_backlog_is_not_live(rig, group, monkeypatch):
    monkeypatch.setattr(topics, "_LOOK_EVERY", 0.2)
    for name in ("a", "b", "site-1"):
        rig.create(f"{rig.name}-{name}")
        rig.send([_reading(0, name)], topic=f"{rig.name}-{name}")
    given = {"client": rig.client, "consumer_group": rig.group if group else None, "commit_every": "100ms"}
    settings, vitals = load_settings(given), Vitals()
    source, _ = Connections(settings, vitals).source(rig.url(f"{rig.name}-a,{rig.name}-site-*"), Engine(settings))
    live = {}

    def has_read(count):
        batch = source.read()
        live.update(dict.fromkeys(batch.readings["series"], batch.caught_up))
        return len(live) == count and batch.caught_up

    try:
        wait_for(lambda: has_read(2), "the backlog")
        assert live == {"a": False, "site-1": False}
        assert vitals.lag == {(f"{rig.name}-a", 0): 0, (f"{rig.name}-site-1", 0): 0}
        rig.create(f"{rig.name}-site-2")
        rig.send([_reading(0, "site-2")], topic=f"{rig.name}-site-2")
        wait_for(lambda: has_read(3), "the new topic")
        assert "b" not in live
        rig.delete(f"{rig.name}-site-1")
        wait_for(lambda: has_read(3) and len(vitals.lag) == 2, "the deleted topic to be dropped")
    finally:
        source.close()


def test_a_group_waits_for_a_first_topic_to_match(rig, monkeypatch):
    monkeypatch.setattr(topics, "_LOOK_EVERY", 0.2)
    settings, vitals = load_settings({"client": rig.client, "consumer_group": rig.group}), Vitals()
    source, _ = Connections(settings, vitals).source(rig.url(f"{rig.input}*"), Engine(settings))
    with closing(source):
        assert source.read().readings.is_empty() and not vitals.restoring
        rig.create(rig.input)
        rig.send([_reading(7)])
        assert wait_for(lambda: source.read().readings["value"].to_list(), "the reading") == [7]


def test_a_lone_message_is_answered_and_a_signal_ends_the_run(rig, tmp_path):
    rig.create(rig.input, 3)
    output = tmp_path / "rows.jsonl"
    worker = rig.start(rig.alone("-o", output))
    rig.send([_reading(1)], keys=["a"])
    wait_for(lambda: output.exists() and output.read_text().endswith("\n"), "the row")
    worker.stop()
    assert [row["value"] for row in lines(output)] == [1]


def test_calls_that_cannot_work_are_refused_with_the_reason(rig, capfd, tmp_path):
    rig.create(rig.input)
    other_name = rig.url(rig.input).replace("127.0.0.1", "localhost")
    group = ("--consumer-group", rig.group)
    for arguments, status, words in [
        (rig.alone("-o", other_name), 2, "its own output"),
        (rig.alone("--events", rig.url(rig.events), source=rig.url(f"{rig.name}-*")), 2, "its own output"),
        (rig.alone("-o", rig.url("a,b")), 2, "one topic"),
        (rig.alone(source=rig.url(rig.input + "n")), 1, f"did you mean {rig.input}?"),
        (rig.alone("--stop-at-end", source=rig.url(f"{rig.name}-none-*")), 1, "No topic"),
        (rig.alone(source=rig.url("")), 2, "kafka://HOST:PORT/TOPIC"),
        (rig.alone(source=f"kafka://me:hunter2@{rig.address}/a"), 2, "no credentials"),
        (rig.alone("--exactly-once"), 2, "--consumer-group"),
        (rig.alone(*group, "--exactly-once", "-o", tmp_path / "rows.csv"), 2, "-o kafka://"),
        (rig.alone("--state", tmp_path / "state"), 2, "--consumer-group"),
        (rig.alone("--kafka", "enable_auto_commit=true"), 2, "enable.auto.commit"),
        (rig.alone("--kafka", "sasl.pasword=hunter2"), 2, "sasl.pasword"),
    ]:
        assert main(arguments) == status, arguments
        said = capfd.readouterr().err
        assert words in said and "hunter2" not in said


@pytest.mark.parametrize("sent", ["at once", "in the second pass", "next day"])
@pytest.mark.parametrize("partitions", [1, 3])
def test_local_times_in_the_hour_that_repeats_come_out_right_across_restarts(broker, tmp_path, sent, partitions):
    rig, change = Rig(broker, CLIENTS[partitions > 1], tmp_path), 1_698_541_200  # 03:00 became 02:00 in Berlin
    times = list(range(change - 7200, change + 7200, 60))
    local = [f"{datetime.fromtimestamp(time, ZoneInfo('Europe/Berlin')):%F %T}" for time in times]
    messages = [{"timestamp": text, "series": "a", "value": n % 7} for n, text in enumerate(local)]
    online = {"at once": 0, "in the second pass": change + 1800, "next day": change + 86_400}[sent]
    stamps = [max(time * 1000, online * 1000 + n) for n, time in enumerate(times)]
    rig.create(rig.input, partitions)
    for part in (slice(0, 100), slice(100, 135), slice(135, 240)):  # a restart in each pass
        rig.send(messages[part], partitions=[n // 7 % partitions for n in range(240)][part], stamps=stamps[part])
        rig.finish("--timezone", "Europe/Berlin")
    assert list(map(seconds, rig.records(rig.rows))) == times
