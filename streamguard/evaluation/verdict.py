"""The ranking, and the few sentences with which a report opens."""

import numpy as np

from streamguard.evaluation import Figures
from streamguard.reasons import counted

_MANY_OUTLIERS = 0.01
_MANY_MISSING = 0.05


def concerns(series: Figures) -> list[str]:
    """Why a series needs attention, gravest first. Empty if it needs none."""
    missing = series["missing"] / max(series["points"], 1)
    found = [
        (missing == 1, "no readings"),
        (series["alerts"]["critical"], counted(series["alerts"]["critical"], "critical incident")),
        (series["alerts"]["warning"], counted(series["alerts"]["warning"], "warning")),
        (series["outlier_share"] >= _MANY_OUTLIERS, f"{series['outlier_share']:.1%} outliers"),
        (_MANY_MISSING <= missing < 1, f"{missing:.0%} missing"),
        (series.get("applied") and series["effect"] == "harms", f"{series.get('treatment')} does harm"),
    ]
    return [words for applies, words in found if applies]


def urgency(series: Figures) -> tuple[float, ...]:
    """Sorts the series as `concerns` orders its reasons. A series that could be evaluated wins a tie."""
    return (
        series["missing"] == series["points"],
        series["alerts"]["critical"],
        series["alerts"]["warning"],
        bool(series["concerns"]),
        series["outlier_share"] + series["missing"] / max(series["points"], 1),
        "effect" in series,
    )


def totals(ranking: list[Figures]) -> dict[str, float]:
    """The headline figures, which a running monitor also exports as metrics."""
    points = sum(series["points"] for series in ranking)
    tested = [series for series in ranking if "effect" in series]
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
    cautions = [f"{series['treatment'].capitalize()} removes real signal.", *series["warnings"]]
    return headline, [advice["reason"], *([" ".join(cautions)] if series["warnings"] else []), state]


def _of_many(ranking: list[Figures], figures: dict[str, float]) -> tuple[str, list[str]]:
    needy = [series for series in ranking if series["concerns"]]
    headline = f"None of the {len(ranking):,} series needs attention."
    details = []
    if needy:
        headline = f"{len(needy):,} of {len(ranking):,} series {'needs' if len(needy) == 1 else 'need'} attention."
        details.append(f"Start with {needy[0]['name']}: {', '.join(needy[0]['concerns'])}.")
    tested = [series for series in ranking if "effect" in series]
    if not needy and not tested:
        return f"All {len(ranking):,} series are too short or constant to evaluate.", []
    helps, harms = figures["series_treatment_helps"], figures["series_treatment_harms"]
    if tested:
        treatments = ", ".join(sorted({series["treatment"] for series in tested}))
        effects = {"helps": helps, "harms": harms, "makes no clear difference to": len(tested) - helps - harms}
        parts = [f"{effect} {count:,}" for effect, count in effects.items() if count]
        parts[0] += " series"
        listed = f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]
        treat = any(series["recommendation"]["treat"] for series in tested)
        advice = "Treat only where the ranking recommends it." if treat else "Leave the data alone."
        details.append(f"Treatment ({treatments}) {listed}. {'' if helps == len(tested) else advice}".strip())
    if untested := len(ranking) - len(tested):
        details.append(f"{untested:,} {'is' if untested == 1 else 'are'} too short, constant or empty to evaluate.")
    return headline, details
