"""Settings for the choice of method and the classic rules."""

import logging
from dataclasses import dataclass
from typing import Any

from streamguard.core.settings.declare import EACH, READERS, boolean, count, positive, setting

CLASSIC = ("zscore", "mad", "iqr", "seasonal-naive")
RIVER = "river:"
LONGEST_WINDOW = 20_000


def method(given: Any) -> Any:
    """A name, or from Python a river model."""
    if hasattr(given, "learn_one") or given in ("auto", *CLASSIC) or str(given).startswith(RIVER):
        return given
    raise ValueError(f"expected auto, {', '.join(CLASSIC)}, or a river model such as {RIVER}HalfSpaceTrees")


def window(text: Any) -> int:
    if not 3 <= (points := count(text)) <= LONGEST_WINDOW:
        raise ValueError(f"expected from 3 to {LONGEST_WINDOW:,} points")
    return points


@dataclass(frozen=True, kw_only=True)
class Methods:
    method: Any = setting(
        "auto", f"The detector: auto, {', '.join(CLASSIC)} or {RIVER}MODEL.", parse=method, metavar="NAME", **READERS
    )
    window: int | None = setting(
        None,
        "How many past readings a classic rule (default 60) or river model (1,000) uses.",
        parse=window,
        metavar="N",
        **EACH,
    )
    threshold: float | None = setting(
        None,
        "A rule's cut-off (default: zscore and mad 3, iqr 1.5, seasonal-naive 2.576), or a river detector's score.",
        parse=positive,
        **EACH,
    )
    log: bool = setting(False, "Judge the logarithm of each reading. Not for the method auto.", parse=boolean, **EACH)

    def check(self) -> None:
        unused = [name for name in ("window", "threshold", "log") if getattr(self, name)]
        if unused and self.method == "auto":
            logging.getLogger("streamguard").warning(
                "The method auto has no use for %s; choose another method, or set sensitivity.", " or ".join(unused)
            )
