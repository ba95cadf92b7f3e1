"""What was learned, kept between runs."""

from streamguard.pipeline.state.control_store import LocalControlStore
from streamguard.pipeline.state.folder import StateFolder
from streamguard.pipeline.state.history import History
from streamguard.pipeline.state.keeper import WORK_TO_SAVING, FolderKeeper, Receipt
from streamguard.pipeline.state.snapshot import DamagedSnapshot, NewerSnapshot, decode, encode

__all__ = [
    "WORK_TO_SAVING",
    "DamagedSnapshot",
    "FolderKeeper",
    "History",
    "LocalControlStore",
    "NewerSnapshot",
    "Receipt",
    "StateFolder",
    "decode",
    "encode",
]
