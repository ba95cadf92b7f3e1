"""The figures of one series: a row of the ranking for each, and the detail for those at the top."""

from collections import Counter

import numpy as np

from streamguard.evaluation import Figures, advice, plots, summary, variants, verdict
from streamguard.evaluation.downstream import Downstream, Fit
from streamguard.evaluation.history import History
from streamguard.evaluation.opinions import agreement, second_opinions
from streamguard.evaluation.scores import live_tallies, onsets, tally
from streamguard.evaluation.variants import Variant
from streamguard.events import iso

_MODEL_FIGURES_IN_A_ROW = ("typical_error", "rmse", "r2")


def overview(history: History) -> Figures:
    severities = Counter(event.severity for event in history.events)
    times = history.rows["time"]
    row: Figures = {
        "name": history.name,
        "points": len(history.rows),
        "missing": int(np.isnan(history.rows["value"]).sum()),
        "late_or_duplicate": history.set_aside,
        "start": iso(int(times[0])) if history.cadence else None,
        "end": iso(int(times[-1])) if history.cadence else None,
        "outliers": int(history.outlier.sum()),
        "outlier_share": history.outlier.sum() / max(len(history.rows), 1),
        "events": dict(Counter(event.kind for event in history.events).most_common()),
        "alerts": {severity: severities[severity] for severity in ("critical", "warning")},
        "before": summary.describe(history.values),
    }
    if note := history.unfit():
        row["note"] = note
    else:
        model, variant = Downstream(history), variants.in_use(history)
        outcome = _outcome(history, variant, model.fit(variant), model.raw)
        row |= {"season": history.season or None, "treatment": variant.name, "applied": bool(history.settings.treat)}
        row |= {key: outcome[key] for key in outcome if key not in ("name", "family", "options", "model")}
        row["model"] = {
            when: {name: figures[name] for name in _MODEL_FIGURES_IN_A_ROW}
            for when, figures in (("before", model.raw.figures), ("after", outcome["model"]))
        }
        row["recommendation"] = advice.recommend([outcome])
    return row | {"concerns": verdict.concerns(row)}


def detail(history: History, row: Figures, plot_points: int) -> tuple[Figures, Figures]:
    """What a row gains when it is treated in full, and the data of its plots."""
    model, variant = Downstream(history), variants.in_use(history)
    fit = model.fit(variant)
    outcomes = [_outcome(history, variant, fit, model.raw)]
    outcomes += [_outcome(history, other, model.fit(other), model.raw) for other in variants.alternatives(history)]
    largest = plots.largest_events(history)
    opinions = second_opinions(history)
    figures: Figures = {
        "cadence_seconds": history.cadence or None,
        "distribution": summary.meaning(row["before"], row["after"]),
        "largest_events": [event.as_dict() for event in largest],
        "model": {"before": model.raw.figures, "after": fit.figures},
        "importance": {"before": model.importance(variants.untouched(history)), "after": model.importance(variant)},
        "sensitivity": outcomes,
        "recommendation": advice.recommend(outcomes),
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


def _outcome(history: History, variant: Variant, fit: Fit, raw: Fit) -> Figures:
    return (
        {"name": variant.name, "family": variant.family, "options": variant.options}
        | advice.judge(history, variant, fit, raw)
        | summary.compare(history.values, variant.values)
        | {"model": fit.figures}
    )
