import contextlib
import json
import shlex
import signal
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest

from streamguard.core.settings import Settings
from streamguard.formats.topics import TopicDecoder
from streamguard.transports.mqtt import client
from streamguard.transports.mqtt.packets import Message
from streamguard.transports.mqtt.repeats import Repeats
from tests.monitoring.stack import output_of, program
from tests.transports.servers import Mosquitto, Process, certificate, monitor, recipe, records

KEEPS = "persistence true\nmax_queued_messages 1000000"
VALUES = np.random.default_rng(3).normal(20, 1, 6000).round(3).tolist()
MESSAGES = [json.dumps({"ts": 1_700_000_000 + 60 * i, "temp": value}) for i, value in enumerate(VALUES)]
PASSWORD = "p@ss/w0rd #1"


@pytest.fixture
def watch(started, tmp_path):
    def start(url, *words, env=None):
        return started(monitor(tmp_path, "run", url, "-o", "rows.jsonl", *words, env=env)).until_it_says("Subscribed")

    return start


@pytest.fixture
def rows(tmp_path):
    return lambda: records(tmp_path / "rows.jsonl")


def test_the_manual_leads_to_a_first_alert(started, tmp_path):
    broker = started(Mosquitto(tmp_path))
    run, publish = (command.replace("1883", str(broker.port)) for command in recipe("mqtt.md"))
    guard = started(monitor(tmp_path, *shlex.split(run.replace("localhost", "127.0.0.1"))[1:]))
    guard.until_it_says("Subscribed to plant/#")
    output_of("bash", "-ec", publish)
    event = guard.until(lambda: records(tmp_path / "events.jsonl"))[0]
    assert (event["series"], event["kind"], bool(event["severity"])) == ("plant/boiler/temp", "out_of_range", True)
    assert guard.stop() == 0
    assert len((tmp_path / "rows.csv").read_text().splitlines()) == 1 + 4


def test_kills_and_restarts_of_the_broker_lose_nothing(started, watch, rows, cli, tmp_path):
    broker = started(Mosquitto(tmp_path, KEEPS))
    words = broker.url + "plant/#", "--state", "state"
    guard = watch(*words)
    broker.publish("plant/a", MESSAGES[:2000])
    guard.kill()  # in the thick of it
    broker.publish("plant/a", MESSAGES[2000:3500])
    assert broker.stop() == 0
    broker.start()
    guard = watch(*words)
    broker.publish("plant/a", MESSAGES[3500:5000])
    assert broker.stop() == 0
    guard.until_it_says("Waiting for it")
    broker.start().publish("plant/a", MESSAGES[5000:])
    (tmp_path / "all.txt").write_text("".join(f"plant/a {message}\n" for message in MESSAGES))
    uncut = cli("replay", "all.txt").rows
    guard.until(lambda: uncut[-1]["timestamp"] in {row["timestamp"] for row in rows()})
    assert guard.stop() == 0
    assert "forgotten" not in guard.said
    assert {row["status"] for row in rows()} == {"warmup", "ok"}
    firsts = {row["timestamp"]: row for row in reversed(rows())}
    assert [firsts.get(row["timestamp"]) for row in uncut] == uncut


def test_nothing_is_acknowledged_before_it_is_written_and_a_stop_repeats_nothing(started, watch, rows, tmp_path):
    broker = started(Mosquitto(tmp_path, KEEPS))
    words = broker.url + "plant/#", "--state", "state"
    guard = watch(*words, "-o", "/dev/full")
    broker.publish("plant/a", range(3000))
    assert guard.process.wait(120) == 1
    guard = watch(*words)
    guard.until(rows)
    assert guard.stop() == 0
    guard = watch(broker.url + "plant/b", "--state", "state")
    broker.publish("plant/a", [-1])
    broker.publish("plant/b", [3000])
    guard.until(lambda: rows()[-1]["series"] == "plant/b")
    assert [row["value"] for row in rows()] == list(range(3001))


