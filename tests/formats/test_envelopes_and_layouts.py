"""Messages as pipelines, networks and databases pass them on."""

import json
import random

import pytest

from streamguard.formats.decoding import flattening

T, LATER = "2023-11-14T22:13:20", "2023-11-14T22:13:21"
S = 1_700_000_000
ROW = {"ts": S * 1000, "device": "a", "level": 1.5}
LEVEL = [(T, 'level{device="a"}', 1.5)]
SCHEMA = {"type": "struct", "version": 2, "fields": [{"field": "level", "type": "double", "default": 0}]}
SOURCE = {"name": "db", "ts_ms": S * 1000 + 1000, "table": "levels", "txId": 7, "lsn": 9}
CHANGE = {"before": ROW | {"level": 9}, "after": ROW, "source": SOURCE, "op": "u", "ts_ms": S * 1000 + 5000}
UPLINK = {
    "end_device_ids": {"device_id": "a", "application_ids": {"application_id": "x"}, "dev_addr": "260B"},
    "correlation_ids": ["as:up:1"],
    "received_at": f"{T}Z",
    "uplink_message": {
        "f_cnt": 4,
        "decoded_payload": {"level": 1.5},
        "rx_metadata": [{"gateway_ids": {"gateway_id": "g"}, "timestamp": 2_000_000_000, "rssi": -90}],
        "settings": {"frequency": "868100000", "timestamp": 2_000_000_000},
    },
}
UPLINKED = [(T, 'level{application_id="x",device_id="a"}', 1.5)]
STATE = {
    "entity_id": "sensor.a",
    "state": "1.5",
    "attributes": {"device_id": "d", "max": 9},
    "context": {"user_id": "u"},
}
STATE |= {"last_changed": "2020-01-01T00:00:00Z", "last_updated": f"{T}Z"}
RESULT = {"metric": {"__name__": "up", "job": "a"}, "values": [[S, "1"], [S + 1, "NaN"]]}
UP = [(T, 'up{job="a"}', 1.0), (LATER, 'up{job="a"}', None)]
PROBES = {"P1": {"Id": "A", "Heat": 1}, "P2": {"Heat": 2}, "Wifi": {"Channel": 6, "RSSI": 3}}

