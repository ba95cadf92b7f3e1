"""A message's key and topic as tags, for producers that name the sensor only there."""

import logging
from collections.abc import Iterable, Sequence
from functools import lru_cache

import polars as pl

from streamguard.tags import join_name, split_name

_log = logging.getLogger("streamguard")
_SAMPLE = 1000  # readings in which to look for sensors that share a name

Envelope = tuple[bytes | None, str]  # key and topic


class Envelopes:
    def __init__(self, tags: Sequence[str]) -> None:
        self._tags = tuple(tags)
        self._unsampled = 0 if tags else _SAMPLE
        self._first: dict[str, Envelope] = {}

    def apply(self, readings: pl.DataFrame, envelopes: Iterable[Envelope]) -> None:
        """Rename the series in place, given the envelope of each reading."""
        if self._tags:
            names = [_tagged(name, *each, self._tags) for name, each in zip(readings["series"], envelopes, strict=True)]
            readings.replace_column(readings.get_column_index("series"), pl.Series("series", names, pl.String))
        elif self._unsampled:
            self._sample(readings["series"].head(self._unsampled).to_list(), envelopes)

    def _sample(self, names: list[str], envelopes: Iterable[Envelope]) -> None:
        """Keys may be random and topics daily, so only the user knows whether they tell sensors apart."""
        self._unsampled -= len(names)
        for name, (key, topic) in zip(names, envelopes, strict=False):
            first_key, first_topic = self._first.setdefault(name, (key, topic))
            if part := "key" if key and first_key and key != first_key else "topic" if topic != first_topic else None:
                _log.warning(
                    "Messages with different %ss hold the series %r, and are judged as one. "
                    "If they are different sensors, add --tag-with %s.",
                    *(part, name[:80], part),
                )
                self._unsampled = 0
                return


@lru_cache(1 << 18)
def _tagged(name: str, key: bytes | None, topic: str, wanted: tuple[str, ...]) -> str:
    measurement, tags = split_name(name)
    texts = {"key": (key or b"").decode(errors="backslashreplace"), "topic": topic}
    return join_name(measurement, tags | {f"kafka_{part}": texts[part] for part in wanted if texts[part]})