def test_a_retained_message_is_no_reading_and_a_forgotten_session_is_told(started, watch, rows, tmp_path):
    broker = started(Mosquitto(tmp_path))
    broker.publish("plant/a", [1], "-r")
    guard = watch(broker.url + "plant/+", "--state", "state", "--rejects", "rejects.jsonl")
    broker.publish("plant/a", [2, "online"], "-r", "-V", "5", "-D", "publish", "user-property", "note", "x" * 300)
    broker.publish("plant/a", [3], "-q", "0")
    guard.until(lambda: len(rows()) >= 2)
    assert [row["value"] for row in rows()] == [2, 3]
    rejects = guard.until(lambda: records(tmp_path / "rejects.jsonl"))
    assert [(each["source"], each["position"]) for each in rejects] == [("plant/a", 2)]
    broker.kill()
    broker.start()
    guard.until_it_says("has forgotten the subscription")
    guard.until(lambda: broker.publish("plant/a", [4]) or rows()[-1]["value"] == 4)


def test_a_broker_that_has_only_version_3(started, watch, rows, tmp_path):
    """A relay refuses version 5 as such a broker must, and hands the rest to Mosquitto."""
    broker = started(Mosquitto(tmp_path))
    broker.publish("plant/a", [-1], "-r")

    def relay(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)

    def serve(listener):
        with listener.accept()[0] as refused:
            assert b"MQTT\x05" in refused.recv(1024)
            refused.sendall(b"\x20\x02\x00\x01")
            refused.recv(1024)
        with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", broker.port)) as far:
            threading.Thread(target=relay, args=(far, near), daemon=True).start()
            relay(near, far)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        guard = watch(f"mqtt://127.0.0.1:{listener.getsockname()[1]}/plant/#", "--state", "state")
        broker.publish("plant/a", range(100))
        guard.until(lambda: len(rows()) >= 100)
        assert guard.stop() == 0
    assert [row["value"] for row in rows()] == list(range(100))


def test_output_reaches_a_topic_whole_across_a_restart_of_the_broker(started, cli, tmp_path):
    broker = started(Mosquitto(tmp_path, KEEPS))
    (tmp_path / "in.jsonl").write_text("\n".join(MESSAGES))
    subscribe = (
        program("mosquitto_sub"),
        "-h",
        "127.0.0.1",
        "-p",
        str(broker.port),
        "-c",
        "-i",
        "me",
        "-q",
        "1",
        "-t",
        "out",
    )
    output_of(*subscribe, "-E")
    with subprocess.Popen(
        [sys.executable, "-m", "streamguard", "run", "-o", broker.url + "out"], stdin=subprocess.PIPE
    ) as guard:
        broker.until_it_says("as streamguard")
        guard.stdin.write(f"{MESSAGES[0]}\n".encode())
        guard.stdin.write("\n".join(MESSAGES[1:]).encode())  # more than a pipe of the usual size holds
        broker.stop()
        broker.start()
    assert guard.returncode == 0
    listener = started(Process(tmp_path / "heard.jsonl", *subscribe))
    expected = cli("replay", "in.jsonl").rows
    listener.until(lambda: expected[-1] in records(listener.log))
    assert list({row["timestamp"]: row for row in records(listener.log)}.values()) == expected


@pytest.mark.parametrize(
    ("settings", "cause"),
    [("acl_file acl", "refuses the output (not authorized)"), ("max_packet_size 150", "no message")],
)
def test_output_that_the_broker_refuses_fails_the_run(started, cli, tmp_path, settings, cause):
    (tmp_path / "acl").write_text("topic read #\n")
    (tmp_path / "in.jsonl").write_text("\n".join(MESSAGES[:5]))
    done = cli("replay", "in.jsonl", "-o", started(Mosquitto(tmp_path, settings)).url + "out")
    assert done.status == 1
    assert cause in done.err


