"""What was learned, kept between runs."""

from streamguard.state.folder import StateFolder
from streamguard.state.keeper import FolderKeeper
from streamguard.state.snapshot import DamagedSnapshot, NewerSnapshot, decode, encode

__all__ = ["DamagedSnapshot", "FolderKeeper", "NewerSnapshot", "StateFolder", "decode", "encode"]