MESSAGES = {
    "Kafka Connect": ({"schema": SCHEMA, "payload": ROW}, LEVEL),
    "Kafka Connect, one number": ({"schema": {"type": "double"}, "payload": 1.5}, [(None, "value", 1.5)]),
    "Kafka Connect, an array": ({"schema": SCHEMA, "payload": {"readings": [ROW]}}, LEVEL),
    "Debezium": (CHANGE, LEVEL),
    "Debezium in Kafka Connect": ({"schema": SCHEMA | {"fields": [SCHEMA]}, "payload": CHANGE}, LEVEL),
    "Debezium, with no time in the row": (CHANGE | {"after": {"level": 1.5}}, [(LATER, "level", 1.5)]),
    "Debezium, flattened": (ROW | {"__op": "c", "__lsn": 9, "__source_ts_ms": S * 1000 + 1000}, LEVEL),
    "Maxwell": ({"database": "d", "table": "t", "type": "insert", "ts": S + 1, "xid": 3, "data": ROW}, LEVEL),
    "CloudEvents": (
        {"specversion": "1.0", "id": "e1", "source": "/a", "type": "x", "time": f"{T}Z", "data": {"level": 1.5}},
        [(T, 'level{source="/a"}', 1.5)],
    ),
    "The Things Stack": (UPLINK, UPLINKED),
    "The Things Stack, stored": ({"result": UPLINK}, UPLINKED),
    "The Things Stack, in an array": ({"items": [UPLINK]}, UPLINKED),
    "ChirpStack": (
        {
            "time": f"{T}Z",
            "deviceInfo": {"applicationId": "x", "devEui": "0A"},
            **{"devAddr": "01", "dr": 5, "object": {"level": 1.5}, "rxInfo": [{"uplinkId": 4, "rssi": -9}]},
        },
        [(T, 'level{devEui="0A"}', 1.5)],
    ),
    "a shadow": (
        {
            "state": {"reported": {"level": 1.5}, "desired": {"level": 2}},
            "metadata": {"a": {"timestamp": 5}},
            "timestamp": S,
        },
        [(T, "level", 1.5)],
    ),
    "Home Assistant": (STATE, [(T, "sensor.a", 1.5)]),
    "Home Assistant, a change": (
        {
            "id": 3,
            "event": {"data": {"entity_id": "sensor.a", "old_state": STATE | {"state": "9"}, "new_state": STATE}},
        },
        [(T, "sensor.a", 1.5)],
    ),
    "Prometheus": ({"status": "success", "data": {"resultType": "matrix", "result": [RESULT]}}, UP),
    "Prometheus, the results alone": ([RESULT], UP),
    "Prometheus, an instant": ({"metric": {}, "value": [S, "2"]}, [(T, "value", 2.0)]),
    "VictoriaMetrics": (RESULT | {"values": [1, None], "timestamps": [S * 1000, S * 1000 + 1000]}, UP),
    "Graphite": ([{"target": "a.b", "datapoints": [[1.5, S]]}], [(T, "a.b", 1.5)]),
    "InfluxDB": (
        {
            "results": [
                {"series": [{"name": "env", "tags": {"h": "a"}, "columns": ["time", "x"], "values": [[S, 1.5]]}]}
            ]
        },
        [(T, 'env_x{h="a"}', 1.5)],
    ),
    "pandas": ({"columns": ["level"], "index": [S * 1000], "data": [[1.5]]}, [(T, "level", 1.5)]),
    "columns": ({"device": "a", "height": 9, "hourly": {"time": [T], "level": [1.5]}}, LEVEL),
    "columns in an array": ({"device": "a", "batches": [{"ts": [S], "level": [1.5]}]}, LEVEL),
    "SenML": (
        [
            {"bn": "a/", "bt": S, "bv": 10, "n": "x", "v": 1},
            {"t": 1, "v": 2},
            {"n": "on", "vb": True},
            {"bn": "b", "s": 4},
        ],
        [(T, "a/x", 11.0), (LATER, "a/", 12.0), (T, "b", 4.0)],
    ),
    "SenML, with no base": ([{"n": "x", "t": -5, "v": 1}], [(None, "x", 1.0)]),
    "SenML, loosely typed": (
        [{"bn": "a", "bt": str(S), "v": float("nan")}, {"t": "1", "v": "2"}],
        [(T, "a", None), (LATER, "a", 2.0)],
    ),
    "not SenML": ([{"t": S, "v": 1}], [(T, "v", 1.0)]),
    "probes with ids": (
        {"device": "a", **PROBES},
        [
            (None, 'P1.Heat{device="a",p1_id="A"}', 1),
            (None, 'P2.Heat{device="a"}', 2),
            (None, 'Wifi.RSSI{device="a"}', 3),
        ],
    ),
    "the only id": (
        {"cart": {"id": "a", "x": 1}, "gps": {"y": 2}},
        [(None, 'cart.x{cart_id="a"}', 1), (None, 'gps.y{cart_id="a"}', 2)],
    ),
    "a numbered station": ({"level": 1.5, "station": 4}, [(None, 'level{station="4"}', 1.5)]),
    "a meter's reading": ({"meter": 4.5, "power": 2}, [(None, "meter", 4.5), (None, "power", 2)]),
    "a named device's meter": ({"device": "a", "meter": 4}, [(None, 'meter{device="a"}', 4)]),
}
LINES = {name: (json.dumps(message), wanted) for name, (message, wanted) in MESSAGES.items()} | {
    "tags of Graphite": (f"disk.used;z=1;host=a  nan  {S}", [(T, 'disk.used{host="a",z="1"}', None)]),
    "Graphite with no time": ("disk.used 1.5 -1", [(None, "disk.used", 1.5)]),
    "a time before a topic": (f"{S}.000 a/b 1.5", [(T, "a/b", 1.5)]),
    "a date before a topic": (f'{T}+0000 a/b {{"x":1}}', [(T, "a/b/x", 1.0)]),
    "a date before JSON": ('2023-11-14 22:13:20 {"x":1}', [(T, "x", 1.0)]),
    "a time before and in JSON": (f'{S + 1} a/b {{"ts":{S},"x":1}}', [(T, "a/b/x", 1.0)]),
    "an array after a topic": (f'a/b [{{"ts":{S},"x":1}},{{"y":2}}]', [(T, "a/b/x", 1.0), (None, "a/b/y", 2.0)]),
    "SenML after a topic": (f'a/b [{{"bt":{S},"n":"x","v":1}},{{"n":"y","v":2}}]', [(T, "a/b/x", 1), (T, "a/b/y", 2)]),
    "columns after a topic": (f'a/b {{"ts":[{S}],"x":[1]}}', [(T, "a/b/x", 1.0)]),
    "an envelope after a topic": (f"a/b {json.dumps(CHANGE)}", [(T, 'a/b/level{device="a"}', 1.5)]),
    "escapes": (r'{"time":"2023\/11\/14 23:13:20\u002B01:00","\u0061":"\u002D1\u002e5"}', [(T, "a", -1.5)]),
    "a line feed in a string": (f'log x=1,text="a\nenv y=2 {S}\nb" {S}', [(T, "log_x", 1.0)]),
}


