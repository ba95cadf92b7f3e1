"""A plan says how records of one shape become readings: which cells are the time, the name and the values."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from streamguard.core.tags import tag_text
from streamguard.formats.planning.fields import SENDERS, Field, Path
from streamguard.formats.planning.layouts import Layout
from streamguard.formats.planning.timing import Timing

_GRAPHITE_TAGS = re.compile(r"[^\s;]+(;[^\s;=]+=[^\s;]+)+")


class Syntax(NamedTuple):
    name: str
    unquote: Callable[[str], str]
    is_table: bool = False
    has_topic: bool = False  # the first cell is a topic, under which the fields are further levels


class Value(NamedTuple):
    field: Field
    suffix: str  # what it adds to the name
    certainty: int
    unit: str  # what may stand beside the number
    label: Field | None


@dataclass
class Plan:
    syntax: Syntax
    fields: Sequence[Field]
    timing: Timing
    heads: list[Field]  # what the name begins with
    tags: list[tuple[str, Field]]  # sorted by key
    values: list[Value]
    fault: int
    decimal: str
    widths: range = range(2**31 - 1)  # how many cells a record may have
    remarks: list[str] = field(default_factory=list)
    ids: list[Field] = field(default_factory=list)  # the tags that may turn out to number records
    scopes: dict[Field, Path] = field(default_factory=dict)  # the tags that name only the readings of one object
    layout: Layout | None = None
    may_be_senml: bool = False

    @property
    def naming(self) -> list[Field]:
        return self.heads + [tag for _, tag in self.tags]

    @property
    def names_sender(self) -> bool:
        """Whether a field other than the `ids` says which device this is."""
        return any(part in SENDERS for each in self.naming if each not in self.ids for part in each.word.split("_"))

    def likely_runs(self, tag: Field) -> bool:
        """A number called `id`, beside the name of a device, is mostly that of a database's row."""
        return tag.word == "id" and tag.is_number and not tag.inside and self.names_sender

    def series_names(self, cells: list[str]) -> Iterator[str]:
        """One name for each value, given the `naming` cells as they were written; none if the name is empty."""
        texts = [self.syntax.unquote(cell).strip(" \0") for cell in cells]
        stem = "_".join(filter(None, texts[: len(self.heads)]))
        if self.heads and not stem:
            return
        tags = {key: text for (key, _), text in zip(self.tags, texts[len(self.heads) :], strict=False) if text}
        if self.syntax.has_topic and ";" in stem and _GRAPHITE_TAGS.fullmatch(stem):
            stem, *pairs = stem.split(";")
            tags = dict(sorted([*tags.items(), *(pair.partition("=")[::2] for pair in pairs)]))
        joiner, braces = "" if not stem else "/" if self.syntax.has_topic else "_", _in_braces(tags)
        for value in self.values:
            own = _in_braces(self._tags_of(value.field, tags)) if self.scopes else braces
            yield _normal(f"{stem}{value.suffix and joiner}{value.suffix}{own}")

    def _tags_of(self, reading: Field, tags: dict[str, str]) -> dict[str, str]:
        scopes = {key: self.scopes.get(tag, ()) for key, tag in self.tags}
        foreign = {key for key, scope in scopes.items() if reading.path[: len(scope)] != scope}
        return {key: text for key, text in tags.items() if key not in foreign}


def _in_braces(tags: dict[str, str]) -> str:
    return f"{{{tag_text(tags)}}}" if tags else ""


def _normal(name: str) -> str:
    """Names that look alike are the same name."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode().replace("\xa0", " "))
