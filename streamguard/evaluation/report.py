"""Builds a report from a monitor's output, and writes it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import orjson
import polars as pl
from threadpoolctl import threadpool_limits

from streamguard import __version__
from streamguard.evaluation import Figures, assessment, together, verdict
from streamguard.evaluation.folders import check_writable, write_whole
from streamguard.evaluation.history import Histories
from streamguard.evaluation.labels import Window, with_labels
from streamguard.evaluation.page import report_page
from streamguard.evaluation.scores import Tally, live_tallies
from streamguard.events import Event
from streamguard.settings import Settings

_PLOT_POINTS = 250_000  # over all series, which bounds the size of the page


def write_report(
    rows: pl.DataFrame,
    events: Iterable[Event],
    settings: Settings,
    folder: Path,
    windows: Sequence[Window] | None = None,
    title: str = "",
) -> str:
    """Write report.json and report.html, and return the verdict. A Boolean column `label` marks known incidents."""
    if windows is not None:
        rows = with_labels(rows, windows)
    check_writable(folder)
    report, plots = build(Histories(rows, events, settings), title)
    save(report, plots, folder)
    return " ".join([report["verdict"]["headline"], *report["verdict"]["details"]])


def build(histories: Histories, title: str) -> tuple[Figures, list[Figures]]:
    """The report, and the data of its plots: one for each series that has detail, in the ranking's order."""
    # The matrices are small, and threads that wait for each other would take a core from a running monitor.
    with threadpool_limits(1):
        ranking, labels = _ranking(histories)
        top = [row for row in ranking if "note" not in row][: histories.settings.report_detail]
        plots = []
        for row in top:
            figures, plot = assessment.detail(histories[row["name"]], row, _PLOT_POINTS // len(top))
            row |= figures
            plots.append(plot)
        groups = together.assess(histories, [row["name"] for row in ranking])
    totals = verdict.totals(ranking)
    settings = histories.settings
    return {
        "format": 1,
        "streamguard": __version__,
        "title": title,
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
