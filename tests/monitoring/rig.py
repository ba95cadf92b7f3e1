"""A monitor in a process of its own, which a test feeds through its standard input; and a webhook."""

import http.client
import json
import os
import random
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.monitoring.stack import eventually

STEP = 60  # seconds between readings
CALM = 3 * 1440  # readings, after which a sensor is well known


class Monitor:
    """Its sensors' clock begins so that a calm past ends now, and then runs as fast as the test sends."""

    def __init__(self, folder, *options, environ=None):
        self.folder, self._words, self._environ = folder, [*map(str, options)], os.environ | (environ or {})
        self.headers, self.sent = {}, []
        self.now = (int(time.time()) // STEP - CALM) * STEP
        self._noise = random.Random(1)
        self.start()

    def start(self):
        command = [sys.executable, "-m", "streamguard", "run", "--web", "0", "-o", "rows.jsonl", *self._words]
        with (self.folder / "log").open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(command, cwd=self.folder, env=self._environ, text=True, **pipes)
        found = eventually(lambda: re.search(r"live page is at http://\S+:(\d+)", self.log) or self._has_failed(), 600)
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}"
        eventually(lambda: self.ask("/readyz")[0] == 200 or self._has_failed(), 600)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def send(self, levels, count=1):
        """Readings around these levels, by series. Returns once they are judged."""
        lines = []
        for _ in range(count):
            self.now += STEP
            for name, level in levels.items():
                value = round(level + self._noise.gauss(0, 0.1), 2)
                lines.append({"timestamp": self.now, "series": name, "value": value})
        self.write(lines)

    def write(self, readings):
        goal = self._judged() + len(readings)
        self.sent += readings
        self.process.stdin.write("".join(json.dumps(reading) + "\n" for reading in readings))
        self.process.stdin.flush()
        eventually(lambda: self._judged() >= goal)

    def ask(self, path, body=None, **headers):
        """The status, the body and the headers of the answer. A body makes it a post."""
        headers = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            if body is not None:
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                headers = {"Content-Type": "application/json"} | headers
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read(), response.headers
        finally:
            connection.close()

    def api(self, path, body=None):
        status, content, _ = self.ask(f"/api/{path}", body)
        assert status in (200, 201), content
        return json.loads(content)

    def alerts(self):
        return {event["series"]: event for event in self.api("events?show=attention")["events"]}

    def rows(self, series=None):
        rows = map(json.loads, (self.folder / "rows.jsonl").read_text().splitlines())
        return [row for row in rows if series in (None, row["series"])]

    def stop(self):
        self.process.stdin.close()
        assert self.process.wait(120) == 0, self.log

    def kill(self):
        with self.process:
            self.process.kill()

    def _judged(self):
        return float(re.search(rb"^streamguard_measurements_total (\S+)", self.ask("/metrics")[1], re.MULTILINE)[1])

    def _has_failed(self):
        assert self.process.poll() is None, self.log


class Webhook(ThreadingHTTPServer):
    """Keeps what it is sent while its `status` is 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.received, self.refused, self.status, self.authorization = [], 0, 200, None
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook, content = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, hook.authorization = hook.status, self.headers["Authorization"]
        if status == 200:
            hook.received.append(content)
        else:
            hook.refused += 1
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass
