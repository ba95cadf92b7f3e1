"""Turns a rule's fences into a row's band, score and severity, under the user's settings."""

import numpy as np

from streamguard.core.compiled import step
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import CRITICAL, HIGHEST_SCORE, MISSING, NO_ALERT, NO_KIND, OK, WARMUP, WARNING
from streamguard.detection.methods.lag import LAG, lag_of

TERMS = np.dtype(
    [
        ("window", "i8"),
        ("warm_up", "i8"),
        ("threshold", "f8"),
        ("lag", LAG),
        ("sensitivity", "f8"),
        ("min_deviation", "f8"),
        ("turn", "f8"),  # 0 unless circular
        ("log", "?"),
        ("counter", "?"),
        ("up", "?"),
        ("down", "?"),
    ],
    align=True,
)
NORMAL_99 = 2.5758293035489004  # 99% of a normal distribution lies within so many deviations
LARGEST = 1e150  # anything larger is no measurement, and its square would overflow

_ROUNDING, _SMALLEST, _GREATEST = 1e-15, 1e-300, 1e300


def terms_of(settings: Settings, window: int, warm_up: int, threshold: float) -> tuple:
    sides = settings.direction != "down", settings.direction != "up"
    scale = settings.sensitivity, settings.min_deviation, settings.circular or 0.0
    return window, warm_up, threshold, lag_of(settings), *scale, settings.log, settings.counter, *sides


@step
def is_due(row: np.void) -> bool:
    """Whether the row is the rule's to judge."""
    return row["status"] == OK and row["kind"] == NO_KIND


@step
def withhold(row: np.void) -> None:
    if is_due(row):
        row["status"] = WARMUP


@step
def pronounce(row: np.void, terms: np.void, measure: np.void, fences: tuple[float, float, float, float]) -> None:
    """`fences` has: the centre, from the measure's base; the distance from the centre down and up to where the
    fences are measured from; and the unit that they are measured in."""
    centre, down, up, unit = fences
    level, miss, reach = measure["base"] + centre, measure["miss"], terms["threshold"] * unit
    expected = as_reading(terms, level)
    least_below = least_above = max(terms["min_deviation"], 0.0)
    if terms["log"] and least_above:
        least_below, least_above = -np.log1p(-min(least_below / expected, 1.0)), np.log1p(least_above / expected)
    rounding = max(abs(level) * _ROUNDING, _SMALLEST)  # even a constant series has a band
    below = min(max((down + reach) / terms["sensitivity"], least_below, rounding), _GREATEST)
    above = min(max((up + reach) / terms["sensitivity"], least_above, rounding), _GREATEST)
    if is_due(row) or row["status"] == MISSING:
        row["expected"] = expected
        row["lower"] = np.exp(level - below) if terms["log"] else expected - below
        row["upper"] = min(np.exp(level + above), _GREATEST) if terms["log"] else expected + above
    if is_due(row):
        rises = miss > centre
        outer = ((up if rises else down) + 2 * reach) / terms["sensitivity"]
        grade(row, terms, rises, abs(miss - centre) / (above if rises else below), abs(miss - centre) > outer)


@step
def as_reading(terms: np.void, level: float) -> float:
    reading = min(np.exp(level), _GREATEST) if terms["log"] else level
    return reading % terms["turn"] if terms["turn"] else reading


@step
def grade(row: np.void, terms: np.void, rises: bool, score: float, probable: bool) -> None:
    row["score"] = min(score, HIGHEST_SCORE) if (terms["up"] if rises else terms["down"]) else 0.0
    row["alert"] = NO_ALERT if not row["score"] > 1 else CRITICAL if probable else WARNING
