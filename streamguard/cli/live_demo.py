"""`demo --web`: the live page, on made-up sensors that report in real time."""

import itertools
import time
from collections.abc import Iterator
from threading import Event

from streamguard.cli.job import started
from streamguard.core.records import READINGS, Batch
from streamguard.core.settings.loading import load_settings
from streamguard.core.settings.metrics import Address
from streamguard.pipeline.loop import watch
from streamguard.pipeline.outputs import Emit, Outputs
from streamguard.pipeline.silence import Silence
from streamguard.simulation import ERROR_CODE, Plant

_SENSORS, _INTERVAL = 48, 10**9
_CALM, _PAST = 24 * 288, 26 * 288  # readings of each sensor
_TURN = 0.2  # seconds


def serve(address: Address, token: str | None, seed: int) -> None:
    print(f"{_SENSORS} made-up sensors report each second, and now and then one goes wrong. Ctrl-C ends.", flush=True)
    settings = load_settings({"web": address, "web_token": token, "error_code": ERROR_CODE, "treat": "impute"})
    with started(settings, [], live=True) as job:
        plant = Plant(_SENSORS, (time.time_ns() // _INTERVAL - _PAST) * _INTERVAL, _INTERVAL, _CALM, seed)
        source, outputs = _Sensors(plant, job.stop), Outputs(Emit(settings, shows_arrival=True))
        watch(source, job.engine, outputs, observers=job.observers, amend=Silence(job.engine).watch)


class _Sensors:
    def __init__(self, plant: Plant, stop: Event) -> None:
        self._batches = itertools.takewhile(lambda _: not stop.is_set(), self._due(plant, stop))

    def read(self) -> Batch | None:
        return next(self._batches, None)

    def close(self) -> None:
        pass

    @staticmethod
    def _due(plant: Plant, stop: Event) -> Iterator[Batch]:
        for table, _ in plant.rounds():
            while len(table):
                due = table["timestamp"].to_physical().search_sorted(time.time_ns(), side="right")
                if not due:
                    stop.wait(_TURN)
                yield Batch(table[:due].select(READINGS.names()), caught_up=due < len(table))
                table = table[due:]
