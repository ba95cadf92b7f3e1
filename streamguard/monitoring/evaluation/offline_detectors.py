"""Textbook detectors that see the whole series: a report's second opinions. A score above 1 is a flag."""

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.tsa.seasonal import STL

from streamguard.monitoring.evaluation import Figures
from streamguard.monitoring.evaluation.history import History
from streamguard.monitoring.evaluation.summary import INNER, OUTER, fences, quartiles

_CUT_OFF = 3
_SHORTEST_WINDOW = 24  # in a window of n readings no z-score can exceed about the root of n
_SHORT_PERIOD = 30
_EXACT_STL_WORK = 1_500_000  # readings times period; a few seconds


def second_opinions(history: History) -> dict[str, np.ndarray | str]:
    """The scores of each rule, or why it does not apply."""
    values, season = history.values, history.season
    no_season = "needs a season, seen at least three times"
    window = max(season, _SHORTEST_WINDOW)
    opinions: dict[str, np.ndarray | str] = {
        "STL, 3 IQR fences": _stl(history.grid, season)[history.steps] if season else no_season,
        "seasonal naive, 99% interval": _seasonal_naive(history.grid, season)[history.steps] if season else no_season,
        f"centred z-score, window {window}": _centred_z(values, window),
    }
    rules = {"z-score": _z, "MAD": _mad, "Tukey fences": _tukey}
    opinions |= {name: rule(values) for name, rule in rules.items()}
    least = np.nanmin(values)
    logs = None if least < 0 else np.log(values if least > 0 else values + 1)
    for name, rule in rules.items():
        opinions[f"{name} on logs"] = "needs values of 0 or more" if logs is None else rule(logs)
    return opinions


def agreement(flags: np.ndarray, live: np.ndarray) -> Figures:
    both, either = int((flags & live).sum()), int((flags | live).sum())
    return {
        "flagged": int(flags.sum()),
        "both": both,
        "only_hindsight": int(flags.sum()) - both,
        "only_live": int(live.sum()) - both,
        "agreement": both / either if either else np.nan,
    }


def _stl(grid: np.ndarray, period: int) -> np.ndarray:
    filled = pd.Series(grid).interpolate(limit_direction="both").to_numpy()
    model = STL(filled, period=period, robust=True)
    if period > _SHORT_PERIOD and len(grid) * period > _EXACT_STL_WORK:
        jumps = {f"{part}_jump": model.config[part] // 10 + 1 for part in ("trend", "low_pass")}
        model = STL(filled, period=period, robust=True, **jumps)
    residuals = np.where(np.isnan(grid), np.nan, model.fit().resid)
    # On an exactly periodic series the residuals are rounding errors, which fences would rank like any others.
    return _tukey(np.where(np.abs(residuals) < 1e-9 * filled.std(), 0, residuals), OUTER)


def _seasonal_naive(grid: np.ndarray, period: int) -> np.ndarray:
    errors = pd.Series(grid).diff(period)
    return _score(errors.to_numpy(), stats.norm.ppf(0.995) * np.sqrt((errors**2).mean()))


def _centred_z(values: np.ndarray, window: int) -> np.ndarray:
    rolling = pd.Series(values).dropna().rolling(window, center=True)
    mean, spread = (figure.reindex(range(len(values))).to_numpy() for figure in (rolling.mean(), rolling.std()))
    return _score(np.where(spread == 0, 0, values - mean), _CUT_OFF * spread)


def _z(values: np.ndarray) -> np.ndarray:
    return _score(values - np.nanmean(values), _CUT_OFF * np.nanstd(values, ddof=1))


def _mad(values: np.ndarray) -> np.ndarray:
    spread = stats.median_abs_deviation(values[np.isfinite(values)], scale="normal")
    return _score(values - np.nanmedian(values), _CUT_OFF * spread)


def _tukey(values: np.ndarray, reach: float = INNER) -> np.ndarray:
    low, high = fences(*quartiles(values), reach)
    return _score(values - (low + high) / 2, (high - low) / 2)


def _score(departure: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """With no spread at all, any departure is infinitely far out."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(departure == 0, 0, np.abs(departure) / reach)
