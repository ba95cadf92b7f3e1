"""What needs a broker of its own: TLS and SASL listeners, and outages."""

import pytest
from kafka_rig import certificate, lines, sensors, side_by_side, slices, wait_for

from streamguard.cli import main
from tools.broker import Broker, free_port
from tools.broker.fixture import require_java

PASSWORD = "correct-horse-battery"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    require_java()
    folder = tmp_path_factory.mktemp("own-broker")
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_monitor="{PASSWORD}";'
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificate(folder, "broker")[1],
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate(folder, "monitor")[0],
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "broker.session.timeout.ms": 3000,  # or a killed broker waits for its old self to be given up
        "broker.heartbeat.interval.ms": 500,
    }
    with Broker(folder, listeners={"SSL": free_port(), "SASL_SSL": free_port()}, properties=properties) as running:
        yield running


def _secured(rig, broker, protocol, settings):
    config = rig.folder / "settings.toml"
    settings = {"security.protocol": protocol, "ssl.ca.location": broker.folder / "broker.crt", **settings}
    config.write_text("[kafka]\n" + "".join(f'"{key}" = "{value}"\n' for key, value in settings.items()))
    arguments = rig.in_group("--stop-at-end", "--exactly-once", "--config", config)
    return [word.replace(rig.address, f"127.0.0.1:{broker.listeners[protocol]}") for word in arguments]


def test_mutual_tls_and_sasl_with_the_password_in_the_environment(rig, broker, monkeypatch, capfd):
    rig.create(rig.input, 3)
    readings = sensors(120)
    first, second = slices(readings, 2)
    rig.send_keyed(first)
    identity = {"ssl.certificate.location": broker.folder / "monitor.crt", "ssl_keyfile": broker.folder / "monitor.key"}
    assert main(_secured(rig, broker, "SSL", identity)) == 0
    rig.send_keyed(second)
    monkeypatch.setenv("STREAMGUARD_KAFKA_SASL_PASSWORD", PASSWORD)
    assert main(_secured(rig, broker, "SASL_SSL", {"sasl.mechanism": "PLAIN", "sasl.username": "monitor"})) == 0
    assert PASSWORD not in "".join(capfd.readouterr())
    monkeypatch.undo()
    rig.assert_as_clean_run(readings, repeats=False)


def test_a_failure_to_connect_names_its_cause_and_no_secret(broker, rigs):
    login = {"sasl.mechanism": "PLAIN", "sasl.username": "monitor", "sasl.password": "wrong-horse"}
    stranger = {"ssl.ca.location": broker.folder / "monitor.crt", "sasl.password": PASSWORD}
    tries = []
    for refused, untrusted in slices(list(rigs), 2):
        tries += [
            (refused.start(_secured(refused, broker, "SASL_SSL", login)), "authenticat"),
            (untrusted.start(_secured(untrusted, broker, "SASL_SSL", login | stranger)), "certificate verify failed"),
        ]
    for worker, cause in tries:
        assert worker.status() == 1
        assert cause in worker.said.lower() and "horse" not in worker.said
        assert len(worker.said.splitlines()) == 1


def test_workers_outlast_a_broker_that_is_killed_and_restarted(broker, rigs):
    readings = sensors(400)
    parts = slices(readings, 4)
    for rig, delivery in rigs.items():
        rig.create(rig.input, 3)
        rig.send_keyed(parts[0])
        rig.start(rig.in_group(*delivery, "--treat", "linear", "--commit-every", "1s"))
    for rig in rigs:
        rig.wait_for_commit(len(parts[0]))
    side_by_side(lambda rig, _: rig.send_keyed(parts[1]), rigs)  # so that each has work in hand
    broker.stop(kill=True)
    latecomers = {}
    for rig in (rig for rig, delivery in rigs.items() if delivery):
        latecomers[rig] = rig.start(rig.alone("--wait-for-kafka", "--stop-at-end", "-o", rig.folder / "late.jsonl"))
    for worker in latecomers.values():
        worker.wait_to_say("Waiting for it")
    for rig in rigs:
        wait_for(lambda rig=rig: "Kafka" in rig.workers[0].said, "the outage to be reported")
    broker.start()
    for rig, worker in latecomers.items():
        assert worker.status() == 0 and len(lines(rig.folder / "late.jsonl")) == 2 * len(parts[0])
    for rig in rigs:
        rig.send_keyed(parts[2])
    for rig, delivery in rigs.items():
        rig.wait_for_commit(3 * len(parts[0]))
        rig.workers[0].stop()
        rig.send_keyed(parts[3])
        rig.finish(*delivery, "--treat", "linear")
        rig.assert_as_clean_run(readings, "--treat", "linear", repeats=not delivery)
