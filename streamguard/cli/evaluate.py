"""`streamguard evaluate`: judges files with hindsight, and writes a report."""

import logging
import os
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from streamguard.cli.checks import check_outputs
from streamguard.cli.screen import printable, say
from streamguard.core.settings import Settings
from streamguard.core.settings.loading import PREFIX
from streamguard.formats.files import read_files
from streamguard.monitoring.evaluation.files import judged
from streamguard.monitoring.evaluation.labels import read_windows
from streamguard.monitoring.evaluation.origin import Origin, Unread
from streamguard.monitoring.evaluation.report import write_report
from streamguard.pipeline.logbook import with_entries


def main(arguments: Namespace, settings: Settings) -> None:
    settings = replace(with_entries(settings), hindsight=False)  # a settings file may have it for `replay`
    folder, labels = Path(arguments.folder), settings.label_windows
    inputs = [*arguments.files, *([labels] if labels else [])]
    check_outputs(inputs, [str(folder / name) for name in ("report.html", "report.json")])
    unread = Unread()
    batches = read_files(arguments.files, settings, label=settings.label_column or "auto")
    rows, events = judged(batches, settings, unread)
    windows = read_windows(Path(labels), settings, timed=rows["timestamp"].is_not_null().any()) if labels else None
    origin = Origin(_title(arguments.files), _inputs(arguments, settings), unread.notes())
    verdict = write_report(rows, events, settings, folder, windows, origin)
    say(printable(verdict), sys.stdout)
    logging.getLogger("streamguard").info("Wrote %s and report.json.", folder / "report.html")


def _inputs(arguments: Namespace, settings: Settings) -> tuple[str, ...]:
    """Rules for series patterns have no options, so their file is named too."""
    config = arguments.config or os.environ.get(PREFIX + "CONFIG")
    return tuple(map(_text, [*arguments.files, *(["--config", config] if config and settings.rules else [])]))


def _text(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _title(files: list[str]) -> str:
    first = "standard input" if files[0] == "-" else _text(Path(files[0]).name)
    return first if len(files) == 1 else f"{first} and {len(files) - 1} more"
