"""What each command is for, with its examples and the arguments that are not settings."""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import NamedTuple

ABOUT = "Flags outliers in live time series as they arrive, and names their kind."

EXAMPLES = """examples:
  streamguard demo
  streamguard replay history.csv -o rows.csv --events events.jsonl
  mosquitto_sub -v -t 'plant/#' | streamguard run --metrics 9464

'streamguard COMMAND --help' lists a command's options.
Exit status: 0 done, 1 failed, 2 wrong call or settings."""


class Command(NamedTuple):
    module: str  # in this package; its `main` takes the arguments and the settings
    job: str
    usage: str
    add_arguments: Callable[[ArgumentParser], object]
    examples: tuple[str, ...] = ()
    configurable: bool = True  # reads --config and the environment


def _run(parser: ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help="- (the default) or kafka://HOST:PORT/TOPIC.")


def _replay(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="Read in the order given, as one history.")


ALL = {
    "run": Command(
        "watch",
        "Watch a live stream, from standard input or Kafka.",
        "[SOURCE] [OPTION...]",
        _run,
        (
            "tail -F readings.jsonl | streamguard run --state state/ --metrics 9464",
            "streamguard run --treat impute --emit clean < readings.jsonl > clean.jsonl",
            "streamguard run kafka://localhost:9092/readings -o kafka://localhost:9092/rows --consumer-group guard",
        ),
    ),
    "replay": Command(
        "watch",
        "Run the same monitor over historical files.",
        "FILE... [OPTION...]",
        _replay,
        (
            "streamguard replay history.csv",
            "streamguard replay january.csv february.csv -o rows.parquet --events events.jsonl",
            "streamguard replay history.csv --treat linear --emit table -o cleaned.csv",
            "streamguard replay history.csv --speed 600 --metrics 9464",
        ),
    ),
}
