"""Settings for evaluation and periodic reports."""

from dataclasses import dataclass

from streamguard.core.settings.declare import READERS, count, period, setting


@dataclass(frozen=True, kw_only=True)
class Reporting:
    reports: str | None = setting(None, "Write periodic evaluation reports to this folder.", metavar="DIR")
    report_every: float = setting(3600.0, "How often to write a report.", parse=period, metavar="DURATION")
    report_history: int = setting(
        1_000_000, "A periodic report covers this many of the latest rows, over all series.", parse=count, metavar="N"
    )
    report_keep: int = setting(48, "How many periodic reports to keep.", parse=count, metavar="N")
    report_detail: int = setting(
        10,
        "How many series, from the top of the ranking, a report treats in full.",
        parse=count,
        metavar="N",
        **READERS,
    )
    label_column: str | None = setting(
        None,
        "The column that marks known incidents. Default: one named label, anomaly or the like.",
        metavar="NAME",
        commands=("evaluate",),
    )
    label_windows: str | None = setting(
        None,
        "Known incidents to score against: CSV or JSON with start, end and, optionally, series.",
        metavar="FILE",
        commands=("evaluate",),
    )
