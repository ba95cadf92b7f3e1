"""Run a throw-away Kafka broker until Ctrl-C."""

import argparse
import contextlib
import signal
import sys
import tempfile
from pathlib import Path

from tools.broker import ADVICE, Broker, available

parser = argparse.ArgumentParser(prog="python -m tools.broker", description=__doc__)
parser.add_argument("--port", type=int, default=9092)
port = parser.parse_args().port
if not available():
    sys.exit(ADVICE)
signal.signal(signal.SIGTERM, signal.default_int_handler)
with (
    contextlib.suppress(KeyboardInterrupt),
    tempfile.TemporaryDirectory() as folder,
    Broker(Path(folder), port) as broker,
):
    print(f"Kafka is at kafka://{broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
    sys.exit(broker.process.wait())
