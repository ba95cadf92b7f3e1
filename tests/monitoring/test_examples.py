"""The commands and settings of each deployment example, run against a real broker with only places changed."""

import json
import os
import re
import shlex
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from importlib.metadata import requires
from pathlib import Path

import pytest
import yaml
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

import tools.broker
from streamguard.cli import main
from tests.monitoring.stack import DEPLOY, ROOT, eventually, output_of, program, running
from tests.monitoring.streams import CALM, Scrape, get

STREAMGUARD = sys.executable, "-m", "streamguard"
UNREADABLE = b'{"timestamp": 17'
UNIT = DEPLOY / "systemd/streamguard.service"


class Site:
    """Gives an example topics, a consumer group, folders and a port of its own."""

    def __init__(self, broker, folder, metrics="127.0.0.1:0"):
        self.broker, self.folder, self.metrics = broker, folder, metrics
        self.prefix = f"example-{uuid.uuid4().hex[:8]}-"
        if broker:
            with closing(KafkaAdminClient(bootstrap_servers=broker)) as admin:
                admin.create_topics({f"{self.prefix}sensors": {"num_partitions": 1}}, wait_for_metadata=True)

    def local(self, text):
        text = text.replace("kafka://kafka:9092/", f"kafka://{self.broker}/{self.prefix}")
        text = re.sub(r'consumer[-_]group ?= ?"?', lambda option: option[0] + self.prefix, text)
        text = re.sub(r"/data\b|/etc/streamguard|/var/lib/streamguard", str(self.folder), text)
        return re.sub(r"[\d.]+:9464", self.metrics, text)

    def command(self, words, settings=""):
        (self.folder / "streamguard.toml").write_text(self.local(settings))
        return [self.local(word) for word in words]

    def send(self, messages):
        producer = KafkaProducer(bootstrap_servers=self.broker, max_in_flight_requests_per_connection=1)
        for sent in [producer.send(f"{self.prefix}sensors", message, key=b"a") for message in messages]:
            sent.get(60)
        producer.close()

    def read(self, place, count):
        """The first records in a file or a topic."""
        if place.endswith(".jsonl"):
            return [json.loads(line) for line in (self.folder / place).read_text().splitlines()][:count]
        options = {"auto_offset_reset": "earliest", "isolation_level": "read_committed", "consumer_timeout_ms": 30_000}
        consumer = KafkaConsumer(self.prefix + place, bootstrap_servers=self.broker, **options)
        records = [json.loads(next(consumer).value) for _ in range(count)]
        consumer.close()
        return records


def lines(values, first=0, name="a"):
    records = ({"timestamp": 1_700_000_000 + i, "series": name, "value": v} for i, v in enumerate(values, first))
    return [json.dumps(record).encode() for record in records]


CALM_LINES = lines(20 + (i * i * 7919 % 101) / 50 for i in range(CALM))
SPIKE = lines([500], CALM)


def kubernetes(name):
    documents = {each["kind"]: each for each in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text())}
    containers = documents["Deployment"]["spec"]["template"]["spec"]["containers"]
    (words,) = [container["args"] for container in containers if container["name"] == "streamguard"]
    return words, documents["ConfigMap"]["data"]["streamguard.toml"] if "ConfigMap" in documents else ""


def systemd():
    (words,) = re.findall(r"^ExecStart=\S+ (.*)", UNIT.read_text(), re.MULTILINE)
    return shlex.split(words), (DEPLOY / "systemd/streamguard.toml").read_text()


@pytest.mark.parametrize(
    ("example", "events", "rejects"),
    [
        (kubernetes("sidecar.yaml"), "sensors-events", "sensors-rejects"),
        (kubernetes("pool.yaml"), "sensors-events", "sensors-rejects"),
        (systemd(), "events.jsonl", "rejects.jsonl"),
    ],
    ids=["sidecar", "pool", "systemd"],
)
def test_an_example_keeps_its_state_and_its_rejects(broker, tmp_path, example, events, rejects):
    site = Site(broker.address, tmp_path)
    # Only a run that remembers the first one can know that the spike is one.
    for messages in ([*CALM_LINES, UNREADABLE], SPIKE):
        site.send(messages)
        assert main([*site.command(*example), "--stop-at-end"]) == 0
    assert site.read(events, 1)[0]["start"] == "2023-11-14T22:20:00Z"
    assert site.read(rejects, 1)[0]["position"] == CALM


def test_an_outage_neither_ends_nor_restarts_the_sidecar():
    pod = yaml.safe_load((DEPLOY / "kubernetes/sidecar.yaml").read_text())["spec"]["template"]["spec"]
    (sidecar,) = [container for container in pod["containers"] if container["name"] == "streamguard"]
    assert "--wait-for-kafka" in sidecar["args"] and not [key for key in sidecar if key.endswith("Probe")]


def test_the_image_has_the_runtime_of_polars_that_needs_no_avx():
    (extra,) = re.findall(r"polars\[(\w+)\]", (ROOT / "Dockerfile").read_text())
    assert any(re.match(f'polars-runtime-compat==.*extra == "{extra}"', each) for each in requires("polars"))


