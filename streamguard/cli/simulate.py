"""`simulate`: writes a labelled stream of made-up sensors."""

import time
from argparse import Namespace
from threading import Event

from streamguard.cli.checks import check_outputs
from streamguard.cli.connections import Sinks
from streamguard.cli.signals import stop_on_signal
from streamguard.core.errors import SettingsError
from streamguard.core.ports import Sink
from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.simulation import Plant

START = 1_740_960_000 * 10**9  # Monday 3 March 2025, so that a seed always gives the same stream

_LEAST_CALM, _MOST_CALM = 200, 4000
_LONGEST_HISTORY = 100 * 365 * 86_400


def main(arguments: Namespace, settings: Settings) -> None:
    check_outputs([], [arguments.sink])
    if not 0.001 <= arguments.interval <= 7 * 86_400 or arguments.history > _LONGEST_HISTORY:
        raise SettingsError("--interval must be from 1ms to 7d, and --history at most 100 years.")
    interval = round(arguments.interval * 1e9)
    steps = round(arguments.history * 1e9) // interval
    start = (time.time_ns() // interval - steps) * interval if arguments.live else START
    plant = Plant(arguments.sensors, start, interval, min(max(steps // 3, _LEAST_CALM), _MOST_CALM), arguments.seed)
    with (
        stop_on_signal() as stop,
        Sinks(settings, Vitals(), append=arguments.live, is_whole=lambda: not stop.is_set()) as sinks,
    ):
        sink = sinks.open(arguments.sink, settings.output_format)
        if arguments.live:
            _write_live(plant, sink, stop)
        else:
            for table, _ in plant.rounds(steps):
                if stop.is_set():
                    break
                sink.write(table)
        sink.confirm()


def _write_live(plant: Plant, sink: Sink, stop: Event) -> None:
    for table, _ in plant.rounds():
        while len(table):
            times = table["timestamp"].to_physical()
            if stop.wait((times[0] - time.time_ns()) / 1e9):
                return
            due = times.search_sorted(time.time_ns(), side="right")
            sink.write(table[:due])
            table = table[due:]
