"""The figures of one series: a row of the ranking for each, and the detail for those at the top."""

from collections import Counter

import numpy as np

from streamguard.core.events import iso
from streamguard.monitoring.evaluation import Figures, advice, plots, summary, variants, verdict
from streamguard.monitoring.evaluation.downstream import Downstream, Fit
from streamguard.monitoring.evaluation.history import History
from streamguard.monitoring.evaluation.offline_detectors import agreement, second_opinions
from streamguard.monitoring.evaluation.scores import live_tallies, onsets, tally
from streamguard.monitoring.evaluation.variants import Variant
from streamguard.monitoring.pages.timeline import escalation

_MODEL_FIGURES_IN_A_ROW = ("typical_error", "rmse", "r2")
_OF_THE_TREATMENT = ("name", "effect", "changed", "error_change")


def overview(history: History) -> Figures:
    severities = Counter(event.severity for event in history.events)
    times = history.rows["time"]
    row: Figures = {
        "name": history.name,
        "points": len(history.rows),
        "missing": int(np.isnan(history.rows["value"]).sum()),
        "invalid": history.invalid,
        "silent_since": history.silent_since and iso(history.silent_since),
        "late_or_duplicate": history.set_aside,
        "start": iso(int(times[0])) if history.cadence else None,
        "end": iso(int(times[-1])) if history.cadence else None,
        "outliers": int(history.outlier.sum()),
        "outlier_share": history.outlier.sum() / max(len(history.rows), 1),
        "events": dict(Counter(event.kind for event in history.events).most_common()),
        "gravest_event": max(history.events, key=escalation).as_dict() if history.events else None,
        "alerts": {severity: severities[severity] for severity in ("critical", "warning")},
        "before": summary.describe(history.values),
    }
    if note := history.unfit():
        row["note"] = note
    else:
        model, variant = Downstream(history), variants.in_use(history)
        outcome = _outcome(history, variant, model.fit(variant), model.raw)
        row |= {"season": history.season or None, "recommendation": advice.recommend([outcome], history)}
        row["in_use"] = {key: outcome[key] for key in _OF_THE_TREATMENT} if history.settings.treat else None
        if row["recommendation"]["choice"] == variants.REMOVAL:
            variant = variants.without_invalid(history)
            outcome = _outcome(history, variant, model.fit(variant), model.raw)
        row |= _featured(history, outcome)
        row["model"] = {
            when: {name: figures[name] for name in _MODEL_FIGURES_IN_A_ROW}
            for when, figures in (("before", model.raw.figures), ("after", outcome["model"]))
        }
    return row | {"concerns": verdict.concerns(row, history.settings.timezone)}


def detail(history: History, row: Figures, plot_points: int) -> tuple[Figures, Figures]:
    """What a row gains when it is treated in full, and the data of its plots."""
    model = Downstream(history)
    tried = {variant.name: variant for variant in (variants.in_use(history), *variants.alternatives(history))}
    outcomes = [_outcome(history, variant, model.fit(variant), model.raw) for variant in tried.values()]
    recommendation = advice.recommend(outcomes, history)
    featured = next((outcome for outcome in outcomes if outcome["name"] == recommendation["choice"]), outcomes[0])
    variant = tried[featured["name"]]
    fit = model.fit(variant)
    largest = plots.largest_events(history)
    opinions = second_opinions(history)
    figures: Figures = _featured(history, featured) | {
        "cadence_seconds": history.cadence or None,
        "distribution": summary.meaning(row["before"], featured["after"]),
        "largest_events": [event.as_dict() for event in largest],
        "model": {"before": model.raw.figures, "after": fit.figures},
        "importance": {"before": model.importance(variants.untouched(history)), "after": model.importance(variant)},
        "sensitivity": outcomes,
        "recommendation": recommendation,
        "second_opinions": {
            name: {"skipped": scores} if isinstance(scores, str) else agreement(scores > 1, history.outlier)
            for name, scores in opinions.items()
        },
    }
    if history.label is not None:
        tallies = live_tallies(history) | {
            f"hindsight: {name}": tally(history, history.label, scores, onsets(scores > 1))
            for name, scores in opinions.items()
            if not isinstance(scores, str)
        }
        figures["labels"] = {name: counts.figures() for name, counts in tallies.items()}
    return figures, plots.of_series(history, variant, largest, (model.raw, fit), plot_points)


def _featured(history: History, outcome: Figures) -> Figures:
    """All the figures of a series are for one treatment: the one recommended, or else the one that was tried first."""
    figures = {key: outcome[key] for key in outcome if key not in ("name", "family", "options", "model")}
    return {"treatment": outcome["name"], "applied": outcome["name"] == history.settings.treat} | figures


def _outcome(history: History, variant: Variant, fit: Fit, raw: Fit) -> Figures:
    return (
        {"name": variant.name, "family": variant.family, "options": variant.options}
        | advice.judge(history, variant, fit, raw)
        | summary.compare(history.values, variant.values)
        | {"model": fit.figures}
    )
