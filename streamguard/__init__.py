"""A streaming anomaly monitor for live time series."""

import importlib
from typing import TYPE_CHECKING, Any

from streamguard.core.errors import SettingsError, StreamguardError

if TYPE_CHECKING:
    from streamguard.api.analysis import Analysis, analyze
    from streamguard.api.monitor import Monitor, detect
    from streamguard.api.points import Row
    from streamguard.core.events import Event

__all__ = [
    "Analysis",
    "Event",
    "Monitor",
    "Row",
    "SettingsError",
    "StreamguardError",
    "__version__",
    "analyze",
    "detect",
]
__version__ = "0.2.0"

_HOMES = {
    "Analysis": "api.analysis",
    "analyze": "api.analysis",
    "Event": "core.events",
    "Monitor": "api.monitor",
    "Row": "api.points",
    "detect": "api.monitor",
}


def __getattr__(name: str) -> Any:
    """These load on first use, so that `streamguard --help` need not wait for numba and polars."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
