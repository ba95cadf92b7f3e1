"""`demo`: simulates a pump, monitors it, and shows what was found beside what was planted."""

import os
from argparse import Namespace
from pathlib import Path

import polars as pl

from streamguard.cli.live_demo import serve
from streamguard.cli.simulate import START
from streamguard.core.events import Event, iso
from streamguard.core.reasons import counted
from streamguard.core.records import READINGS
from streamguard.core.settings import Settings
from streamguard.core.settings.loading import load_settings, variable_of
from streamguard.core.vocabulary import ALERTS
from streamguard.pipeline.engine import Engine
from streamguard.simulation import ERROR_CODE, Plant, Planted

_INTERVAL = 600 * 10**9
_CALM, _STEPS = 7 * 288, 16 * 288
_SLACK = 6 * _INTERVAL
_SETTINGS = {"error_code": ERROR_CODE, "group": "pump_[fc]*", "treat": "impute"}

_OPENING = f"""Six sensors of a made-up pump report every 10 minutes for 32 days. After two calm weeks, things go wrong.
The monitor is told only that {ERROR_CODE:g} is an error code, and that flow and current belong together.
"""
_CLOSING = """
Next, try your own data:  streamguard replay FILE
or the live page:         streamguard demo --web
or a live stream:         streamguard simulate --live --interval 1s --history 1h | streamguard run"""


def main(arguments: Namespace, _settings: Settings) -> None:
    if arguments.web:
        return serve(arguments.web, os.environ.get(variable_of("web_token")), arguments.seed)
    print(_OPENING, flush=True)
    settings = load_settings(_SETTINGS)
    tables, faults = zip(*Plant(6, START, _INTERVAL, _CALM, arguments.seed).rounds(_STEPS), strict=True)
    planted = [fault for some in faults for fault in some]
    engine = Engine(settings)
    outputs = [engine.process(pl.concat(tables).select(READINGS.names())), engine.finish()]
    rows, records = pl.concat(output.rows for output in outputs), outputs[0].events + outputs[1].events
    _compare(planted, list({event.id: event for event in records}.values()), len(rows))
    if arguments.report:
        _report(rows, records, settings, arguments.report, planted)
    print(_CLOSING)


def _compare(planted: list[Planted], events: list[Event], readings: int) -> None:
    print(f"{'when':16}  {'sensor':11}  {'planted':15}  {'found':15}  {'alert':8}  what the monitor said")
    found = [_best(fault, events) for fault in planted]
    for fault, event in zip(planted, found, strict=True):
        when = iso(fault.start)[:16].replace("T", " ")
        sensor = fault.series.removeprefix("pump_").partition("{")[0]
        alert = max((other.severity for other in events if _overlap(fault, other)), key=ALERTS.index, default=None)
        said = f"{event.kind:15}  {alert or '-':8}  {event.reason}" if event else "nothing"
        print(f"{when}  {sensor:11}  {fault.kind:15}  {said}")
    named = sum(event.kind == fault.kind for fault, event in zip(planted, found, strict=True) if event)
    others = sum(1 for event in events if event.severity and not any(_overlap(fault, event) for fault in planted))
    print(
        f"\nFound {sum(map(bool, found))} of {counted(len(planted), 'planted fault')} and named {named} rightly, "
        f"with {counted(others, 'other alert')} in {counted(readings, 'reading')}."
    )


def _best(fault: Planted, events: list[Event]) -> Event | None:
    """The longest of the events during a fault."""
    return max((event for event in events if _overlap(fault, event)), key=lambda event: event.points, default=None)


def _overlap(fault: Planted, event: Event) -> bool:
    return event.series == fault.series and event.start_time <= fault.end + _SLACK and event.end_time >= fault.start


def _report(rows: pl.DataFrame, events: list[Event], settings: Settings, folder: Path, planted: list[Planted]) -> None:
    from streamguard.monitoring.evaluation.labels import Window
    from streamguard.monitoring.evaluation.report import write_report

    windows = [Window(fault.series, fault.start, fault.end) for fault in planted]
    print(f"\n{write_report(rows, events, settings, folder, windows=windows)}")
    print(f"The report is in {folder.resolve() / 'report.html'}")
