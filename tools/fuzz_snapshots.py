"""Fuzzes the snapshot reader with atheris, outside CI: `python -m tools.fuzz_snapshots -max_total_time=60`.

It needs `pip install atheris`. Each input gets a good checksum, as otherwise none would get past it.
"""

import contextlib
import inspect
import logging
import sys
import zlib

import atheris

from streamguard.core.errors import StreamguardError
from streamguard.pipeline.engine import learned
from streamguard.pipeline.state import snapshot
from tests.streams_for_engines import engine, troubled

KEYWORDS = {"method": "mad", "window": 5, "treat": "linear", "group": "*", "max_wait": 2}


def sections():
    made = engine(**KEYWORDS)
    made.process(troubled(0, names=("a", "b")))
    layouts, *rest = map(bytes, snapshot.unseal(snapshot.encode(made.export())))
    return [zlib.decompress(layouts), *rest]


def try_one(data, sound=sections(), made=engine(**KEYWORDS)):  # noqa: B008
    """The input says which bytes of a sound snapshot's sections to replace, and with what."""
    given, parts = atheris.FuzzedDataProvider(data), list(sound)
    while given.remaining_bytes():
        which = given.ConsumeIntInRange(0, len(parts) - 1) * given.ConsumeBool()
        start = given.ConsumeIntInRange(0, len(parts[which]))
        length = given.ConsumeIntInRange(1, 8)
        end = start + (length if given.ConsumeBool() else given.ConsumeIntInRange(0, 40))
        parts[which] = parts[which][:start] + given.ConsumeBytes(length) + parts[which][end:]
    with contextlib.suppress(StreamguardError):
        made.restore(snapshot.decode(snapshot.seal([zlib.compress(parts[0], 0), *parts[1:]])))
    made.forget(list(made.series.slots))


if __name__ == "__main__":
    logging.disable()
    for home in (snapshot, learned, learned.Carrier):  # and nothing else, as numba cannot compile what is instrumented
        for function in map(inspect.unwrap, vars(home).values()):
            if inspect.isfunction(function) and function.__module__ in (snapshot.__name__, learned.__name__):
                atheris.instrument_func(function)
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
