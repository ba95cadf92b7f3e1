"""The ways to treat a series that a report compares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from streamguard import treatment
from streamguard.core.settings.treating import TREATMENTS
from streamguard.core.vocabulary import OUT_OF_RANGE
from streamguard.monitoring.evaluation.history import History, computable, rejudged
from streamguard.monitoring.evaluation.summary import OUTER, fences, quartiles

WHOLE_SERIES = "whole series"
REMOVAL, REMOVAL_OPTIONS = "removal of invalid readings", "--treat trim --treat-kinds out_of_range"
_LOOK_AHEAD = ("bfill", "linear")
_SENSITIVITIES = (0.5, 0.75, 1.5, 2)  # times the one in use
_TAILS = (1, 5, 10)  # per cent
_FEWEST_FOR_LIMITS = 20


@dataclass
class Variant:
    name: str
    family: str
    values: np.ndarray  # the treated series; NaN where a reading was removed
    options: str | None = None  # how to get it from a monitor
    past_only: np.ndarray | None = None  # stands in for `values` that rest on the whole series
    waits: np.ndarray | None = None  # rows whose value is not final until the next row that does not wait

    @property
    def inputs(self) -> np.ndarray:
        """What a model may be given."""
        return self.values if self.past_only is None else self.past_only

    @cached_property
    def settled(self) -> np.ndarray:
        """For each row, the last row that is final once it has arrived; -1 if none is."""
        rows = np.arange(len(self.values))
        return rows if self.waits is None else np.maximum.accumulate(np.where(self.waits, -1, rows))


def untouched(history: History) -> Variant:
    return Variant("raw", "raw", history.values)


def in_use(history: History) -> Variant:
    """What the monitor handed on or, where it treats nothing, what `impute` would have."""
    name = history.settings.treat
    return _live(history, name, computable(history.rows["clean"])) if name else _live(history, "impute")


def without_invalid(history: History) -> Variant:
    """Only what the user's own limits and error codes rule out is removed."""
    values = np.where(history.rows["kind"] == OUT_OF_RANGE, np.nan, history.values)
    return Variant(REMOVAL, "declared", values, REMOVAL_OPTIONS)


def alternatives(history: History) -> Iterator[Variant]:
    current = history.settings.treat or "impute"
    # `regress` needs the other members, so it is compared in the section for the group.
    yield from (_live(history, name) for name in TREATMENTS if name not in (current, "regress"))
    for factor in _SENSITIVITIES:
        sensitivity = factor * history.settings.sensitivity
        variant = _live(rejudged(history, sensitivity=sensitivity), "impute" if current == "regress" else current)
        name, options = (
            f"{variant.name} at sensitivity {sensitivity:g}",
            f"{variant.options} --sensitivity {sensitivity:g}",
        )
        yield replace(variant, name=name, family="threshold", options=options)
    if history.invalid:
        yield without_invalid(history)
    yield from _whole_series(history.values)


def _live(history: History, name: str, values: np.ndarray | None = None) -> Variant:
    def cleaned(name: str) -> np.ndarray:
        settings = replace(history.settings, treat=name, rules=(), hindsight=False)
        return computable(treatment.cleaned(history.rows, settings))

    # The rows that wait for a later reading are those that `trim` would remove.
    waits = np.isnan(cleaned("trim")) if name in _LOOK_AHEAD else None
    variant = Variant(name, "treatment", cleaned(name) if values is None else values, f"--treat {name}", waits=waits)
    if history.settings.hindsight and values is not None:
        variant.past_only = cleaned(name)
    return variant


def _whole_series(values: np.ndarray) -> Iterator[Variant]:
    """Limits from the whole series would show a model its future, so its inputs are cut at those of their past."""
    past = pd.Series(values).expanding(_FEWEST_FOR_LIMITS)

    def so_far(share: float) -> np.ndarray:
        return past.quantile(share).shift().to_numpy()

    limits = {
        f"{tail}/{100 - tail}": (
            np.nanpercentile(values, [tail, 100 - tail]),
            (so_far(tail / 100), so_far(1 - tail / 100)),
        )
        for tail in _TAILS
    }
    for verb, cut in (("cap", _capped), ("trim", _trimmed)):
        for tails, (whole, running) in limits.items():
            yield Variant(f"{verb} at {tails}", WHOLE_SERIES, cut(values, *whole), past_only=cut(values, *running))
    whole_fences, running_fences = fences(*quartiles(values), OUTER), fences(so_far(0.25), so_far(0.75), OUTER)
    capped, capped_so_far = _capped(values, *whole_fences), _capped(values, *running_fences)
    yield Variant("cap at the outer fences", WHOLE_SERIES, capped, past_only=capped_so_far)


def _capped(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    return np.where(values < low, low, np.where(values > high, high, values))


def _trimmed(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    return np.where((values < low) | (values > high), np.nan, values)
