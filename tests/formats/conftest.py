from typing import NamedTuple

import polars as pl
import pytest

from streamguard.core.records import joined
from streamguard.core.settings.loading import load_settings
from streamguard.formats.files import read_files
from streamguard.formats.messages import MessageDecoder
from streamguard.formats.stream import StreamDecoder


class Result(NamedTuple):
    readings: list  # (time as ISO without a zone, series, value)
    rejects: list  # (position, reason)
    details: list


def _result(batches):
    batch = joined(list(batches))
    time = pl.col("timestamp").dt.to_string("%FT%T%.f")
    readings = batch.readings.select(time, "series", "value").rows()
    return Result(readings, [(each.position, each.reason) for each in batch.rejects], batch.rejects)


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


@pytest.fixture
def from_files(tmp_path):
    def read(*contents, **options):
        paths = [tmp_path / f"input-{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(_bytes(content))
        return _result(read_files(paths, load_settings(options)))

    return read


@pytest.fixture
def from_stream():
    def read(*pieces, **options):
        decoder = StreamDecoder(load_settings(options))
        return _result([*(decoder.feed(_bytes(piece)) for piece in pieces), decoder.end()])

    return read


@pytest.fixture
def from_messages():
    def read(*payloads, stamp=-1, **options):
        decoder = MessageDecoder(load_settings(options))
        return _result([decoder.decode([_bytes(payload) for payload in payloads], [stamp] * len(payloads))])

    return read


@pytest.fixture
def from_both(from_files, from_stream):
    """A file and a stream of the same bytes, which must agree."""

    def read(content, **options):
        result = from_files(content, **options)
        assert from_stream(content, **options)[:2] == result[:2]
        return result

    return read
