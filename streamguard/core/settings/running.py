"""Settings for sources, sinks and the run itself."""

from dataclasses import dataclass

from streamguard.core.settings.declare import READERS, boolean, positive, setting


@dataclass(frozen=True, kw_only=True)
class Running:
    source: str = setting(
        "-", "What `run` reads when the command names nothing: - or an address.", commands=(), metavar="SOURCE"
    )
    output: str | None = setting(
        None,
        "Where rows go: a .csv, .jsonl or .parquet path, -, or a kafka:// or mqtt:// topic. Default: standard output.",
        flags=("-o", "--output"),
        metavar="SINK",
    )
    output_format: str | None = setting(
        None,
        "The format of the rows. Default: by the path's ending, else JSON Lines.",
        choices=("jsonl", "csv", "tsv", "parquet"),
        commands=("run", "replay", "simulate"),
    )
    events: str | None = setting(None, "Where events go: by the path's ending, else as JSON Lines.", metavar="SINK")
    rejects: str | None = setting(
        None, "Where unreadable input goes, with its position and the reason.", metavar="SINK"
    )
    emit: str = setting(
        "all",
        "Every row; flagged rows; just the time, series and treated value; or, in replay, the input's own table.",
        choices=("all", "flagged", "clean", "table"),
    )
    flags: str = setting(
        "outlier",
        "What the flag columns of --emit table hold: whether it is an outlier, or QARTOD's 1, 2, 3, 4 and 9.",
        choices=("outlier", "qartod"),
        commands=("replay",),
    )
    speed: float | None = setting(
        None, "Replay at this many times real time. Default: full speed.", parse=positive, commands=("replay",)
    )
    quiet: bool = setting(
        False,
        "Say nothing on standard error but warnings and failures.",
        parse=boolean,
        flags=("-q", "--quiet"),
        **READERS,
    )
