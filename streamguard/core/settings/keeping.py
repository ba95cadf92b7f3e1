"""Settings for what is kept between runs."""

from dataclasses import dataclass

from streamguard.core.settings.declare import boolean, duration, setting


@dataclass(frozen=True, kw_only=True)
class Keeping:
    state: str | None = setting(None, "Keep what was learned in this folder, and resume from it.", metavar="DIR")
    state_every: float = setting(
        60.0, "The time between snapshots of what was learned.", parse=duration, metavar="DURATION", commands=("run",)
    )
    history: tuple[str, ...] = setting(
        (),
        "First learn from this export, with no rows, events or alerts. Series that are already known are passed over.",
        metavar="FILE",
        repeatable=True,
        commands=("run",),
    )
    forecasts: bool = setting(
        False, "Keep what Python needs to forecast from the state: 5 KB more for each series.", parse=boolean
    )
    flush: bool = setting(
        False,
        "At the end, leave no waiting row or unfinished last line for the next run.",
        parse=boolean,
    )
