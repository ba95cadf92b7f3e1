"""`streamguard evaluate`: judges files with hindsight, and writes a report."""

import logging
import os
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from streamguard.cli.checks import check_outputs
from streamguard.cli.screen import printable, say
from streamguard.evaluation.files import judged
from streamguard.evaluation.labels import read_windows
from streamguard.evaluation.report import write_report
from streamguard.formats.files import read_files
from streamguard.settings import Settings


def main(arguments: Namespace, settings: Settings) -> None:
    settings = replace(settings, hindsight=False)  # a settings file may have it for `replay`
    folder, labels = Path(arguments.folder), settings.label_windows
    inputs = [*arguments.files, *([labels] if labels else [])]
    check_outputs(inputs, [str(folder / name) for name in ("report.html", "report.json")])
    rows, events = judged(read_files(arguments.files, settings, label=settings.label_column or "auto"), settings)
    windows = read_windows(Path(labels), settings, timed=rows["timestamp"].is_not_null().any()) if labels else None
    verdict = write_report(rows, events, settings, folder, windows, _title(arguments.files))
    say(printable(verdict), sys.stdout)
    logging.getLogger("streamguard").info("Wrote %s and report.json.", folder / "report.html")


def _title(files: list[str]) -> str:
    first = "standard input" if files[0] == "-" else os.fsencode(Path(files[0]).name).decode(errors="replace")
    return first if len(files) == 1 else f"{first} and {len(files) - 1} more"
