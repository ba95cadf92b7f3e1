"""How long a person waits: for a lone line's answer, for start-up, and for `--help`."""

import argparse
import subprocess
import sys
import time

import numpy as np

from benchmarks.common import COMMAND, command, readings, scratch, seconds

ECHO = [sys.executable, "-c", "import sys\nfor line in sys.stdin: print(line, end='', flush=True)"]


def delays(words, lines):
    """Milliseconds from each line to its answer, with a pause between, as a sensor would leave."""
    times = []
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for line in lines:
            began = time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            process.stdout.readline()
            times.append(time.perf_counter() - began)
            time.sleep(0.002)
    return 1000 * np.array(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=2000)
    table = readings(10, parser.parse_args().lines)
    lines = table.write_ndjson().encode().splitlines(keepends=True)
    for name, words in {
        "a Python echo": ECHO,
        "run": [*COMMAND, "run", "-q"],
        "run, cleaned, as CSV": [
            *COMMAND,
            "run",
            "-q",
            "--treat",
            "impute",
            "--emit",
            "clean",
            "--output-format",
            "csv",
        ],
    }.items():
        median, slow = np.percentile(delays(words, lines), [50, 99])
        print(f"{'a lone line, ' + name:48} {median:8.2f} ms median, {slow:.2f} ms at the 99th percentile")
    with scratch() as folder:
        table[:10].write_ndjson(ten := folder / "ten.jsonl")
        for name, work in {
            "--help": lambda: command("run", "--help"),
            "run, ten lines": lambda: command("run", piped=ten),
            "replay, ten lines": lambda: command("replay", ten),
            "importing river's scorer": lambda: subprocess.run([sys.executable, "-c", "import river.anomaly"]),
        }.items():
            print(f"{'start to exit, ' + name:48} {seconds(work, repeats=3):8.2f} s")


if __name__ == "__main__":
    main()
