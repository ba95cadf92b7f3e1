"""Made-up sensors, and a run whose clocks the test moves."""

import time
import urllib.error
import urllib.request

import numpy as np
import polars as pl
from prometheus_client.parser import text_string_to_metric_families

from streamguard.core.records import READINGS, Batch
from streamguard.core.settings.loading import load_settings
from streamguard.core.vitals import Vitals
from streamguard.monitoring.metrics import MetricsObserver
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.silence import Silence

CALM = 400  # readings after which the detector knows a calm sensor well


def readings(triples):
    """A table of (seconds, series, value)."""
    rows = [(seconds and round(seconds * 1e9), name, value) for seconds, name, value in triples]
    return pl.DataFrame(rows, {**READINGS, "timestamp": pl.Int64}, orient="row").cast(READINGS)


def get(url):
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


class Scrape:
    """A page of metrics, as prometheus-client's own parser reads it."""

    def __init__(self, text):
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def find(self, name, **labels):
        named = [sample for sample in self.samples if sample.name == f"streamguard_{name}"]
        return [sample for sample in named if labels.items() <= sample.labels.items()]

    def value(self, name, **labels):
        (sample,) = self.find(name, **labels)
        return sample.value

    def series(self, name, **labels):
        return sorted(sample.labels["series"] for sample in self.find(name, **labels))


class Run:
    """Engine, silence and metrics, wired as the loop wires them. Each sensor reads once a second."""

    def __init__(self, monkeypatch, learned=None, now=1_700_000_000.0, **settings):
        self.now = now
        monkeypatch.setattr(time, "time", lambda: self.now)
        self.engine = Engine(load_settings({"metrics": "0", **settings}, environ={}))
        self.vitals = Vitals()
        self.observer = MetricsObserver(self.engine, self.vitals)
        self.silence = Silence(self.engine, clock=lambda: self.now)
        self.events, self.rows = [], []
        self._noise = np.random.default_rng(1)
        if learned:
            self.engine.restore(learned)

    def turn(self, triples=(), caught_up=True, rejects=()):
        batch = Batch(readings(triples), list(rejects), caught_up=caught_up)
        output = self.silence.watch(batch, self.engine.process(batch.readings))
        self.observer.see(batch, output)
        self.events += output.events
        self.rows.append(output.rows)

    def calm(self, names, start, count, step=1):
        return [(start + i * step, name, 20 + self._noise.uniform(-1, 1)) for i in range(count) for name in names]

    def warm(self, *names):
        """Sensors whose history ends now."""
        self.turn(self.calm(names, self.now - CALM + 1, CALM))
        self.turn()

    def wait(self, seconds, *names, caught_up=True, **values):
        """Time passes, in which the named sensors read calmly and the keywords read as given."""
        for _ in range(seconds):
            self.now += 1
            given = [(self.now, name, value) for name, value in values.items()]
            self.turn(self.calm(names, self.now, 1) + given, caught_up)

    def text(self):
        return get(f"{self.observer.url}/metrics")[1]

    def scrape(self):
        return Scrape(self.text())
