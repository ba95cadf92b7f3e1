"""The distribution of a series, and what a change did to it."""

import warnings
from typing import TypeVar

import numpy as np
from scipy import stats

from streamguard.monitoring.evaluation import Figures

Limit = TypeVar("Limit", float, np.ndarray)

INNER, OUTER = 1.5, 3.0  # Tukey's fences, in interquartile ranges beyond the quartiles
_SKEWED = 1.0
_HEAVY_TAILS = 1.0  # excess kurtosis


def fences(first: Limit, third: Limit, reach: float) -> tuple[Limit, Limit]:
    return first - reach * (third - first), third + reach * (third - first)


def quartiles(values: np.ndarray) -> tuple[float, float]:
    first, third = np.nanquantile(values, [0.25, 0.75])
    return first, third


def describe(values: np.ndarray) -> Figures | None:
    """Summary statistics of the values that are present. The normality check is Jarque and Bera's."""
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return None
    # Sorting first is quicker than picking out five ranks.
    least, first, median, third, most = np.quantile(np.sort(values), [0, 0.25, 0.5, 0.75, 1])
    mean, skew, kurtosis = values.mean(), np.nan, np.nan
    if least < most:
        standard = (values - mean) / values.std()
        squares = standard * standard
        skew, kurtosis = np.mean(squares * standard), np.mean(squares * squares) - 3
    return {
        "count": len(values),
        "mean": mean,
        "std": values.std(ddof=1),
        "min": least,
        "q1": first,
        "median": median,
        "q3": third,
        "max": most,
        "skew": skew,
        "excess_kurtosis": kurtosis,
        "normality_p": np.exp(-len(values) / 12 * (skew**2 + kurtosis**2 / 4)),
        "beyond_inner_fences": _beyond(values, *fences(first, third, INNER)),
        "beyond_outer_fences": _beyond(values, *fences(first, third, OUTER)),
    }


def _beyond(values: np.ndarray, low: float, high: float) -> int:
    return int(np.count_nonzero((values < low) | (values > high)))


def changed(raw: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """True where a reading was replaced, removed or filled in."""
    return (raw != clean) & ~(np.isnan(raw) & np.isnan(clean))


def compare(raw: np.ndarray, clean: np.ndarray) -> Figures:
    """What a treatment did: how much it changed, the statistics after it, and the two-sample KS test."""
    change = changed(raw, clean)
    before, after = raw[np.isfinite(raw)], clean[np.isfinite(clean)]
    return {
        "changed": int(change.sum()),
        "changed_share": change.mean(),
        "filled": int((change & np.isnan(raw)).sum()),
        "after": describe(clean),
        "ks": _kolmogorov_smirnov(np.sort(before), np.sort(after)) if len(after) else None,
    }


def _kolmogorov_smirnov(before: np.ndarray, after: np.ndarray) -> Figures:
    """Of sorted samples. Most treatments change so little that p is 1 to the last digit, and needs no working out."""
    both = np.r_[before, after]
    below, below_after = (each.searchsorted(both, "right") / len(each) for each in (before, after))
    statistic = np.abs(below - below_after).max()
    if statistic**2 < 0.17**2 * (1 / len(before) + 1 / len(after)):
        return {"statistic": statistic, "p": 1.0}
    # The exact p-value is quick for samples of one size, and slow for large ones of two.
    method = "auto" if len(before) == len(after) or len(before) < 1000 else "asymp"
    with warnings.catch_warnings(action="ignore"):  # scipy says so when an exact p rounds to above 1
        return {"statistic": statistic, "p": stats.ks_2samp(before, after, method=method).pvalue}


def meaning(before: Figures, after: Figures | None) -> str:
    """What the shape of the raw values means for the choice of method."""
    skew, kurtosis = before["skew"], before["excess_kurtosis"]
    if before["normality_p"] >= 0.01 or (abs(skew) < 0.25 and abs(kurtosis) < 0.5):
        return "The values are close to normal, so a z-score is sound, and MAD and Tukey's fences will agree with it."
    calm_after = after is not None and abs(after["skew"]) < _SKEWED and after["excess_kurtosis"] < _HEAVY_TAILS
    if kurtosis >= _HEAVY_TAILS and calm_after:
        return (
            "The values are not normal: outliers give them a long tail, which treatment removes. "
            "Outliers inflate the standard deviation and so hide from a z-score; prefer auto, MAD or Tukey's fences."
        )
    if abs(skew) >= _SKEWED:
        remedy = "auto, or a classic rule on logs" if skew > 0 and before["min"] > 0 else "auto, or an asymmetric cap"
        return (
            f"The values are skewed to the {'right' if skew > 0 else 'left'}, so a symmetric rule flags "
            f"ordinary readings in the long tail and misses faults on the other side. Prefer {remedy}."
        )
    if kurtosis >= _HEAVY_TAILS:
        return "The values have heavy tails, so a z-score of 3 is no rare event. Prefer auto, or Tukey's outer fences."
    return (
        "The values are not normal, as is usual with a cycle, a trend or several levels. A whole-series rule will "
        "miss readings that are wrong only for their time; prefer auto or seasonal-naive."
    )
