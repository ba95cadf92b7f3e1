"""Each series' treatment settings, in the form that compiled code reads."""

import numpy as np

from streamguard.core.settings import Settings
from streamguard.core.settings.treating import TREATMENTS
from streamguard.core.vocabulary import KINDS

NONE, IMPUTE, CAP, TRIM, FFILL, BFILL, MEAN, LINEAR, REGRESS = range(len(TREATMENTS) + 1)

PLAN = np.dtype(
    [
        ("method", "u1"),
        ("fills", "?"),  # missing readings are treated
        ("kinds", "u1", len(KINDS)),
        ("every_outlier", "?"),  # else only those without precedent
        ("is_plain", "?"),  # neither a running total nor an angle, so its range means something
        ("hindsight", "?"),
        ("probable_only", "?"),
        ("log", "?"),
        ("intervene", "?"),
        ("caps_low", "?"),
        ("caps_high", "?"),
        ("fill_limit", "i8"),
        ("window", "i8"),  # 0 where the method needs none
        ("low", "f8"),  # the quantiles to cap to
        ("high", "f8"),
        ("outer_fence", "f8"),  # how far beyond the band it lies, as a share of the band's width
        ("turn", "f8"),  # where a circular value wraps round, else 0
    ],
    align=True,
)
_MEAN_WINDOW, _QUANTILE_WINDOW = 10, 500


def chosen(settings: Settings, name: str) -> set:
    """Every value that a setting has, for one series or another."""
    return {getattr(settings, name), *(rule.values[name] for rule in settings.rules if name in rule.values)}


def longest_window(settings: Settings) -> int:
    """No series' window is longer than this, whichever rules it matches."""
    defaults = [0]
    if "mean" in chosen(settings, "treat"):
        defaults.append(_MEAN_WINDOW)
    if "cap" in chosen(settings, "treat") and any(chosen(settings, "cap_quantiles")):
        defaults.append(_QUANTILE_WINDOW)
    return max(defaults) and max(window or max(defaults) for window in chosen(settings, "treat_window"))


def plan_of(settings: Settings) -> tuple:
    plan = np.zeros(1, PLAN)[0]
    if settings.treat is None:
        return plan.item()
    plan["method"] = TREATMENTS.index(settings.treat) + 1
    plan["fills"] = "missing" in settings.treat_kinds
    plan["kinds"] = [kind in settings.treat_kinds for kind in KINDS]
    plan["probable_only"], plan["intervene"] = settings.probable_only, settings.intervene
    plan["is_plain"], plan["hindsight"] = not (settings.counter or settings.circular), settings.hindsight
    plan["every_outlier"] = (
        settings.every_outlier or settings.intervene or settings.method != "auto" or not plan["is_plain"]
    )
    # Tukey's inner fences lie k IQR beyond the quartiles, and the outer ones as far again.
    k = (settings.method == "iqr" and settings.threshold) or 1.5
    plan["outer_fence"], plan["log"] = k / (1 + 2 * k), settings.log
    plan["caps_low"], plan["caps_high"] = settings.cap_side != "upper", settings.cap_side != "lower"
    plan["fill_limit"], plan["turn"] = min(settings.fill_limit, 2**62), settings.circular or 0
    if settings.treat == "mean":
        plan["window"] = settings.treat_window or _MEAN_WINDOW
    elif settings.treat == "cap" and settings.cap_quantiles and not settings.circular:  # a circle has no quantiles
        plan["window"] = settings.treat_window or _QUANTILE_WINDOW
        plan["low"], plan["high"] = settings.cap_quantiles
    return plan.item()
