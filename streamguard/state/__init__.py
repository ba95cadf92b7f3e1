"""What was learned, kept between runs."""

from streamguard.state.board import LocalBoard
from streamguard.state.folder import StateFolder
from streamguard.state.history import History
from streamguard.state.keeper import WORK_TO_SAVING, FolderKeeper, Receipt
from streamguard.state.snapshot import DamagedSnapshot, NewerSnapshot, decode, encode

__all__ = [
    "WORK_TO_SAVING",
    "DamagedSnapshot",
    "FolderKeeper",
    "History",
    "LocalBoard",
    "NewerSnapshot",
    "Receipt",
    "StateFolder",
    "decode",
    "encode",
]
