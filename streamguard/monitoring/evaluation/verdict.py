"""The ranking, and the few sentences with which a report opens."""

import numpy as np

from streamguard.core.reasons import counted
from streamguard.monitoring.evaluation import Figures
from streamguard.monitoring.evaluation.page import moment
from streamguard.monitoring.evaluation.variants import REMOVAL

_MANY_OUTLIERS = 0.01
_MANY_MISSING = 0.05


def concerns(series: Figures, zone: str) -> list[str]:
    """Why a series needs attention, gravest first. Empty if it needs none."""
    missing, invalid = (series[count] / max(series["points"], 1) for count in ("missing", "invalid"))
    in_use, since = series.get("in_use") or {}, series["silent_since"]
    found = [
        (_is_dead(series), "the sensor has failed" if invalid else "no readings"),
        (since, f"no readings since {since and moment(since, zone)}"),
        (series["alerts"]["critical"], counted(series["alerts"]["critical"], "critical incident")),
        (series["alerts"]["warning"], counted(series["alerts"]["warning"], "warning")),
        (invalid >= _MANY_OUTLIERS, f"{invalid:.0%} invalid readings"),
        (series["outlier_share"] - invalid >= _MANY_OUTLIERS, f"{series['outlier_share']:.1%} outliers"),
        (_MANY_MISSING <= missing < 1, f"{missing:.0%} missing"),
        (in_use.get("effect") == "harms", f"{in_use.get('name')} does harm"),
    ]
    return [words for applies, words in found if applies]


def urgency(series: Figures) -> tuple[float, ...]:
    """A sort key that follows the order of `concerns`. A series that could be evaluated wins a tie."""
    return (
        _is_dead(series),
        bool(series["silent_since"]),
        series["alerts"]["critical"],
        series["alerts"]["warning"],
        bool(series["concerns"]),
        series["outlier_share"] + series["missing"] / max(series["points"], 1),
        "effect" in series,
    )


def _is_dead(series: Figures) -> bool:
    return series["missing"] + series["invalid"] >= series["points"]


def _treated(ranking: list[Figures]) -> list[Figures]:
    """For each series that could be evaluated, the figures of the treatment that the user chose, if there is one."""
    return [series["in_use"] or series | {"name": series["treatment"]} for series in ranking if "effect" in series]


def totals(ranking: list[Figures]) -> dict[str, float]:
    """The headline figures, which a running monitor also exports as metrics."""
    points = sum(series["points"] for series in ranking)
    tested = _treated(ranking)
    return {
        "series": len(ranking),
        "points": points,
        "outlier_share": sum(series["outliers"] for series in ranking) / max(points, 1),
        "changed_share": sum(series["changed"] for series in tested) / max(points, 1),
        "critical_incidents": sum(series["alerts"]["critical"] for series in ranking),
        "warnings": sum(series["alerts"]["warning"] for series in ranking),
        "series_needing_attention": sum(bool(series["concerns"]) for series in ranking),
        "series_treatment_helps": sum(series["effect"] == "helps" for series in tested),
        "series_treatment_harms": sum(series["effect"] == "harms" for series in tested),
        "median_error_change": float(np.median([series["error_change"] for series in tested])) if tested else np.nan,
    }


def verdict(ranking: list[Figures], figures: dict[str, float], labels: Figures | None) -> Figures:
    headline, details = _of_one(ranking[0]) if len(ranking) == 1 else _of_many(ranking, figures)
    if labels and (live := next(iter(labels.values())))["incidents"]:
        details.append(
            f"Of {counted(live['incidents'], 'labelled incident')}, the monitor alerted on {live['found']:,}, "
            f"with {counted(live['false_alerts'], 'false alert')}."
        )
    return {"headline": headline, "details": details}


def _of_one(series: Figures) -> tuple[str, list[str]]:
    state = (
        f"The series needs attention: {', '.join(series['concerns'])}."
        if series["concerns"]
        else "Nothing in the series needs attention."
    )
    if "note" in series:
        return series["note"], [state] if series["concerns"] else []
    advice = series["recommendation"]
    finding = "Treatment harms" if series["effect"] == "harms" else "No clear gain from treatment"
    headline = f"Treatment helps: use {advice['choice']}." if advice["treat"] else f"{finding}: {advice['choice']}."
    if advice["choice"] == REMOVAL:
        headline = "Remove the error codes and the readings that are out of range."
    cautions = [f"{series['treatment'].capitalize()} removes real signal.", *series["warnings"]]
    return headline, [advice["reason"], *([" ".join(cautions)] if series["warnings"] else []), state]


def _of_many(ranking: list[Figures], figures: dict[str, float]) -> tuple[str, list[str]]:
    needy = [series for series in ranking if series["concerns"]]
    headline = f"None of the {len(ranking):,} series needs attention."
    details = []
    if needy:
        headline = f"{len(needy):,} of {len(ranking):,} series {'needs' if len(needy) == 1 else 'need'} attention."
        details.append(f"Start with {needy[0]['name']}: {', '.join(needy[0]['concerns'])}.")
    tested = _treated(ranking)
    if not needy and not tested:
        return f"All {len(ranking):,} series are too short or constant to evaluate.", []
    helps, harms = figures["series_treatment_helps"], figures["series_treatment_harms"]
    if tested:
        names = {series["name"] for series in tested}
        treatment = f"Treatment ({names.pop()})" if len(names) == 1 else "Treatment"
        effects = {"helps": helps, "harms": harms, "makes no clear difference to": len(tested) - helps - harms}
        parts = [f"{effect} {count:,}" for effect, count in effects.items() if count]
        parts[0] += " series"
        listed = f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]
        treat = any(series["recommendation"]["treat"] for series in ranking if "effect" in series)
        advice = "Treat only where the ranking recommends it." if treat else "Leave the data alone."
        details.append(f"{treatment} {listed}. {'' if helps == len(tested) else advice}".strip())
    if untested := len(ranking) - len(tested):
        details.append(f"{untested:,} {'is' if untested == 1 else 'are'} too short, constant or empty to evaluate.")
    return headline, details
