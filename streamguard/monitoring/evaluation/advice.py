"""Whether a variant helps, whether it removes real signal, and which to choose."""

import numpy as np

from streamguard.monitoring.evaluation import Figures
from streamguard.monitoring.evaluation.downstream import FOLDS, Fit
from streamguard.monitoring.evaluation.history import History
from streamguard.monitoring.evaluation.season import DAY
from streamguard.monitoring.evaluation.summary import changed
from streamguard.monitoring.evaluation.variants import REMOVAL, REMOVAL_OPTIONS, Variant

LEAVE_ALONE = "leave the data alone"
_MATTERS = 0.02  # the smallest relative change of the error that is worth a change to the data
_ENOUGH = 4  # changed readings, below which a pattern among them may be chance
_CARRIED_OVER = "What it removes is still there in the next reading"


def judge(history: History, variant: Variant, fit: Fit, raw: Fit) -> Figures:
    """The verdict rests on absolute errors, as a few unpredictable outliers make up most of the squared ones."""
    error, rmse = (_change(raw.figures[name], fit.figures[name], history) for name in ("typical_error", "rmse"))
    before, after = (np.array([fold["typical_error"] for fold in each.figures["folds"]]) for each in (raw, fit))
    trifle = abs(np.mean(after - before)) / 10
    better, worse = int((after < before - trifle).sum()), int((after > before + trifle).sum())
    warnings = _lost_signal(history, variant, fit)
    gains = error <= -_MATTERS and worse <= 1 <= better and changed(history.values, variant.values).any()
    # To cut off a few real shocks can flatter a linear fit, but that is no cleaning.
    is_real = any(warning.startswith(_CARRIED_OVER) for warning in warnings)
    if gains and not is_real and rmse <= (-_MATTERS if warnings else -error):
        effect = "helps"
    elif (error >= _MATTERS and better <= 1 <= worse) or (warnings and error + rmse >= 2 * _MATTERS):
        effect = "harms"
    else:
        effect = "none"
    return {"effect": effect, "error_change": error, "rmse_change": rmse, "folds_better": better, "warnings": warnings}


def recommend(variants: list[Figures], history: History) -> Figures:
    """The first variant is the treatment in use. Another takes its place only if it is clearly better.

    One that the user chose stays if it helps. Readings that the user has ruled out are never left in.
    """
    current = variants[0]
    helpful = [each for each in variants if each["effect"] == "helps" and each["options"] and not each["warnings"]]
    if current["effect"] == "helps" and (history.settings.treat or not helpful):
        helpful = [current]
    if helpful:
        best = min(variant["error_change"] for variant in helpful)
        choice = next(variant for variant in helpful if variant["error_change"] <= best + _MATTERS)
        return {"treat": True, "choice": choice["name"], "options": choice["options"], "reason": _why(choice)}
    if history.invalid:
        reason = (
            f"Error codes and readings out of range are {history.invalid:,} of its {len(history.rows):,} "
            "readings. They are no measurements, so remove them, and leave the rest alone."
        )
        return {"treat": True, "choice": REMOVAL, "options": REMOVAL_OPTIONS, "reason": reason}
    return {"treat": False, "choice": LEAVE_ALONE, "options": None, "reason": _why_not(current, len(variants) > 1)}


def _why(choice: Figures) -> str:
    reason = (
        f"With {choice['name']}, a downstream model's typical error on the raw readings falls by "
        f"{-choice['error_change']:.0%}."
    )
    if choice["folds_better"] > FOLDS / 2:
        reason += f" It gains in {choice['folds_better']} of the {FOLDS} periods on which it was tested."
    if choice["rmse_change"] >= _MATTERS:
        reason += (
            f" Its RMSE rises by {choice['rmse_change']:.0%}, as it no longer leans towards the outliers: "
            "if they are real and totals matter, keep them."
        )
    return reason


def _why_not(current: Figures, others: bool) -> str:
    name = current["name"]
    if current["effect"] == "harms":
        measure, change = max(
            ("typical error", current["error_change"]), ("RMSE", current["rmse_change"]), key=lambda m: m[1]
        )
        reason = f"With {name}, a downstream model's {measure} on the raw readings rises by {change:.0%}."
    elif not current["changed"]:
        reason = f"With {name}, no reading changes."
    elif current["warnings"]:
        reason = f"With {name}, real signal is lost for no clear gain downstream."
    else:
        reason = f"With {name}, a downstream model does not do consistently better."
    return reason + (" No other treatment helps clearly and safely." if others else "")


def _change(before: float, after: float, history: History) -> float:
    rounding = 1e-9 * np.nanstd(history.values)  # all that is left of the error on an exactly predictable series
    return float((after - before) / max(before, rounding)) if abs(after - before) > rounding else 0.0


def _lost_signal(history: History, variant: Variant, fit: Fit) -> list[str]:
    raw = history.values
    removed = changed(raw, variant.inputs) & history.measured
    if removed.sum() < _ENOUGH:
        return []
    warnings = []
    if (carried := _carried_over(raw, removed, fit)) >= 0.3:
        warnings.append(
            f"{_CARRIED_OVER} ({min(carried, 1):.0%} of it, typically), "
            "as after a real shock and unlike a faulty reading."
        )
    if (ordinary := np.mean(history.rows["score"][removed] <= 1)) > 0.5:
        warnings.append(f"{ordinary:.0%} of the readings that it changes were within their expected band.")
    elif (recurring := _recurring(history, removed)) > 0.5 + removed.mean():
        warnings.append(f"{recurring:.0%} of the readings that it changes recur at the same place in a cycle.")
    return warnings


def _recurring(history: History, removed: np.ndarray) -> float:
    """A nightly job is too brief to show as the season, so the day and the week are tried too."""
    cycles = [history.season, *(round(days * DAY / history.cadence) for days in (1, 7) if history.cadence)]
    steps = history.steps[removed]
    return max((np.isin(steps - cycle, steps).mean() for cycle in cycles if cycle >= _ENOUGH), default=0.0)


def _carried_over(raw: np.ndarray, removed: np.ndarray, fit: Fit) -> float:
    """The median share of a removal that turns up in the model's error on the first reading left as it was."""
    last = np.flatnonzero(removed[:-1] & ~removed[1:])
    predicted = np.where(np.isnan(fit.predicted), fit.given, fit.predicted)  # no fold tests the first rows
    taken, missed = raw[last] - fit.given[last + 1], raw[last + 1] - predicted[last + 1]
    usable = np.isfinite(taken) & np.isfinite(missed) & (taken != 0)
    shares = missed[usable] / taken[usable]
    is_beyond_chance = len(shares) >= _ENOUGH or (abs(missed[usable]) > 3 * fit.figures["typical_error"]).all()
    return float(np.median(shares)) if len(shares) and is_beyond_chance and np.mean(shares > 0) >= 0.75 else 0.0
