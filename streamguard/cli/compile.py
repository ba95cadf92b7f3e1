"""`compile`: puts a few readings through every feature, so that no later run waits for the compiler."""

import logging
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from streamguard import treatment
from streamguard.core.records import TIME, Batch
from streamguard.core.series.order import counting_sort
from streamguard.core.settings import Settings
from streamguard.core.settings.loading import declared, load_settings
from streamguard.detection.timing.arrivals import Arrivals
from streamguard.formats.encode import json_lines
from streamguard.formats.files import read_files
from streamguard.formats.kernels.numerals import as_meant
from streamguard.monitoring.metrics.summary import Summary
from streamguard.monitoring.web.recent import Recent
from streamguard.pipeline.engine import Engine

# A file with its newest row first, and a column that tells series apart, each take a kernel of their own.
_SAMPLES = (
    "timestamp,series,value\n1740960060,a,1.5\n1740960000,a,\n",
    "time,oven,heat\n1740960000,x,1\n1740960000,y,2\n",
    '{"timestamp": 1740960060, "a": 1.5}\n{"timestamp": 1740960000, "a": 2}\n',
)


def main(_arguments: Namespace, _settings: Settings) -> None:
    log = logging.getLogger("streamguard")
    log.setLevel(logging.WARNING)  # nobody needs to hear how the samples were understood
    readings = pl.concat(batch.readings for sample in _SAMPLES for batch in _read(sample))
    as_meant(np.ones(1))  # for Parquet
    counting_sort(np.zeros(1, np.int32), 1)  # for large batches
    for keywords in _features():
        engine = Engine(load_settings(keywords))
        if engine.settings.hindsight:
            treatment.foresee(engine.stages, [Engine(Settings()).process(readings)])
        output = engine.process(readings)
        Summary(engine).take(Batch(), output, 0.0)
        Recent(engine.series).take(output.records)
        engine.detector.accept(0, 0, 0)
        engine.detector.usual(0, np.zeros(1, np.int64))
        engine.overdue(["a"], np.ones(1))
        engine.finish()
        engine.forget(["a"])
    list(json_lines(output.rows))
    arrivals = Arrivals(engine.settings, engine.series)
    arrivals.hear(np.zeros(1, np.int64), np.ones(1, np.int64), 1)
    arrivals.gap(0, 1.0, engine.settings)
    holed = (
        pl.int_range(30, eager=True)
        .to_frame("at")
        .select(
            timestamp=(pl.col("at") * 10**9).cast(TIME),
            series=pl.lit("a"),
            value=pl.when(pl.col("at") < 20).then(1.0 * pl.col("at")),
        )
    )
    Engine(load_settings({"treat": "impute", "fill_for": "1h"})).process(holed)
    log.setLevel(logging.INFO)
    log.info("Every kernel is compiled.")


def _read(sample: str) -> list[Batch]:
    with tempfile.NamedTemporaryFile("w") as file:
        print(sample, end="", file=file, flush=True)
        return list(read_files([file.name], Settings()))


def _features() -> Iterator[dict[str, Any]]:
    for method in ("auto", "zscore", "mad", "river:GaussianScorer", "river:HoltWinters(alpha=0.5)"):
        yield {"method": method}
    for treat in declared()["treat"].choices:
        yield {"treat": treat, "group": "*", "intervene": True}
    yield {"treat": "impute", "intervene": True, "hindsight": True}
