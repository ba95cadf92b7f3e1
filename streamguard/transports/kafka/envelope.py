"""A message's key and topic as tags, for producers that name the sensor only there."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import polars as pl

from streamguard.core.records import Batch, Reject
from streamguard.core.tags import join_name, split_name
from streamguard.formats.kernels.faults import LONG_NAME, MAX_NAME, REJECTS

_log = logging.getLogger("streamguard")
_SAMPLE = 1000  # readings in which to look for sensors that share a name

Envelope = tuple[bytes | None, str]  # key and topic


class Envelopes:
    def __init__(self, tags: Sequence[str], key_text: Callable[[bytes], bytes]) -> None:
        self._tags = tuple(tags)
        self._key_text = lru_cache(1 << 18)(key_text if "key" in tags else bytes)
        self._unsampled = 0 if tags else _SAMPLE
        self._first: dict[str, Envelope] = {}

    def apply(self, batch: Batch, envelope_of: Callable[[int], Envelope], payloads: Sequence[bytes | None]) -> None:
        """Rename the series in place. A message whose key makes a name too long becomes a reject."""
        names, origins = batch.readings["series"], batch.readings["origin"]
        if self._tags:
            tagged = [
                _tagged(name, self._key_text((key or b"")[:MAX_NAME]), topic, self._tags)
                for name, (key, topic) in zip(names, map(envelope_of, origins), strict=True)
            ]
            batch.readings = batch.readings.with_columns(series=pl.Series(tagged, dtype=pl.String))
            if refused := origins.filter(batch.readings["series"].str.len_bytes() > MAX_NAME).unique().to_list():
                batch.readings = batch.readings.filter(~origins.is_in(refused))
                batch.rejects += [Reject("", index, *REJECTS[LONG_NAME], payloads[index] or b"") for index in refused]
                batch.rejects.sort(key=lambda reject: reject.position)
        elif self._unsampled:
            self._sample(names.head(self._unsampled).to_list(), map(envelope_of, origins))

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
def _tagged(name: str, key: bytes, topic: str, wanted: tuple[str, ...]) -> str:
    measurement, tags = split_name(name)
    texts = {"key": key.decode(errors="backslashreplace"), "topic": topic}
    return join_name(measurement, tags | {f"kafka_{part}": texts[part] for part in wanted if texts[part]})