def test_two_first_starts_of_the_broker_fetch_it_once(tmp_path, monkeypatch):
    maven = tmp_path / "mvn"
    maven.write_text(f'#!/bin/sh\necho >> {tmp_path}/calls; sleep 0.3; cd "$(dirname "$4")"\n')
    maven.write_text(maven.read_text() + "mkdir -p target/dependency/kafka\n")
    maven.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(tools.broker, "_CACHE", tmp_path / "cache")
    with ThreadPoolExecutor(2) as pool:
        (folder,) = set(pool.map(lambda _: tools.broker._jars(), range(2)))
    assert (folder / "kafka").exists() and (tmp_path / "calls").read_text() == "\n"


def test_the_images_own_command_keeps_its_state_and_its_rejects(tmp_path):
    site = Site(None, tmp_path)
    (words,) = re.findall(r"^CMD (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    for messages in ([*CALM_LINES, UNREADABLE], SPIKE):
        rows = output_of(*STREAMGUARD, *site.command(json.loads(words)), input=b"\n".join(messages).decode() + "\n")
    assert json.loads(rows)["outlier"]
    assert site.read("rejects.jsonl", 1)[0]["position"] == CALM + 1


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/streamguard/bin/streamguard", sys.executable))
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and UNIT.name not in done.stderr, done.stderr  # an unknown key is only a warning


def compose_config(password):
    command = program("docker-compose"), "--file", ROOT / "docker-compose.yml", "config"
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"GRAFANA_PASSWORD": password})


def test_compose_accepts_the_file_but_only_with_a_password():
    assert "GRAFANA_PASSWORD" in compose_config("").stderr
    accepted = compose_config("chosen")
    assert accepted.returncode == 0, accepted.stderr
    for service in yaml.safe_load(accepted.stdout)["services"].values():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert "healthcheck" in service
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all(Path(each["source"]).is_dir() for each in service.get("volumes", []) if each["type"] == "bind")


@pytest.fixture(scope="module")
def composed(broker, stack, tmp_path_factory):
    """The simulator and the monitor of docker-compose.yml, with one sensor besides that fails."""
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    site = Site(broker.address, tmp_path_factory.mktemp("compose"), stack.target)
    site.send([UNREADABLE])
    sooner = "--report-every=3s", "--state-every=1s"
    with ExitStack() as processes:
        processes.enter_context(running(*STREAMGUARD, *site.command(services["simulator"]["command"])))
        processes.enter_context(running(*STREAMGUARD, *site.command(services["streamguard"]["command"]), *sooner))

        def settled():
            scrape = Scrape(get(f"http://{stack.target}/metrics")[1])
            return scrape.find("expected") and scrape.value("caught_up")

        eventually(settled)
        site.send(CALM_LINES + SPIKE)
        yield site


def test_the_composed_monitor_judges_the_simulator(stack, composed):
    assert set(composed.read("judged", 1)[0]) >= {"series", "score", "clean"}
    assert composed.read("rejects.jsonl", 1)[0]["position"] == 0
    eventually(lambda: stack.query('streamguard_expected{site!=""}'))


@pytest.mark.parametrize("name", ["fleet", "series", "health"])
def test_every_query_of_a_dashboard_returns_data(stack, composed, name):
    dashboard = json.loads((DEPLOY / f"grafana/dashboards/{name}.json").read_text())
    (faulty,) = eventually(lambda: stack.query('streamguard_alert_active{series="a"}'))
    values = {"job": ".*", "instance": ".*", "series_id": faulty["metric"]["series_id"]}
    eventually(lambda: stack.query('rate(process_cpu_seconds_total{job="another"}[1m])'))
    values |= {"__rate_interval": "1m", "__range": "1h"}

    def results(query):
        query = re.sub(r"\$(\w+)", lambda variable: values[variable[1]], query)
        return eventually(lambda: stack.query(query) or print("no data yet:", query))

    for target in dashboard["annotations"]["list"] + [t for panel in dashboard["panels"] for t in panel["targets"]]:
        # A count that falls back on 0 must have its metric right too.
        query = re.sub(r', kind="\w+"|, severity=.*"(?=}\) or)| or vector\(0\)', "", target["expr"])
        shown = re.findall(r"{{(\w+)}}", target.get("legendFormat", "") + target.get("titleFormat", ""))
        assert results(target["expr"]) and set(shown) <= set(results(query)[0]["metric"])
        assert all(each["metric"].get("job") != "another" for each in results(query))
    for variable in dashboard["templating"]["list"][1:]:
        if call := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
            assert call[2] in results(call[1])[0]["metric"]
        else:
            labels = results(re.fullmatch(r"query_result\((.*)\)", variable["query"])[1])[0]["metric"]
            text = ",".join(f'{label}="{value}"' for label, value in labels.items())
            choice = re.search(variable["regex"].strip("/").replace("?<", "?P<"), text)
            assert choice.groupdict() == {"text": labels["series"], "value": labels["series_id"]}
