"""Settings for treatments and groups."""

from dataclasses import dataclass
from typing import Any

from streamguard.core.errors import SettingsError
from streamguard.core.settings.declare import EACH, READERS, boolean, count, number, period, setting

TREATMENTS = ("impute", "cap", "trim", "ffill", "bfill", "mean", "linear", "regress")
ERRORS = ("missing", "additive", "stuck", "out_of_range", "joint")
TREATABLE = (*ERRORS, "innovational", "variance_change", "pattern")  # a level shift is the new truth
CAP_SIDES = ("both", "upper", "lower")
LONGEST_WINDOW = 10_000
LONGEST_WAIT = 1_000


def kinds(text: Any) -> tuple[str, ...]:
    words = tuple(str(word).strip().lower() for word in _items(text))
    if not words or not set(words) <= set(TREATABLE):
        raise ValueError(f"expected some of {', '.join(TREATABLE)}")
    return words


def quantiles(text: Any) -> tuple[float, float]:
    shares = [number(share) for share in _items(text)]
    if len(shares) != 2 or not 0 <= shares[0] < shares[1] <= 1:
        raise ValueError("expected a low and a high share from 0 to 1, such as 0.01,0.99")
    return shares[0], shares[1]


def window(text: Any) -> int:
    return _at_most(count(text), LONGEST_WINDOW)


def wait(text: Any) -> int:
    return _at_most(count(text), LONGEST_WAIT)


def _items(text: Any) -> list[Any]:
    return list(text) if isinstance(text, list | tuple) else str(text).split(",")


def _at_most(points: int, limit: int) -> int:
    if points > limit:
        raise ValueError(f"expected at most {limit:,} points")
    return points


@dataclass(frozen=True, kw_only=True)
class Treating:
    treat: str | None = setting(
        None, "Replace what looks like an error, in the added column `clean`.", choices=TREATMENTS, **EACH
    )
    treat_kinds: tuple[str, ...] = setting(
        ERRORS, f"What to treat, with commas, from: {', '.join(TREATABLE)}.", parse=kinds, metavar="KINDS", **EACH
    )
    every_outlier: bool = setting(False, "Treat every spike, and not only implausible ones.", parse=boolean, **EACH)
    probable_only: bool = setting(False, "Treat only outliers that are far outside the band.", parse=boolean, **EACH)
    intervene: bool = setting(
        False, "In an innovational event, subtract the fading effect and keep the rest.", parse=boolean, **EACH
    )
    fill_limit: int = setting(
        5, "The most missing, stuck or out-of-range readings to fill in a row.", parse=count, metavar="N", **EACH
    )
    fill_for: float | None = setting(
        None,
        "Go on filling from the forecast, up to this long after the last good reading.",
        parse=period,
        metavar="DURATION",
        **EACH,
    )
    cap_quantiles: tuple[float, float] | None = setting(
        None, "Cap to these running quantiles in place of the band.", parse=quantiles, metavar="LOW,HIGH", **EACH
    )
    cap_side: str = setting("both", "Which tail to cap.", choices=CAP_SIDES, **EACH)
    treat_window: int | None = setting(
        None,
        "How many past readings `mean` (default 10) or the quantiles (default 500) use.",
        parse=window,
        metavar="N",
        **EACH,
    )
    max_wait: int = setting(
        32,
        "The most later readings that a row waits for, in `bfill`, `linear` and groups.",
        parse=wait,
        metavar="N",
        **READERS,
    )
    hindsight: bool = setting(
        False,
        "Read the input twice, so that later readings help to decide what is treated.",
        parse=boolean,
        commands=("replay",),
    )
    group: tuple[str, ...] = setting(
        (), "Judge the series that match this glob together as well.", metavar="PATTERN", repeatable=True, **READERS
    )
    group_by: tuple[str, ...] = setting(
        (), "Make one group for each value of this tag, such as device.", metavar="TAG", repeatable=True, **READERS
    )

    def check(self) -> None:
        rules = [rule.values for rule in getattr(self, "rules", ())]
        treatments = {self.treat, *(values.get("treat") for values in rules)} - {None}
        if "regress" in treatments and not (self.group or self.group_by):
            raise SettingsError("--treat regress needs a group to regress on: add --group or --group-by.")
        for name in ("hindsight", "intervene", "every_outlier", "probable_only", "fill_for"):
            if getattr(self, name) and not treatments:
                raise SettingsError(f"--{name.replace('_', '-')} needs a treatment: add --treat.")
        if self.cap_quantiles and "cap" not in treatments:
            raise SettingsError("--cap-quantiles needs --treat cap.")
