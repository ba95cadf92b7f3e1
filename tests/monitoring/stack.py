"""Real Prometheus and Alertmanager on 127.0.0.1, with the shipped files. Only addresses and timings are changed."""

import json
import shutil
import subprocess
import threading
import time
import urllib.parse
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from tests.monitoring.streams import get
from tools.broker import free_port

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def program(*names):
    """The path of a program that a test needs."""
    path = next(filter(None, map(shutil.which, names)), None)
    return path or pytest.skip(f"Install {names[0]} to run this test.")


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def eventually(check, seconds=120):
    """The first true result of `check`, which may at first find its server not yet listening."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := check():
                return result
        except OSError as error:
            result = error
        assert time.monotonic() < deadline, f"still {result!r}"
        time.sleep(0.2)


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


def local_address():
    return f"127.0.0.1:{free_port()}"


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Stack(ExitStack):
    """Scrapes `target`, and keeps each notification in `received`."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.target, self.received = folder, local_address(), []
        self.prometheus, self.alertmanager = local_address(), local_address()

    def start(self):
        webhook = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Webhook))
        webhook.received = self.received
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        self.callback(webhook.shutdown)
        self._start_alertmanager(f"http://127.0.0.1:{webhook.server_port}")
        self._start_prometheus()
        for address in (self.alertmanager, self.prometheus):
            eventually(lambda address=address: get(f"http://{address}/-/ready")[0] == 200)

    def query(self, expression):
        status, text = get(f"http://{self.prometheus}/api/v1/query?{urllib.parse.urlencode({'query': expression})}")
        assert status == 200, f"{expression}: {text}"
        return json.loads(text)["data"]["result"]

    def notified(self, status, **labels):
        """Each notification that holds such an alert."""
        return [
            notification
            for notification in self.received
            for alert in notification["alerts"]
            if alert["status"] == status and labels.items() <= alert["labels"].items()
        ]

    def _start_alertmanager(self, webhook):
        config = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())
        config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
        for receiver in config["receivers"]:
            receiver["webhook_configs"] = [{"url": webhook, "send_resolved": True}]
        self._launch(
            program("prometheus-alertmanager", "alertmanager"),
            config,
            self.alertmanager,
            f"--storage.path={self.folder / 'alertmanager'}",
            "--cluster.listen-address=",
        )

    def _start_prometheus(self):
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        (alertmanager,), (job,) = config["alerting"]["alertmanagers"], config["scrape_configs"]
        alertmanager["static_configs"] = [{"targets": [self.alertmanager]}]
        job["static_configs"] = [{"targets": [self.target]}]
        config["scrape_configs"].append({"job_name": "another", "static_configs": [{"targets": [self.prometheus]}]})
        self._launch(
            program("prometheus"),
            config,
            self.prometheus,
            f"--storage.tsdb.path={self.folder / 'prometheus'}",
            "--rules.alert.resend-delay=1s",
        )

    def _launch(self, path, config, address, *options):
        file = self.folder / f"{Path(path).name}.yml"
        file.write_text(yaml.safe_dump(config))
        common = f"--config.file={file}", f"--web.listen-address={address}", f"--web.external-url=http://{address}"
        self.enter_context(running(path, *common, "--log.level=warn", *options))
