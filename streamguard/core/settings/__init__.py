"""Every setting, each declared once. Nothing here imports a heavy library, so that `--help` is quick."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from streamguard.core.settings.detection import Detection
from streamguard.core.settings.kafka import Kafka
from streamguard.core.settings.keeping import Keeping
from streamguard.core.settings.live import Live
from streamguard.core.settings.methods import Methods
from streamguard.core.settings.metrics import Metrics
from streamguard.core.settings.reading import Reading
from streamguard.core.settings.reporting import Reporting
from streamguard.core.settings.running import Running
from streamguard.core.settings.servers import Servers
from streamguard.core.settings.treating import Treating

if TYPE_CHECKING:
    from streamguard.pipeline.logbook import Entry


def matches(name: str, pattern: str) -> bool:
    """Whether a series name fits a glob. Brackets are a set of characters, or stand for themselves: `temp [C]`."""
    return fnmatchcase(name, pattern) or ("[" in pattern and fnmatchcase(name, pattern.replace("[", "[[]")))


@dataclass(frozen=True)
class SeriesRule:
    """Settings for the series whose names match a glob."""

    match: str
    values: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Settings(Running, Reading, Detection, Methods, Treating, Keeping, Kafka, Servers, Metrics, Live, Reporting):
    rules: tuple[SeriesRule, ...] = ()
    entries: tuple["Entry", ...] = field(default=(), compare=False, repr=False)  # of `logbook`, once it is read

    @property
    def treats(self) -> bool:
        return bool(self.treat or any(rule.values.get("treat") for rule in self.rules))

    def watches(self, name: str) -> bool:
        """Whether `only_series` and `ignore_series` let a series in."""
        if self.only_series and not any(matches(name, pattern) for pattern in self.only_series):
            return False
        return not any(matches(name, pattern) for pattern in self.ignore_series)

    def instant(self, time: datetime) -> float:
        """Seconds since the epoch. A time that names no zone is in the run's."""
        return time.replace(tzinfo=time.tzinfo or ZoneInfo(self.timezone)).timestamp()

    def variants(self) -> list["Settings"]:
        """These settings alone and under each rule: between them, every value that a series' setting can have."""
        return [self, *(replace(self, **rule.values) for rule in self.rules)]

    def for_series(self, name: str) -> "Settings":
        """These settings under every rule that matches the name. A later rule wins."""
        values: dict[str, Any] = {}
        for rule in self.rules:
            if matches(name, rule.match):
                values |= rule.values
        return replace(self, **values) if values else self
