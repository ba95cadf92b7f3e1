"""What each command is for, with its examples and the arguments that are not settings."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from streamguard.core.settings.declare import count, duration
from streamguard.core.settings.metrics import address

ABOUT = "Flags outliers in live time series as they arrive, and names their kind."

EXAMPLES = """examples:
  streamguard demo
  streamguard replay history.csv -o rows.csv --events events.jsonl
  streamguard run 'mqtt://localhost:1883/plant/#' --metrics 9464

'streamguard COMMAND --help' lists a command's options.
Exit status: 0 done, 1 failed, 2 wrong call or settings."""

_SOURCES = "- (the default), kafka://HOST:PORT/TOPIC, mqtt://HOST:PORT/FILTER or prometheus://HOST:PORT."


class Command(NamedTuple):
    """The module of the same name has a `main` that takes the arguments and the settings."""

    job: str
    usage: str
    add_arguments: Callable[[ArgumentParser], object]
    examples: tuple[str, ...] = ()
    configurable: bool = True  # reads --config and the environment


def _run(parser: ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=_SOURCES)


def _replay(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="Several files are read as one history.")


def _simulate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    span: dict[str, Any] = {"type": _typed(duration), "metavar": "DURATION"}
    add("-o", "--output", dest="sink", default="-", help="A path, - (the default) or a kafka:// or mqtt:// topic.")
    add("--sensors", type=_typed(count), default=6, metavar="N", help="Six to a pump. Default: 6.")
    add("--interval", default="5m", help="The time between a sensor's readings. Default: 5m.", **span)
    add("--history", default="21d", help="How much to write at once. Default: 21d.", **span)
    add("--live", action="store_true", help="End the history now, and go on in real time until stopped.")
    _seed(parser)


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="DIR", help="End with an evaluation report in this folder.")
    web: dict[str, Any] = {"type": _typed(address), "nargs": "?", "const": address(8080), "metavar": "[HOST:]PORT"}
    parser.add_argument("--web", help="Show live sensors on the live page instead. Default port: 8080.", **web)
    _seed(parser)


def _note(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("url", metavar="URL", help="The monitor's live page. Its token is read from STREAMGUARD_WEB_TOKEN.")
    add("action", metavar="ACTION", help="maintenance, replaced, retired, normal or faulty; or withdrawn.")
    add("pattern", metavar="PATTERN", help="The series, as a name or a glob; for withdrawn, the id of an entry.")
    add("--for", dest="length", type=_typed(duration), metavar="DURATION", help="How long it lasts, from now.")
    add("--start", metavar="TIME", help="When it begins. Default: with each series' next reading.")
    add("--end", metavar="TIME", help="When it ends.")
    add("--note", metavar="TEXT", help="Why, for whoever reads the logbook.")


def _seed(parser: ArgumentParser) -> None:
    def seed(text: str) -> int:
        return abs(int(text))

    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="Another seed gives other readings.")


def _typed(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    def checked(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise ArgumentTypeError(error) from None

    return checked


def _evaluate(parser: ArgumentParser) -> None:
    _replay(parser)
    parser.add_argument("-o", "--output", dest="folder", required=True, metavar="DIR", help="Where the report goes.")


ALL = {
    "run": Command(
        "Watch a live stream, from standard input, Kafka, MQTT or Prometheus.",
        "[SOURCE] [OPTION...]",
        _run,
        (
            "tail -F readings.jsonl | streamguard run --state state/ --metrics 9464",
            "streamguard run --treat impute --emit clean < readings.jsonl > clean.jsonl",
            "streamguard run kafka://localhost:9092/readings -o kafka://localhost:9092/rows --consumer-group guard",
            "streamguard run 'mqtt://localhost:1883/plant/#' --history last-month.csv --state state/",
            "streamguard run prometheus://localhost:9090 --query node_load1 --step 1m",
        ),
    ),
    "replay": Command(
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
    "evaluate": Command(
        "Write a report: which series need attention, and whether cleaning helps.",
        "FILE... -o DIR [OPTION...]",
        _evaluate,
        (
            "streamguard evaluate history.csv -o report/",
            "streamguard evaluate history.csv -o report/ --treat cap --season 1d --label-windows incidents.csv",
        ),
    ),
    "simulate": Command(
        "Write a labelled stream of made-up sensors.",
        "[OPTION...]",
        _simulate,
        (
            "streamguard simulate -o pumps.csv --sensors 60",
            "streamguard simulate --live --interval 1s --history 1h | streamguard run",
        ),
    ),
    "demo": Command(
        "Simulate, monitor, and show what was found beside what was planted.",
        "[OPTION...]",
        _demo,
        ("streamguard demo --report demo-report", "streamguard demo --web"),
        configurable=False,
    ),
    "note": Command(
        "Make an entry in the logbook of a running monitor.",
        "URL ACTION PATTERN [OPTION...]",
        _note,
        (
            "streamguard note http://127.0.0.1:8080 maintenance 'pump_*' --for 2h --note 'new bearings'",
            "streamguard note http://127.0.0.1:8080 replaced freezer-3",
        ),
        configurable=False,
    ),
    "compile": Command(
        "Compile the numerical code now, rather than on first use.",
        "",
        lambda _: None,
        ("STREAMGUARD_CACHE_DIR=/opt/kernels streamguard compile",),
        configurable=False,
    ),
}
