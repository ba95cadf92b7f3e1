"""What a scrape takes, and what metrics, scraping and live silence cost the stream."""

import argparse
import gzip
import itertools
import threading
import time
import urllib.request

import polars as pl
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from benchmarks.common import readings, seconds, show, state
from streamguard.core.records import TIME, Batch
from streamguard.core.settings.loading import load_settings
from streamguard.core.vitals import Vitals
from streamguard.monitoring.metrics import MetricsObserver
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.silence import Silence

SCRAPE_EVERY = 15
BATCH_ROWS = 50_000


class Stream:
    """The loop without its decoder and encoder, so each share below is larger than in a whole run."""

    def __init__(self, series):
        self.series, self.rows = series, 0
        self.engine = Engine(load_settings({"metrics": 0}))
        self.observer, self.silence = MetricsObserver(self.engine, Vitals()), Silence(self.engine)

    def batches(self, rows, size):
        table = readings(self.series, rows, self.rows).with_columns(
            timestamp=(pl.col("timestamp") * 10**9).cast(TIME),
            series=pl.format('power{{meter="{}",site="north"}}', "series"),
        )
        self.rows += rows
        return [Batch(part, caught_up=True) for part in table.iter_slices(size)]

    def turns(self, batches):
        """The seconds spent in the engine, on silence and on metrics."""
        spent = [0.0, 0.0, 0.0]
        for batch in batches:
            times = [time.perf_counter()]
            output = self.engine.process(batch.readings)
            times.append(time.perf_counter())
            output = self.silence.watch(batch, output)
            times.append(time.perf_counter())
            self.observer.see(batch, output)
            times.append(time.perf_counter())
            spent = [sofar + end - start for sofar, (start, end) in zip(spent, itertools.pairwise(times), strict=True)]
        return spent

    def scrape(self):
        request = urllib.request.Request(f"{self.observer.url}/metrics", headers={"Accept-Encoding": "gzip"})
        with urllib.request.urlopen(request) as response:
            return response.read()


def plain_client(series):
    """The same gauges, kept and rendered by prometheus-client alone."""
    registry = CollectorRegistry()
    for name in ("value", "expected", "lower", "upper", "score", "last_seen"):
        gauge = Gauge(name, name, ["series", "series_id", "measurement", "meter", "site"], registry=registry)
        for i in range(series):
            gauge.labels(f'power{{meter="{i}",site="north"}}', f"{i:016}", "power", i, "north").set(i / 7)
    return lambda: gzip.compress(generate_latest(registry))


def scraping(series, rows):
    stream = Stream(series)
    stream.turns(stream.batches(100 * series, BATCH_ROWS))
    first, later, peer = seconds(stream.scrape), seconds(stream.scrape, 3), seconds(plain_client(series), 2)
    samples = gzip.decompress(stream.scrape()).count(b"\nstreamguard_")
    what, beside = f"scrape of {series:,} series, {samples:,} samples", f"prometheus-client ({peer:.3f}); target 1 s"
    state(what, f"{later:.3f} s, the first {first:.3f} s", beside, f"{peer / later:.2f} x")

    # At one scrape in 15 s the loss drowns in noise. So scrape without pause, and find the loss for each scrape.
    alone = scraped = scrapes = 0
    for _ in range(4):
        alone += sum(stream.turns(stream.batches(rows // 4, BATCH_ROWS)))
        spent, count = under_scrapes(stream, stream.batches(rows // 4, BATCH_ROWS))
        scraped, scrapes = scraped + spent, scrapes + count
    show("scraped without pause", rows / scraped, "not scraped", rows / alone)
    share, bound = max(scraped - alone, 0) / scrapes / SCRAPE_EVERY, later / SCRAPE_EVERY
    state(f"the cost of a scrape every {SCRAPE_EVERY} s", f"{share:.2%}", f"{bound:.2%} on a shared core; target 5%")
    stream.observer.close()


def under_scrapes(stream, batches):
    done, durations = threading.Event(), []

    def scrape_on():
        while not done.is_set():
            durations.append(seconds(stream.scrape))

    scraper = threading.Thread(target=scrape_on)
    scraper.start()
    spent = sum(stream.turns(batches))
    done.set()
    scraper.join()
    return spent, spent / (sum(durations) / len(durations))


def hot_path(series, rows, size):
    stream = Stream(series)
    stream.turns(stream.batches(max(2 * series, 1000), BATCH_ROWS))
    engine, silence, metrics = stream.turns(stream.batches(rows, size))
    for what, spent in (("metrics", metrics), ("silence", silence)):
        show(f"{what}, {series:,} series, batches of {size:,}", rows / (engine + spent), "without", rows / engine)
    stream.observer.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    rows = parser.parse_args().rows
    scraping(10_000, rows)
    hot_path(1000, rows // 1000, 1)
    for series in (1, 1000, 100_000):
        hot_path(series, rows, BATCH_ROWS)
