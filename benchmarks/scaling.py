"""Ten times the rows should take ten times as long, in the same memory. Try --rows 10000000."""

import argparse
import os

from benchmarks.common import command, readings, scratch, state

PIECE = 250_000  # a child's peak memory starts from its parent's, so this process stays small


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000, help="of the smaller run")
    parser.add_argument("--series", type=int, default=1000)
    options = parser.parse_args()
    with scratch() as folder, (folder / "in.csv").open("wb") as file:
        written = 0
        for rows in (options.rows, 10 * options.rows):
            while written < rows:
                table = readings(options.series, min(PIECE, rows - written), first=written)
                table.write_csv(file, include_header=not written)
                written += len(table)
            file.flush()
            cost = command("replay", file.name, "-o", os.devnull, "--output-format", "csv")
            figure = f"{cost.seconds:.1f} s, {cost.peak_bytes / 1e6:,.0f} MB"
            state(f"replay of {rows:,} rows", figure, "target: time in proportion, the same memory")


if __name__ == "__main__":
    main()
