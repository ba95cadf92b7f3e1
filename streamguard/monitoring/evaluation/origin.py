"""Where the rows of a report came from."""

import glob
import shlex
from dataclasses import dataclass, field, replace

from streamguard.core.records import Reject
from streamguard.core.settings import Settings
from streamguard.core.settings.options import as_options


@dataclass
class Unread:
    """A count of the input that could not be read."""

    count: int = 0
    first: str = ""

    def add(self, rejects: list[Reject]) -> None:
        if rejects and not self.count:
            self.first = f"{rejects[0].source}, line {rejects[0].position}: {rejects[0].detail}".rstrip(".")
        self.count += len(rejects)

    def notes(self) -> list[str]:
        note = f"Unreadable input is left out of the report ({self.count:,} in all). The first is {self.first}."
        return [note] if self.count else []


@dataclass(frozen=True)
class Origin:
    title: str = ""
    inputs: tuple[str, ...] = ()  # the words that name the files to a command; none for a running monitor
    notes: list[str] = field(default_factory=list)  # what the reader should know of the input
    index: str | None = None  # the address of the page that lists this report

    def command(self, settings: Settings, options: str, series: str | None = None) -> str:
        """What to type to have these options of a treatment on top of all that the report was made with."""
        added = shlex.split(options)
        replaced = {word[2:].replace("-", "_") for word in added if word.startswith("--")}
        settings = replace(settings, **{name: getattr(Settings(), name) for name in replaced})
        if series and self.inputs and not (settings.group or settings.group_by):
            settings = replace(settings, only_series=(glob.escape(series),))
        words = [*as_options(settings, {"evaluate", "replay"}), *added]
        return shlex.join(
            ["streamguard", "replay", *self.inputs, *words, "-o", "cleaned.csv"] if self.inputs else words
        )
