"""`compile`: puts a few readings through every feature, so that no later run waits for the compiler."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from streamguard import treatment
from streamguard.engine import Engine
from streamguard.formats.stream import StreamDecoder
from streamguard.metrics.summary import Summary
from streamguard.records import Batch
from streamguard.settings import Settings
from streamguard.settings.loading import declared, load_settings

_SAMPLES = (
    b"timestamp,series,value\n2025-03-03T00:00:00Z,a,1.5\n1740960060,b,\n",
    b'{"timestamp": 1740960000, "series": "a", "value": 1.5}\n',
    b"a,site=north value=1.5 1740960000000000000\n",
    b"plant/a 1.5\n",
)


def main(_arguments: Namespace, _settings: Settings) -> None:
    for sample in reversed(_SAMPLES):
        decoder = StreamDecoder(Settings())
        readings = max(decoder.feed(sample).readings, decoder.end().readings, key=len)
    for keywords in _features():
        engine = Engine(load_settings(keywords))
        if engine.settings.hindsight:
            treatment.foresee(engine.stages, [])
        Summary(engine).take(Batch(), engine.process(readings), 0.0)
        engine.finish()
    logging.getLogger("streamguard").info("Every kernel is compiled.")


def _features() -> Iterator[dict[str, Any]]:
    for method in ("auto", "zscore", "mad", "river:GaussianScorer", "river:HoltWinters(alpha=0.5)"):
        yield {"method": method}
    for treat in declared()["treat"].choices:
        yield {"treat": treat, "group": "*", "intervene": True, "hindsight": True}
