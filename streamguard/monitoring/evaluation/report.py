"""Builds a report from a monitor's output, and writes it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import orjson
import polars as pl
from threadpoolctl import threadpool_limits

from streamguard import __version__
from streamguard.core.events import Event
from streamguard.core.settings import Settings
from streamguard.monitoring.evaluation import Figures, assessment, group_assessment, verdict
from streamguard.monitoring.evaluation.folders import check_writable, write_whole
from streamguard.monitoring.evaluation.history import Histories
from streamguard.monitoring.evaluation.labels import Window, with_labels
from streamguard.monitoring.evaluation.origin import Origin
from streamguard.monitoring.evaluation.page import report_page
from streamguard.monitoring.evaluation.plots import whole
from streamguard.monitoring.evaluation.scores import Tally, live_tallies

_PLOT_POINTS = 250_000  # over all series, which bounds the size of the page
_LEAST_POINTS = 150  # for each, however many there are
_DETAILED, _NEEDY, _QUIET = 20, 8, 1  # their shares of those points
_MOST_LISTED = 2000  # series on the page, unless more need attention


def write_report(
    rows: pl.DataFrame,
    events: Iterable[Event],
    settings: Settings,
    folder: Path,
    windows: Sequence[Window] | None = None,
    origin: Origin | None = None,
) -> str:
    """Write report.json and report.html, and return the verdict. A Boolean column `label` marks known incidents."""
    origin = origin or Origin()
    if windows is not None:
        rows, notes = with_labels(rows, windows)
        origin = replace(origin, notes=origin.notes + notes)
    check_writable(folder)
    report, plots = build(Histories(rows, events, settings), origin)
    save(report, plots, folder)
    return " ".join([report["verdict"]["headline"], *report["verdict"]["details"]])


def build(histories: Histories, origin: Origin) -> tuple[Figures, list[Figures]]:
    """The report, and the data of its plots: one for each series that the page lists, in the ranking's order."""
    # The matrices are small, and threads that wait for each other would take a core from a running monitor.
    with threadpool_limits(1):
        ranking, labels = _ranking(histories)
        plots = _pictured(histories, ranking)
        groups = group_assessment.assess(histories, [row["name"] for row in ranking])
    for row in ranking:
        if (advice := row.get("recommendation")) and advice["treat"]:
            only = row["name"] if len(ranking) > 1 else None
            advice["command"] = origin.command(histories.settings, advice["options"], only)
    totals = verdict.totals(ranking)
    settings = histories.settings
    return {
        "format": 1,
        "streamguard": __version__,
        "title": origin.title,
        "index": origin.index,
        "notes": origin.notes,
        "created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        # Named one by one, as other settings can hold secrets.
        "settings": {name: getattr(settings, name) for name in ("method", "sensitivity", "treat", "timezone")},
        "verdict": verdict.verdict(ranking, totals, labels),
        "totals": totals,
        "labels": labels,
        "series": ranking,
        "groups": groups,
    }, plots


def save(report: Figures, plots: list[Figures], folder: Path) -> None:
    text = orjson.dumps(report, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    page = report_page(orjson.loads(text), plots)
    write_whole(folder / "report.json", text)
    write_whole(folder / "report.html", page.encode())


def _pictured(histories: Histories, ranking: list[Figures]) -> list[Figures]:
    """Adds its events to each row that the page lists, and its detail to each at the top. Returns their plots."""
    top = [row["name"] for row in ranking if "note" not in row][: histories.settings.report_detail]
    wanted = [row["rank"] for row in ranking if row["concerns"] or row["name"] in top]
    listed = ranking[: max([_MOST_LISTED, *wanted])]
    weights = [_DETAILED if row["name"] in top else _NEEDY if row["concerns"] else _QUIET for row in listed]
    plots = []
    for row, limit in zip(listed, _shared([row["points"] for row in listed], weights), strict=True):
        history = histories[row["name"]]
        figures, plot = assessment.detail(history, row, limit) if row["name"] in top else ({}, None)
        row |= figures | {"all_events": [event.as_dict() for event in history.events]}
        plots.append(plot or {"series": whole(history, limit)})
    return plots


def _shared(lengths: list[int], weights: list[int]) -> list[int]:
    """How many readings of each series are plotted. What a short one leaves of its share goes to the others."""
    limits, points, weight = [0] * len(lengths), _PLOT_POINTS, sum(weights)
    for place in sorted(range(len(lengths)), key=lambda place: lengths[place] / weights[place]):
        limits[place] = min(lengths[place], max(points * weights[place] // weight, _LEAST_POINTS))
        points, weight = points - limits[place], weight - weights[place]
    return limits


def _ranking(histories: Histories) -> tuple[list[Figures], Figures | None]:
    """A row for each series, most urgent first, and each method's scores against the labels of them all."""
    rows = []
    tallies: dict[str, Tally] = defaultdict(Tally)
    for name in histories.names:
        history = histories[name]
        rows.append(assessment.overview(history))
        for method, counts in live_tallies(history).items():
            tallies[method] += counts
    rows.sort(key=verdict.urgency, reverse=True)
    labels = {method: counts.figures() for method, counts in tallies.items()}
    return [{"rank": rank} | row for rank, row in enumerate(rows, 1)], labels or None
