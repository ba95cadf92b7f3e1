"""What was learned, kept between runs."""

from streamguard.state.folder import StateFolder
from streamguard.state.keeper import WORK_TO_SAVING, FolderKeeper
from streamguard.state.snapshot import DamagedSnapshot, NewerSnapshot, decode, encode

__all__ = ["WORK_TO_SAVING", "DamagedSnapshot", "FolderKeeper", "NewerSnapshot", "StateFolder", "decode", "encode"]
