"""Runs every topic, or those named, each in a process of its own."""

import argparse
import subprocess
import sys
from pathlib import Path

TOPICS = sorted(
    path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if '__name__ == "__main__"' in path.read_text()
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
failed = []
for topic in parser.parse_args().topics or TOPICS:
    print(f"\n== {topic}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{topic}"]).returncode:
        failed.append(topic)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
