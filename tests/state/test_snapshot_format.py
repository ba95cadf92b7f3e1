import json
import struct
import zlib

import numpy as np
import pytest

from streamguard.pipeline import state
from streamguard.pipeline.engine.learned import Learned
from streamguard.pipeline.state import snapshot
from tests.streams_for_engines import engine, table, troubled

POINT = np.dtype([("at", "i2"), ("size", "f4", 3)])
LAYOUT = np.dtype([("seen", "i8"), ("on", "?"), ("points", POINT, (2, 2)), ("odd", "u1", 3)])


def sample():
    records = np.zeros(3, LAYOUT)
    records["seen"], records["on"], records["points"]["size"][1] = [1, 0, -5], True, np.nan
    return Learned(["a", 'température{pièce="☃"}', "\n"], {"one": records, "two": np.ones(3, [("x", "u1")])})


def forged(layout, names=("a",), bits=b"\0", words=b""):
    """A snapshot with a good checksum, as a faulty writer might leave."""
    return snapshot.seal(
        [zlib.compress(json.dumps([["one", layout]]).encode()), json.dumps(names).encode(), bits, words]
    )


@pytest.mark.parametrize("count", [0, 1, 3])
def test_records_come_back_bit_for_bit(count):
    learned = Learned(sample().names[:count], {name: records[:count] for name, records in sample().banks.items()})
    back = state.decode(state.encode(learned))
    assert back.names == learned.names
    for name, records in learned.banks.items():
        assert (back.banks[name].dtype, back.banks[name].tobytes()) == (records.dtype, records.tobytes())


def test_a_young_series_takes_little_room():
    made = engine()
    made.process(table([1.0, 2.0]))
    assert len(state.encode(made.export())) < made.series.banks["detector"].layout.itemsize / 4


def test_the_same_input_gives_the_same_bytes():
    first, second = engine(treat="linear"), engine(treat="linear")
    first.process(troubled(0))
    second.process(troubled(0))
    assert state.encode(first.export()) == state.encode(second.export())


def test_every_changed_byte_and_every_cut_is_noticed():
    data = state.encode(sample())
    for place in range(len(data)):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]):
            with pytest.raises(state.DamagedSnapshot):
                state.decode(damaged)


def test_a_newer_format_is_told_from_damage():
    body = b"SGST" + struct.pack("<H", snapshot.VERSION + 1) + b"anything at all"
    with pytest.raises(state.NewerSnapshot, match=f"format {snapshot.VERSION + 1}"):
        state.decode(body + struct.pack("<I", zlib.crc32(body)))


def test_a_forged_snapshot_of_sound_parts_is_read():
    assert state.decode(forged([8, [["x", 0, [], "<i8"]]])).banks["one"].tolist() == [(0,)]


@pytest.mark.parametrize(
    "data",
    [
        forged([8, [["x", 0, [], "|O"]]]),
        forged([8, [["x", 4, [], "<i8"]]]),
        forged([8, [["x", -8, [], "<i8"]]]),
        forged([8, [["x", 0, [2**40], "<i8"]]]),
        forged([2**30, [["x", 0, [], "<i8"]]]),
        forged([8, [["x", 0, [], "<i4"], ["x", 4, [], "<i4"]]]),
        forged([8, [["x", 0, [1] * 64, "<i8"]]]),
        forged([8, []]),
        forged("<i8"),
        forged([8, [["x", 0, [], "<i8"]]], names=[1]),
        forged([8, [["x", 0, [], "<i8"]]], names=["\ud800"]),
        forged([8, [["x", 0, [], "<i8"]]], bits=b"\x80"),
        forged([16, [["x", 0, [2], "<i8"]]], bits=b"\xc0", words=b"12345678"),
        snapshot.seal([]),
        snapshot.seal([zlib.compress(b"[" * 10**5), b"[]"]),
        snapshot.seal([zlib.compress(b" " * 10**7), b"[]"]),
    ],
    ids=lambda _: "",
)
def test_nonsense_under_a_good_checksum_is_damage(data):
    with pytest.raises(state.DamagedSnapshot):
        state.decode(data)
