"""Gives each row the value to use downstream."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from streamguard.core.events import EVENT, Event
from streamguard.core.records import Output
from streamguard.core.series import SeriesTable
from streamguard.core.settings import Settings
from streamguard.core.stage import Stage
from streamguard.treatment.hindsight import Hindsight
from streamguard.treatment.intervention import Intervention
from streamguard.treatment.lookahead import LookAhead
from streamguard.treatment.plan import PLAN, chosen, longest_window, plan_of
from streamguard.treatment.replace import Replacer


def stages(settings: Settings, series: SeriesTable, groups: Sequence[Stage] = ()) -> list[Stage]:
    """Every stage after the detector, in order, with those of the groups in their place."""
    treatments = chosen(settings, "treat")
    if not any(treatments):
        return list(groups)
    bank = series.options(settings, PLAN, plan_of)
    ordered: list[Stage] = [*groups]
    if settings.hindsight:
        ordered.append(Hindsight(bank, series))
    elif any(chosen(settings, "intervene")):
        ordered.insert(0, Intervention(bank, series))
    ordered.append(Replacer(bank, series, longest_window(settings)))
    if treatments & {"bfill", "linear"}:
        ordered.append(LookAhead(bank, series, settings.max_wait))
    return ordered


def foresee(stages: Sequence[Stage], outputs: Iterable[Output]) -> None:
    """For `hindsight`: tell an engine's stages what a first pass over the same input gave."""
    next(stage for stage in stages if isinstance(stage, Hindsight)).learn(outputs)


def without_trimmed(rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The rows of a clean stream. Under any treatment but `trim`, a null stays, to show that the sensor is dead."""
    if "trim" not in chosen(settings, "treat"):
        return rows
    blank = rows["treated"] & rows["clean"].is_null()
    trimmed = [name for name in rows["series"].filter(blank).unique() if settings.for_series(name).treat == "trim"]
    return rows.filter(~(blank & rows["series"].is_in(trimmed)))


def cleaned(rows: np.ndarray, settings: Settings, name: str = "", events: Iterable[Event] = ()) -> np.ndarray:
    """What `clean` would be for the judged `ROW` records of one series. Only `hindsight` reads the events."""
    return _treated(rows, settings, name, list(events))["clean"]


def _treated(rows: np.ndarray, settings: Settings, name: str, events: list[Event]) -> np.ndarray:
    series = SeriesTable(1)
    ordered = stages(settings, series)
    if settings.hindsight:
        first = _treated(rows, dataclasses.replace(settings, hindsight=False), name, [])
        foresee(ordered, [Output(pl.DataFrame({"series": [name] * len(first)}), events, first)])
    rows, slots = rows.copy(), np.array([series.slot(name)])
    rows["slot"], rows["clean"], rows["treated"] = slots[0], rows["value"], False
    for stage in ordered:
        rows = np.concatenate([stage.push(rows, np.empty(0, EVENT))[0], stage.flush(slots)[0]])
    return rows