@pytest.mark.parametrize("name", LINES)
def test_each_in_a_file_a_stream_and_a_topic(from_both, from_messages, name):
    line, wanted = LINES[name]
    assert from_both(f"{line}\n")[:2] == (wanted, [])
    assert from_messages(line, line)[:2] == (wanted * 2, [])


def test_mixed_messages_keep_their_order(from_messages, monkeypatch):
    monkeypatch.setattr(flattening, "_PART", 150)
    chosen = random.Random(0).choices([each for name, each in LINES.items() if "meter" not in name], k=300)
    assert from_messages(*(line for line, _ in chosen))[:2] == ([one for _, wanted in chosen for one in wanted], [])


@pytest.mark.parametrize(
    "names", [("SenML", "not SenML", "SenML, with no base", "Prometheus"), ("a line feed in a string",)]
)
def test_bytes_may_come_one_at_a_time(from_stream, names):
    texts = [json.dumps(MESSAGES[name][0], indent=1) if name in MESSAGES else LINES[name][0] for name in names]
    assert from_stream(*"\n".join(texts))[:2] == ([one for name in names for one in LINES[name][1]], [])


def test_options_reach_into_an_envelope(from_both):
    assert from_both(json.dumps(CHANGE), time_field=["source.ts_ms"], value_field=["after.level"]).readings == [
        (LATER, 'level{device="a"}', 1.5)
    ]
    [(time, name, value)] = from_both(json.dumps(UPLINK), value_field=["rssi"], time_field=["received_at"]).readings
    assert (time, name.partition("{")[0], value) == (T, "rx_metadata.rssi", -90)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (json.dumps(CHANGE | {"op": "d", "after": None}), "no_reading"),
        (json.dumps(RESULT | {"values": [1, 2]}), "malformed"),
        ('[{"n":"x","t":"soon","v":1}]', "malformed"),
        ("a/status error code 5", "not_a_number"),
        (b"1\0\0\0", "bad_encoding"),
        (b"\0\0\x001", "bad_encoding"),
        (b"1\0", "bad_encoding"),
        (b'{"id":"\xff","data":[{"a":1}]}', "bad_encoding"),
        (b"\x07\xff\n5", "bad_encoding"),
        (b"a/b\t123\0", "bad_encoding"),
    ],
)
def test_what_is_no_reading_invents_none(from_messages, message, reason):
    assert from_messages("1", message, "2")[:2] == ([(None, "value", 1), (None, "value", 2)], [(1, reason)])


def test_text_may_end_in_a_zero_byte_and_a_topic_in_a_tab(from_messages):
    readings = from_messages(b"21.5\0", b'{"a":1}\0', b"my home/big room\t2").readings
    assert [reading[1:] for reading in readings] == [("value", 21.5), ("a", 1), ("my home/big room", 2)]


def test_in_a_file_any_field_may_tell_series_apart(from_files):
    lines = [json.dumps({"ts": S + step, "heat": 1.5, "oven": oven}) for step in range(9) for oven in (1, 2)]
    assert {name for _, name, _ in from_files("\n".join(lines)).readings} == {'heat{oven="1"}', 'heat{oven="2"}'}
