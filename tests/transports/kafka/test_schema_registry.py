"""Messages that confluent-kafka's serializers wrote, against a stand-in for the registry."""

import json
import random
import re
import ssl
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from kafka_rig import SAME_MEMBER, START, certificate, lines, sensors, slices
from registry_stand_in import Registry, compiled

from streamguard.cli import main
from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.settings.loading import load_settings
from streamguard.formats.messages import MessageDecoder
from streamguard.formats.registry import RegistryDecoder
from streamguard.transports.kafka import registry as client
from tools.broker import free_port

NOW, MILLIS = datetime.fromtimestamp(START, UTC), {"type": "long", "logicalType": "timestamp-millis"}
STAMP = (START + 99) * 1000


def record(name="Reading", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


READING = record(timestamp="long", series="string", value=["null", "double"])
PROTO = "message Reading { int64 timestamp = 1; string series = 2; optional double value = 3; }"


@pytest.fixture
def registry():
    with Registry() as running:
        yield running


def decoder(registry, **given):
    settings = load_settings({"schema_registry": registry.url, **given})
    return RegistryDecoder(MessageDecoder(settings), client.Registry(settings).schema)


def read(registry, messages, **given):
    batch = decoder(registry, **given).decode(messages, [STAMP] * len(messages))
    return [(time.timestamp(), *rest) for time, *rest in batch.readings.rows()], batch.rejects


def as_json(messages):
    batch = MessageDecoder(load_settings({})).decode(
        [json.dumps(m).encode() for m in messages], [STAMP] * len(messages)
    )
    assert len(batch.readings) and not batch.rejects
    return [(time.timestamp(), *rest) for time, *rest in batch.readings.rows()], []


AVRO = {
    "wide": (
        record(ts="long", device="string", temp="float", on="boolean", hum=["null", "double"]),
        [{"ts": START, "device": "a", "temp": 21.7, "on": True, "hum": hum} for hum in (60.5, None)],
    ),
    "enum": (
        record(room={"type": "enum", "name": "Room", "symbols": ["HALL"]}, temp="int"),
        [{"room": "HALL", "temp": 3}],
    ),
    "maps": (
        record(name="string", tags={"type": "map", "values": "string"}, fields={"type": "map", "values": "double"}),
        [{"name": "env", "tags": {"host": "a"}, "fields": {"t": 1.5}}, {"name": "env", "tags": {}, "fields": {"h": 2}}],
    ),
    "nested": (
        record(device="string", inside=record("Air", temp="double"), outside=["null", "Air"]),
        [{"device": "a", "inside": {"temp": 21.5}, "outside": {"temp": 3.5}}],
    ),
    "array": (
        record(device="string", readings={"type": "array", "items": record("One", ts="long", temp="double")}),
        [{"device": "a", "readings": [{"ts": START + n, "temp": n / 2} for n in range(count)]} for count in (2, 3)],
    ),
    "bare": ({"type": "double"}, [21.5, 0.0]),
    "value-of-many-types": (
        record(series="string", value=["long", "double", "boolean", "string"]),
        [{"series": "a", "value": value} for value in (2, 2.5, "3.5")],
    ),
    "kinds-of-event": (
        [record("Air", device="string", temp="double"), record("Water", device="string", flow="double")],
        [{"device": "a", "temp": 1.5}, {"device": "b", "flow": 2.5}, {"device": "a", "temp": 3.5}],
    ),
}


@pytest.mark.parametrize("shape", AVRO)
def test_avro_reads_as_the_same_messages_do_in_json(registry, shape):
    schema, messages = AVRO[shape]
    assert read(registry, list(map(registry.avro(schema), messages))) == as_json(messages)


def test_avros_logical_types_and_what_is_no_reading(registry):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    write = registry.avro(record(taken_at=MILLIS, price=money, picture="bytes", site=["null", "string"]))
    message = write({"taken_at": NOW, "price": Decimal("-12.34"), "picture": b"49", "site": None})
    assert read(registry, [message]) == ([(START, "price", -12.34, 0)], [])
    local = registry.avro(record(at={"type": "long", "logicalType": "local-timestamp-micros"}, temp="double"))
    message = local({"at": START * 10**6, "temp": 1})
    assert read(registry, [message], timezone="Europe/Berlin")[0] == [(START - 3600, "temp", 1, 0)]


def test_a_change_from_debezium(registry):
    row, source = record("Row", device="string", measured_at="long", temp="double"), record("Source", ts_ms="long")
    write = registry.avro(record(before=["null", row], after=["null", "Row"], source=source, op="string", ts_ms="long"))
    after, rest = (
        {"device": "a", "measured_at": START * 10**6, "temp": 2.5},
        {"source": {"ts_ms": STAMP}, "ts_ms": STAMP},
    )
    messages = [write({"before": each, "after": after, "op": "u"} | rest) for each in (None, after | {"temp": 9})]
    assert read(registry, messages) == ([(START, 'temp{device="a"}', 2.5, origin) for origin in (0, 1)], [])


def test_an_avro_schema_that_refers_to_another(registry):
    air = record("Air", at=MILLIS, temp="double") | {"namespace": "com.example"}
    registry.client.register_schema("air/v1", Schema(json.dumps(air), "AVRO"))
    write = registry.avro(record(air="com.example.Air"), [SchemaReference("com.example.Air", "air/v1", 1)])
    assert read(registry, [write({"air": {"at": NOW, "temp": 21.5}})]) == as_json(
        [{"air": {"at": NOW.isoformat(), "temp": 21.5}}]
    )


def test_protobuf_with_imports_nested_types_and_values_that_are_not_on_the_wire(registry, tmp_path):
    kinds = compiled(
        tmp_path,
        {
            "place.proto": "package site; message Air { float temp = 1; }",
            "confluent/type/decimal.proto": """package confluent.type;
                message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }""",
            "google/type/color.proto": "package google.type; message Color { float red = 1; }",
            "plant.proto": """
                import "place.proto"; import "confluent/type/decimal.proto"; import "google/type/color.proto";
                import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
                message Other { string device = 1; repeated Point points = 2; map<string, double> extra = 3; }
                message Point { int64 ts = 1; double level = 2; }
                message Outer { message Pump {
                    google.protobuf.Timestamp time = 1; string device = 2; double flow = 3; site.Air air = 4;
                    oneof drive { double current = 5; uint64 steps = 6; }
                    google.protobuf.DoubleValue head = 7; confluent.type.Decimal cost = 8;
                    google.type.Color lamp = 9; Pump spare = 10; bytes picture = 11;
                } }""",
        },
    )
    pump, other = registry.protobuf(kinds("Outer.Pump")), registry.protobuf(kinds("Other"))
    base, cost = {"time": {"seconds": START}, "device": "a"}, {"value": (-1234).to_bytes(2, signed=True), "scale": 2}
    points = {"device": "b", "points": [{"ts": START, "level": 1.5}, {"ts": START + 1, "level": 0}]}
    messages = [
        pump(base | {"flow": 0, "steps": 7, "lamp": {"red": 1}, "picture": b"49"}),
        other(points),
        pump(base | {"flow": 2.5, "air": {"temp": 21.7}, "current": 0, "head": {"value": 0}, "cost": cost}),
        other({"device": "c", "extra": {"rpm": 900}}),
    ]
    base["time"] = START
    wanted = [
        base | {"flow": 0, "steps": 7},
        points,
        base | {"flow": 2.5, "air": {"temp": 21.7}, "current": 0, "head": 0, "cost": -12.34},
        {"device": "c", "extra": {"rpm": 900}},
    ]
    assert read(registry, messages) == as_json(wanted)


def test_schemas_that_evolve_and_formats_that_mix_keep_their_order(registry, tmp_path):
    writers = [
        registry.avro(record(timestamp="long", series="string", value="int")),
        registry.avro(record(value=["null", "double"], note="bytes", series="string", timestamp="long")),
        registry.protobuf(compiled(tmp_path, {"a.proto": PROTO + "message More { Reading r = 1; }"})("Reading")),
        registry.json({"title": "Reading", "type": "object"}),
        lambda reading: json.dumps(reading).encode(),
    ]
    dice, readings = random.Random(0), [{"timestamp": START + n, "series": "a", "value": n} for n in range(100)]
    chosen = [dice.choice(writers) for _ in readings]
    messages = [
        write(r | {"note": b""} if write is writers[1] else r) for write, r in zip(chosen, readings, strict=True)
    ]
    reader = decoder(registry)
    reader.decode(messages, [STAMP] * 100)
    asked = len(registry.requests)
    assert reader.decode(messages, [STAMP] * 100).readings["value"].to_list() == list(range(100))
    assert len(registry.requests) == asked and read(registry, messages) == as_json(readings)


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_damaged_messages_spoil_no_other(registry, tmp_path, kind):
    write = (
        registry.avro(READING)
        if kind == "avro"
        else registry.protobuf(compiled(tmp_path, {"a.proto": PROTO})("Reading"))
    )
    dice, reader = random.Random(1), decoder(registry)
    good = [write({"timestamp": START + n, "series": "a", "value": n}) for n in range(40)]
    for _ in range(25):
        messages, damaged = list(good), dice.sample(range(40), 3)
        for place in damaged:
            cut = dice.randrange(5, len(good[place]))
            messages[place] = good[place][:cut] + dice.choice([b"", b"\xff" * 9 + b"\x01", dice.randbytes(12)])
        batch = reader.decode(messages, [STAMP] * 40)
        kept = [(value, origin) for _, _, value, origin in batch.readings.rows() if origin not in damaged]
        assert kept == [(n, n) for n in range(40) if n not in damaged]
        assert all(reject.position in damaged and reject.raw == messages[reject.position] for reject in batch.rejects)
    messages = [good[0][:-1], good[1] + b"\0", b"\0\0\0\0\x63abc", None, good[2]]
    rows, rejects = read(registry, messages)
    assert [each.reason for each in rejects] == ["malformed", "malformed", "unknown_schema", "tombstone"]
    assert rows == [(START + 2, "a", 2, 4)] and "no schema 99" in rejects[2].detail


def test_no_schema_or_message_stops_the_stream(registry):
    registry.schemas += [{"schema": json.dumps(record(n="int", next=["null", "Reading"]))}, {"schema": "{"}]
    registry.schemas += [{"schema": json.dumps(record(n={"type": "array", "items": "null"}))}, {"schema": '"int"'}]
    write = registry.avro(record(at=MILLIS, fields={"type": "map", "values": "int"}))
    messages = [
        b"\0\0\0\0\x01" + b"\2\2" * 300_000,
        b"\0\0\0\0\x02",
        b"\0\0\0\0\x03" + b"\xfe" * 8 + b"\x01",
        write({"at": 2**62, "fields": {"a": 1}}),
        write({"at": NOW, "fields": {f"f{n}": n for n in range(20_001)}}),
        write({"at": NOW, "fields": {"a": 1}}),
        b"\0\0\0\0\x04\x0e",
    ]
    rows, rejects = read(registry, messages)
    assert [each.position for each in rejects] == [0, 1, 2, 3, 4] and rows == [
        (START, "a", 1, 5),
        (START + 99, "value", 7, 6),
    ]


@pytest.mark.parametrize(
    "failure",
    [(500, {"error_code": 50001}), (429, b""), (404, {"error_code": 404}), (404, b"<html>"), (200, b"<html>")],
)
def test_only_the_registrys_own_word_makes_a_schema_unknown(registry, failure):
    message = registry.avro({"type": "double"})(1.5)
    registry.failure = failure
    with pytest.raises(client.RegistryDown):
        read(registry, [message])


def test_a_login_over_tls_and_no_secret_in_what_is_said(tmp_path, caplog):
    (authority, both), tls = certificate(tmp_path, "registry"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(both)
    with Registry(tls=tls) as registry:
        registry.schemas, registry.login = [{"schema": '"int"'}], b"me:correct-horse"

        def schema(**login):
            environ = {f"STREAMGUARD_REGISTRY_{key.upper()}": str(value) for key, value in login.items()}
            settings = load_settings({"schema_registry": registry.url + "/"}, environ=environ)
            assert "horse" not in repr(settings)
            return client.Registry(settings).schema(1)

        assert schema(username="me", password="correct-horse", ca_file=authority).text == '"int"'
        for login, cause in [({"ca_file": authority}, "HTTP 401"), ({}, "certificate is not trusted")]:
            with pytest.raises(StreamguardError, match=cause) as refusal:
                schema(username="me", password="wrong-horse", **login)
            assert "horse" not in str(refusal.value) + caplog.text
    for url in ("https://me:horse@127.0.0.1", "me:horse@127.0.0.1", "http://127.0.0.1/?key=horse", "file:///horse"):
        with pytest.raises(SettingsError) as refusal:
            load_settings({"schema_registry": url})
        assert "horse" not in str(refusal.value)


def test_a_missing_extra_is_answered_with_its_command(registry, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastavro", None)
    monkeypatch.delitem(sys.modules, "streamguard.formats.registry.avro", raising=False)
    with pytest.raises(SettingsError, match=re.escape("pip install 'streamguard[registry]'")):
        decoder(registry)


def test_without_the_option_each_reject_names_it_and_with_it_keys_are_read_too(rig, registry, tmp_path):
    rig.create(rig.input)
    proto = registry.protobuf(compiled(tmp_path, {"a.proto": PROTO})("Reading"))
    reading = {"timestamp": START, "series": "a\n7\n", "value": 1}
    messages = [write(reading) for write in (registry.avro(READING), proto, registry.json({"title": "R"}))]
    keys = [
        registry.avro({"type": "string"})("pump"),
        registry.avro(record("Key", site="string", n="int"))({"site": "s", "n": 2}),
    ]
    rig.send([*messages, b"2"], keys=[*keys, registry.json({"title": "K"})("fan"), "plain"])
    assert [row["value"] for row in rig.rows_alone("--rejects", tmp_path / "rejects.jsonl")] == [2]
    assert ["--schema-registry" in each["detail"] for each in lines(tmp_path / "rejects.jsonl")] == [True] * 3
    rows = rig.rows_alone("--schema-registry", registry.url, "--tag-with", "key")
    assert [re.search('key="(.*)"', row["series"])[1] for row in rows] == ["pump", "s/2", "fan", "plain"]


def test_a_registry_that_is_down_holds_the_stream_and_a_restore_and_rejects_nothing(rig):
    rig.create(rig.input, 3)
    readings, port = sensors(150), free_port()
    parts, rejects = slices(readings, 3), rig.folder / "rejects.jsonl"
    options = ("--exactly-once", "--schema-registry", f"http://127.0.0.1:{port}", "--rejects", rejects, *SAME_MEMBER)

    def send(write, part):
        rig.send(list(map(write, part)), keys=["a"] * len(part), partitions=[int(r["series"][1]) % 3 for r in part])

    with Registry(port) as registry:
        old, new = registry.avro(READING), registry.avro(READING | {"name": "Newer"})
        new(readings[0])
        send(old, parts[0])
        worker = rig.start(rig.in_group(*options))
        rig.wait_for_commit(len(parts[0]))
    send(new, parts[1])
    worker.wait_to_say("Waiting for it")
    assert rig.committed() == len(parts[0])
    worker.kill()
    for worker in (rig.start(rig.in_group(*options)) for _ in range(2)):  # each must rerun the first part
        worker.wait_to_say("Waiting for it")
        if len(rig.workers) == 2:
            worker.stop()
    with Registry(port, schemas=registry.schemas):
        send(old, parts[2])
        rig.wait_for_commit(len(readings))
    worker.stop()
    assert "is back" in worker.said and not rejects.read_text()
    rig.assert_as_clean_run(readings, repeats=False)


def test_the_recipe_of_the_manual_gives_a_first_alert(rig, registry, capfd):
    page = (Path(__file__).parents[3] / "docs/registry.md").read_text().replace("\\\n", "")
    page = page.replace("localhost:9092", rig.address).replace("http://localhost:8081", registry.url)
    page = page.replace('"freezers"', f'"{rig.input}"').replace("/freezers", f"/{rig.input}")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    (command,) = re.findall(r"^streamguard (.*)", page, re.MULTILINE)
    assert main([*command.split(), "--client", rig.client]) == 0
    alerts = [event for event in map(json.loads, capfd.readouterr().out.splitlines()) if event["severity"]]
    assert {event["series"] for event in alerts} == {'temp{device="freezer-1"}'}
