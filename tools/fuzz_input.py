"""Fuzzes the readers of input and of label windows. Needs `pip install atheris`, and is no part of CI.

    python -m tools.fuzz_input -max_total_time=300

libFuzzer takes the arguments, and leaves what fails in `crash-*`; give it such a file to see that failure again.
Coverage guides it through the Python only. The kernels run compiled, with their bounds checked.
"""

import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import atheris
import numpy as np

os.environ["NUMBA_BOUNDSCHECK"] = "1"

# Imported first, as numba cannot compile what is instrumented.
from streamguard.formats.kernels import cells, readings, scan_buffer, scan_lines, scan_table  # noqa: F401

with atheris.instrument_imports(include=["streamguard"]):
    from streamguard.core.errors import StreamguardError
    from streamguard.core.records import Batch
    from streamguard.core.settings import Settings
    from streamguard.formats.annotated_table import AnnotatedTable
    from streamguard.formats.files import read_files
    from streamguard.formats.history.bookmarks import Bookmarks
    from streamguard.formats.messages import MessageDecoder
    from streamguard.formats.stream import StreamDecoder
    from streamguard.monitoring.evaluation.labels import read_windows

SHEETS = scan_buffer.new_scan_buffer()
SEEDS = [
    'timestamp,series,value\n2024-01-31T13:05:00+01:00,"a ""b""",1.5e3\n1700000000,b,n/a\n',
    'Log\n#;Date;Time;AM/PM;a;oven\n;;;;kW;\n2;31.01.24;1:05;PM;1.234,5;x\n1;31.01.24;1:05;PM;"7";y\n',
    "id\ttime (EST)\ta\tlabel\n1\tJan 31st, 2024 1:05 pm\t5 %\t0\n2\t10/29/2023 02:30\t6 %\t1\n",
    "year month day a\n1871 1 2 3\n1871 1 3 -999\n",
    "#group,false\n,result,table,_time,_value,_field,_measurement\n,,0,2024-01-31T13:05:00Z,1,f,m\n"
    ",result,table,_time,_value,_field,_measurement,k\n,,1,20240131,2,f,m,v\n",
    '{"metrics":[{"fields":{"a":1,"b":"x"},"name":"e","tags":{"h":"\\u00e9"},"timestamp":1700000000}]}\n',
    '[\n {\n  "id": 1,\n  "ts": "24-01-31 10:00",\n  "values": {"a": null, "b": [1, {"c": "2,5"}]}\n },\n {"a":2}\n]\n',
    'e\\ 1,h=a\\,b a=1i,b="x \\"y",c=t 1700000000000000000\ne a=-1.5\n',
    'home/a/temp 21.5\nhome/b {"a":1}\na.b 1 1700000000\n1700000000 2\n',
    "21.5\n-3\n1700000000,a,1\n",
    "series,start,end\na,2024-01-31,2024-02-01 10:00\n",
    '{"a":[["2024-01-31T13:05:00Z",1800000000]]}',
]
SETTINGS = [
    Settings(),
    Settings(timezone="Europe/Berlin", date_order="mdy", decimal="comma"),
    Settings(format="csv", separator=";", encoding="cp1252", time_unit="h"),
    Settings(format="influx", value_field=("a",), tag_field=("h",)),
]


def outcome(read: Callable[[], Iterable[Batch]]) -> tuple[list, list] | None:
    """The readings and rejects, or None for a refusal. Any other exception is a finding."""
    try:
        batches = list(read())
    except StreamguardError:
        return None
    parts = [batch.readings.cast({"timestamp": int}).select("timestamp", "series", "value") for batch in batches]
    return [row for part in parts for row in part.rows()], [each for batch in batches for each in batch.rejects]


def as_stream(data: bytes, settings: Settings, _path: Path) -> None:
    def read(*pieces: bytes) -> Iterable[Batch]:
        decoder = StreamDecoder(settings)
        return [*map(decoder.feed, pieces), decoder.end()]

    cut = sum(data) % (len(data) + 1)
    assert outcome(lambda: read(data)) == outcome(lambda: read(data[:cut], data[cut:])), "a cut changes the result"


def as_messages(data: bytes, settings: Settings, _path: Path) -> None:
    decoder, halves = MessageDecoder(settings), (data[: len(data) // 2], data[len(data) // 2 :])
    together = outcome(lambda: [decoder.decode([*halves, data], [0] * 3)])
    apart = outcome(lambda: [decoder.decode([message], [0]) for message in (*halves, data)])
    assert together and apart and together[0] == apart[0], "a message depends on another, or stops the run"


def as_file(data: bytes, settings: Settings, path: Path) -> None:
    path.write_bytes(data)
    table = AnnotatedTable(treats=False) if len(data) % 2 else None
    if outcome(lambda: read_files([path], settings, label="auto", bookmarks=Bookmarks({}), table=table)) and table:
        table.finish()


def as_every_beginning(data: bytes, settings: Settings, _path: Path) -> None:
    """The kernels alone are quick, so each meets the input cut off at every byte."""
    for end in range(len(data) + 1):
        text = np.frombuffer(bytearray(data[:end] + b"\n"), np.uint8)
        for final in (False, True):
            for syntax in range(scan_buffer.ANY + 1):
                scan_lines.scan_lines(SHEETS, text, 0, np.array([end]), syntax, final)
            for separator in b",; \t\n":
                scan_table.scan_table(SHEETS, text, 0, separator, final)
    pieces = (data[start : start + size] for start in range(len(data)) for size in (4, 11, 19, 30))
    rows = b"".join(b"%s|%s\n" % (piece, piece) for piece in pieces)
    settings = replace(settings, separator="|", format="csv", date_order="ymd")
    outcome(lambda: [StreamDecoder(settings).feed(b"time|value\n2024-01-31|1\n" + rows)])


def as_labels(data: bytes, settings: Settings, path: Path) -> None:
    path.write_bytes(data)
    try:
        read_windows(path, settings, timed=True)
    except StreamguardError:
        return


READERS = [as_stream, as_messages, as_file, as_every_beginning, as_labels]


def main() -> None:
    logging.disable()
    with tempfile.TemporaryDirectory() as name:
        corpus, path = Path(name, "corpus"), Path(name, "input")
        corpus.mkdir()
        for number, seed in enumerate(SEEDS):
            for choice in range(len(READERS)):
                (corpus / f"{number}-{choice}").write_bytes(bytes([choice]) + seed.encode())

        def read(data: bytes) -> None:
            settings, reader = divmod(data[0] if data else 0, len(READERS))
            READERS[reader](data[1:], SETTINGS[settings % len(SETTINGS)], path)

        repeats = any(not word.startswith("-") for word in sys.argv[1:])
        atheris.Setup([*sys.argv, "-max_len=400", "-len_control=0", *[str(corpus)] * (not repeats)], read)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
