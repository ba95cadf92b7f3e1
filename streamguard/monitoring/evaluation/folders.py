"""Writing to a folder of reports."""

import os
import tempfile
from pathlib import Path

from streamguard.core.errors import StreamguardError

DRAFT = ".draft-"  # begins the name of a file or folder that is still being written


def check_writable(folder: Path) -> None:
    """Make the folder, and fail now rather than once the work is done."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise StreamguardError(f"Cannot write reports to {folder}: {cause}.") from error


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f"{DRAFT}{os.getpid()}-{path.name}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise StreamguardError(f"Cannot write {path}: {error.strerror}.") from error
