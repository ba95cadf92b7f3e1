"""Real Mosquitto, Prometheus and node_exporter on 127.0.0.1, and the monitor as a process of its own."""

import getpass
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.monitoring.stack import ROOT, eventually, output_of, program
from tests.monitoring.streams import get
from tools.broker import free_port


class Process:
    def __init__(self, log, *command, env=None):
        self.log, self.command, self.env = Path(log), [str(word) for word in command], env
        self.process = None

    def start(self):
        with self.log.open("wb") as log:
            options = {"cwd": self.log.parent, "env": os.environ | (self.env or {})}
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(120)

    def kill(self):
        self.stop(signal.SIGKILL)

    @property
    def said(self):
        return self.log.read_text()

    def until(self, check):
        def alive_and_true():
            assert self.process.poll() is None, self.said
            return check()

        return eventually(alive_and_true)

    def until_it_says(self, text):
        self.until(lambda: text in self.said)
        return self


class Mosquitto(Process):
    def __init__(self, folder, settings=""):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}/"
        lines = f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\nallow_anonymous true\n{settings}\n"
        (folder / "mosquitto.conf").write_text(lines)
        super().__init__(folder / "mosquitto.log", program("mosquitto", "/usr/sbin/mosquitto"), "-c", "mosquitto.conf")

    def start(self):
        return super().start().until_it_says(" running")

    def publish(self, topic, lines, *options):
        """Returns once the broker has taken them."""
        words = "-h", "127.0.0.1", "-p", str(self.port), "-q", "1", "-t", topic, *options
        output_of(program("mosquitto_pub"), *words, "-l", input="".join(f"{line}\n" for line in lines))


class NodeExporter(Process):
    def __init__(self, folder):
        self.address = f"127.0.0.1:{free_port()}"
        collectors = "cpu", "diskstats", "filefd", "filesystem", "loadavg", "meminfo", "netdev", "textfile", "vmstat"
        super().__init__(
            folder / "exporter.log",
            program("prometheus-node-exporter", "node_exporter"),
            f"--web.listen-address={self.address}",
            f"--collector.textfile.directory={folder}",
            "--collector.disable-defaults",
            *(f"--collector.{name}" for name in collectors),
        )


class Prometheus(Process):
    def __init__(self, folder, *options, target=None):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"prometheus://{self.address}"
        jobs = [{"job_name": "node", "scrape_interval": "500ms", "static_configs": [{"targets": [target]}]}]
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": jobs if target else []}))
        words = (
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={self.address}",
            *options,
        )
        super().__init__(folder / "prometheus.log", program("prometheus"), *words)

    def start(self):
        return super().start().until_it_says("Server is ready")

    def store(self, samples):
        """Before the start: pairs of a series and its pairs of time and value."""
        lines = [f"{name} {value} {time}\n" for name, pairs in samples for time, value in pairs]
        (folder := self.log.parent).joinpath("samples.txt").write_text("".join(lines) + "# EOF\n")
        words = "tsdb", "create-blocks-from", "--max-block-duration=1000h", "openmetrics", "samples.txt", "data"
        output_of(program("promtool"), *words, cwd=folder)

    def has(self, metric):
        return json.loads(get(f"http://{self.address}/api/v1/query?query={metric}")[1])["data"]["result"]


def monitor(folder, *words, env=None):
    return Process(folder / "monitor.log", sys.executable, "-m", "streamguard", *words, env=env)


def records(path):
    """The whole lines of a file of JSON Lines that may be growing."""
    return [json.loads(line) for line in (Path(path).read_text() if Path(path).exists() else "").split("\n")[:-1]]


def recipe(page):
    """The commands in a page of the manual."""
    return re.findall(r"```sh\n(.*?)\n```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def certificate(folder):
    """For 127.0.0.1, and signed by itself."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    kind = "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"
    name = "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"
    output_of(program("openssl"), "req", *kind, *name, "-out", cert, "-keyout", key)
    return cert, key