def test_tls_and_a_password(started, watch, rows, cli, tmp_path, monkeypatch):
    cert, key = certificate(tmp_path)
    output_of(program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "guard", PASSWORD)
    broker = started(Mosquitto(tmp_path, f"certfile {cert}\nkeyfile {key}\npassword_file users\nallow_anonymous false"))
    url = broker.url.replace("mqtt", "mqtts") + "plant/#"
    (tmp_path / "login.toml").write_text(f'[mqtt]\nusername = "guard"\nca-file = "{cert}"\npassword = "not-{PASSWORD}"')
    guard = watch(url, "--config", "login.toml", "--state", "state", env={"STREAMGUARD_MQTT_PASSWORD": PASSWORD})
    broker.publish("plant/a", [21.5], "--cafile", cert, "-u", "guard", "-P", PASSWORD)
    assert guard.until(rows)[0]["value"] == 21.5
    assert guard.stop(signal.SIGINT) == 0
    assert PASSWORD.encode() not in guard.log.read_bytes() + (tmp_path / "state/snapshot").read_bytes()

    for words, cause in [
        ((url, "--config", "login.toml"), "refuses the login"),
        ((url,), "certificate is not trusted"),
        ((url.replace("127.0.0.1", "localhost"), "--config", "login.toml"), "mismatch"),
    ]:
        done = cli("run", *words)
        assert (done.status, cause in done.err, PASSWORD in done.err) == (1, True, False), done.err
    monkeypatch.setattr(client, "TIMEOUT", 0.5)
    broker.stop()
    assert f"Cannot connect to the MQTT broker at 127.0.0.1:{broker.port}" in cli("run", url).err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("mqtt://guard:hunter2@{server}/a", "takes no credentials"),
        ("mqtt://guard:hunter2/x@{server}/a", "takes no credentials"),
        ("mqtt://{server}", "must end in a topic"),
        ("mqtt://{server}/a/#/b", "must end in a topic"),
        ("mqtt://{server}/a+", "must end in a topic"),
        ("mqtt://{server}/a/# -o mqtt://{server}/a/rows", "its own output"),
        ("-o mqtt://{server}/a/#", "one topic"),
        ("-o mqtt://{server}/a --output-format csv", "takes JSON"),
        ("mqtt://{server}/a --stop-at-end", "no end"),
        ("mqtt://{server}/a --from latest", "only to a kafka:// or prometheus:// source"),
    ],
)
def test_wrong_calls(started, cli, tmp_path, words, cause):
    done = cli("run", *words.format(server=f"127.0.0.1:{started(Mosquitto(tmp_path)).port}").split())
    assert done.status == 2
    assert cause in done.err
    assert "hunter2" not in done.err


def test_without_the_extra_the_command_that_installs_it_is_named():
    program = "import sys, streamguard.cli; sys.modules['paho'] = None; sys.exit(streamguard.cli.main(sys.argv[1:]))"
    done = subprocess.run([sys.executable, "-c", program, "run", "mqtt:///a"], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith(f"{shlex.quote(sys.executable)} -m pip install 'streamguard[mqtt]'\n")


@pytest.mark.parametrize(
    ("topic", "payload", "readings"),
    [
        ("plant/a/temp", "21.5", [("plant/a/temp", 21.5)]),
        ("plant/a/temp", " 21.5\r\n", [("plant/a/temp", 21.5)]),
        ("living room", "21.5", [("living room", 21.5)]),
        ("plant/a", '{"ts": 1700000000, "temp": 21.5}', [("plant/a/temp", 21.5)]),
        ("plant/a", '{\n  "temp": 21.5,\n  "note": "a=b"\n}\n', [("plant/a/temp", 21.5)]),
        ("plant/a", '{"temp": 1}\n{"temp": 2}', [("plant/a/temp", 1), ("plant/a/temp", 2)]),
        ("plant/a", '[{"temp": 1}, {"temp": 2}]', [("plant/a/temp", 1), ("plant/a/temp", 2)]),
        ("telegraf/a/env", "env,host=a temp=21.5 1700000000000000000\n", [('env_temp{host="a"}', 21.5)]),
        ("plant/a", "error code 5", []),
        ("plant/a", "1\0\0\0", []),
        ("plant/a", "oops\nplant/b 5", []),
    ],
)
def test_a_message_is_read_by_itself(topic, payload, readings):
    batch = TopicDecoder(Settings()).decode(["first", topic, "last"], [b"1", payload.encode(), b"2"])
    assert batch.readings.select("series", "value").rows() == [("first", 1), *readings, ("last", 2)]
    assert [(reject.source, reject.position) for reject in batch.rejects] == ([] if readings else [(topic, 2)])


def test_only_what_was_read_before_is_dropped_as_a_repeat():
    def message(packet_id, payload, again):
        return Message("plant/a", payload, packet_id, again, retained=False)

    before = Repeats([])
    before.without([message(1, b"20", False), message(2, b"20", False)])
    after = Repeats(json.loads(json.dumps(before.fingerprints)))
    assert after.without([message(1, b"20", True), message(2, b"20", True)]) == []
    news = [message(3, b"20", True), message(2, b"21", True), message(1, b"20", False)]
    assert after.without([*news, message(3, b"20", True)]) == news
