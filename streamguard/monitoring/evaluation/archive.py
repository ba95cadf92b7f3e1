"""The folder of periodic reports: each appears whole or not at all, the oldest are pruned, and all are indexed."""

import re
import shutil
import time
from pathlib import Path

import orjson

from streamguard.monitoring.evaluation import Figures
from streamguard.monitoring.evaluation.folders import DRAFT, write_whole
from streamguard.monitoring.evaluation.page import index_page

_NAME = re.compile(r"\d{8}T\d{6}\.\d{3}Z")
_ENTRY = "summary.json"
_ABANDONED = 86_400  # seconds after which a draft can only be that of a process that was killed


def publish(draft: Path, report: Figures, keep: int) -> None:
    """Give a finished draft folder its name. Nothing in the archive is touched but what was put there this way."""
    root, name = draft.parent, draft.name.removeprefix(DRAFT)
    entry = {"folder": name} | {key: report[key] for key in ("created", "verdict", "totals")}
    write_whole(draft / _ENTRY, orjson.dumps(entry, option=orjson.OPT_SERIALIZE_NUMPY))
    draft.rename(root / name)
    others = [path.parent for path in root.glob(f"*/{_ENTRY}") if _NAME.fullmatch(path.parent.name)]
    # The new one is kept even if the clock was set back.
    folders = sorted(others, key=lambda folder: (folder.name == name, folder.name), reverse=True)
    entries = list(filter(None, map(_entry, folders[:keep])))
    write_whole(root / "index.json", orjson.dumps(entries, option=orjson.OPT_INDENT_2))
    write_whole(root / "index.html", index_page(entries, report["settings"]["timezone"]).encode())
    drafts = [path for path in root.glob(f"{DRAFT}*Z") if time.time() - path.stat().st_mtime > _ABANDONED]
    for folder in folders[keep:] + drafts:
        shutil.rmtree(folder, ignore_errors=True)


def _entry(folder: Path) -> Figures | None:
    """One damaged report must not stop all later ones."""
    try:
        return orjson.loads((folder / _ENTRY).read_bytes())
    except (OSError, ValueError):
        return None
