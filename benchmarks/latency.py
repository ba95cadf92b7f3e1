"""How long a person waits: for a lone line's answer, for start-up, and for `--help`."""

import argparse
import subprocess
import sys
import time

import numpy as np

from benchmarks.common import COMMAND, command, readings, scratch, seconds, state

ECHO = [sys.executable, "-c", "import sys\nfor line in sys.stdin: print(line, end='', flush=True)"]


def delays(words, lines):
    """Milliseconds from each line to its answer, with a pause between, as a sensor would leave."""
    times = []
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for line in lines:
            began = time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            if process.stdout.readline().startswith(b"timestamp,"):  # a header is not the answer
                process.stdout.readline()
            times.append(time.perf_counter() - began)
            time.sleep(0.002)
    return 1000 * np.array(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=2000)
    table = readings(10, parser.parse_args().lines)
    lines = table.write_ndjson().encode().splitlines(keepends=True)
    echo = f"a Python echo ({np.median(delays(ECHO, lines)):.2f}); target 2 ms"
    for name, options in {"run": "", "run, cleaned, as CSV": "--treat impute --emit clean --output-format csv"}.items():
        median, slow = np.percentile(delays([*COMMAND, "run", "-q", *options.split()], lines), [50, 99])
        state(f"a lone line, {name}: median, 99th percentile", f"{median:.2f} ms, {slow:.2f} ms", echo)
    peer = seconds(lambda: subprocess.run([sys.executable, "-c", "import river.anomaly"]), repeats=3)
    with scratch() as folder:
        table[:10].write_ndjson(ten := folder / "ten.jsonl")
        for name, target, work in [
            ("--help", 0.3, lambda: command("run", "--help")),
            ("run, ten lines", 1.5, lambda: command("run", piped=ten)),
            ("replay, ten lines", 1.5, lambda: command("replay", ten)),
        ]:
            beside = f"importing river's scorers ({peer:.2f}); target {target} s"
            state(f"start to exit, {name}", f"{seconds(work, repeats=3):.2f} s", beside)


if __name__ == "__main__":
    main()
