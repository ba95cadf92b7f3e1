"""How records of one shape become readings."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from streamguard.formats.planning.fields import Field
from streamguard.formats.planning.timing import Timing
from streamguard.tags import tag_text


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

    @property
    def naming(self) -> list[Field]:
        return self.heads + [tag for _, tag in self.tags]

    def series_names(self, cells: list[str]) -> Iterator[str]:
        """One name for each value, given the `naming` cells as they were written; none if the name is empty."""
        texts = [self.syntax.unquote(cell).strip(" \0") for cell in cells]
        stem, tags = "_".join(filter(None, texts[: len(self.heads)])), ""
        if self.heads and not stem:
            return
        if self.tags:
            pairs = zip(self.tags, texts[len(self.heads) :], strict=False)
            tags = tag_text({key: text for (key, _), text in pairs if text})
            tags = tags and f"{{{tags}}}"
        joiner = "" if not stem else "/" if self.syntax.has_topic else "_"
        for value in self.values:
            yield _normal(f"{stem}{value.suffix and joiner}{value.suffix}{tags}")


def _normal(name: str) -> str:
    """Names that look alike are the same name."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode().replace("\xa0", " "))
