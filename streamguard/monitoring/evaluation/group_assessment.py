"""A report's section on each group: multivariate outliers, imputation, and the effect of outliers on a regression."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import polars as pl
from scipy import stats
from sklearn.covariance import MinCovDet
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import BayesianRidge
from statsmodels.regression.linear_model import OLS

from streamguard.core.records import TIME
from streamguard.core.settings import SeriesRule, Settings
from streamguard.core.settings.treating import ERRORS
from streamguard.core.vocabulary import JOINT
from streamguard.detection import groups
from streamguard.monitoring.evaluation import Figures
from streamguard.monitoring.evaluation.history import SHORTEST, Histories, History
from streamguard.monitoring.evaluation.offline_detectors import agreement
from streamguard.pipeline.engine import Engine

_FIT_ROWS = 3000  # for the two slow estimators
_CONFIDENCE = 0.999
_HIDDEN_SHARE = 0.03
_TEST_SHARE = 0.3


@dataclass
class Aligned:
    """A column for each member, and a row for each time."""

    names: list[str]
    times: np.ndarray | None
    values: np.ndarray
    outlier: np.ndarray
    joint: np.ndarray


def assess(histories: Histories, ranking: list[str]) -> list[Figures]:
    """Groups come in the order of their most urgent members, and the first have detail."""
    found = []
    for place, (label, names) in enumerate(groups.members(histories.settings, ranking).items()):
        figures: Figures = {"name": label, "members": sorted(names)}
        if place < histories.settings.report_detail and len(names) <= groups.LARGEST_GROUP:
            figures |= _detail([histories[name] for name in sorted(names)], histories.settings)
        found.append(figures)
    return found


def align(members: list[History]) -> Aligned:
    """On the times of the member with the median rate, each other gives its nearest reading within one step."""
    timed = all(member.cadence for member in members)

    def table(member: History) -> pd.DataFrame:
        columns = {"values": member.values, "outlier": member.outlier, "joint": member.rows["kind"] == JOINT}
        frame = pd.DataFrame(columns, member.rows["time" if timed else "position"].copy(), dtype=float)
        return frame[~frame.index.duplicated()].sort_index()

    reference = sorted(members, key=lambda member: len(member.rows))[len(members) // 2]
    times = table(reference).index
    tables = [
        table(member).reindex(
            times, method="nearest", tolerance=int(0.5e9 * max(member.cadence, reference.cadence) * timed)
        )
        for member in members
    ]
    values, outlier, joint = (np.column_stack([frame[name] for frame in tables]) for name in tables[0].columns)
    return Aligned(
        [member.name for member in members], times.to_numpy() if timed else None, values, outlier == 1, joint == 1
    )


def _detail(members: list[History], settings: Settings) -> Figures:
    usable = [member for member in members if not member.unfit()]
    if len(usable) < 2:
        return {"note": "Fewer than two members are long and varied enough to compare."}
    group = align(usable)
    complete = np.isfinite(group.values).all(axis=1)
    if complete.sum() < max(SHORTEST, 5 * len(usable)):
        return {"note": f"The members have readings together at only {complete.sum():,} times, too few to compare."}
    # Both estimators warn of duplicate members and of slow convergence, neither of which a user can act on.
    with warnings.catch_warnings(action="ignore"):
        return {
            "left_out": [member.name for member in members if member.name not in group.names],
            "complete_rows": int(complete.sum()),
            "minimum_covariance_determinant": _robust_distance(group, complete),
            "imputation": _imputation(group, settings),
            "regression": _regressions(group, complete),
        }


def _robust_distance(group: Aligned, complete: np.ndarray) -> Figures:
    values = group.values[complete]
    centred = values - np.median(values, axis=0)
    spread = np.quantile(np.abs(centred), 0.75, axis=0)
    scaled = centred / np.where(spread > 0, spread, np.maximum(centred.std(axis=0), 1e-300))
    sample = np.random.default_rng(0).permutation(scaled)[:_FIT_ROWS]
    try:
        estimate = MinCovDet(support_fraction=0.75, random_state=0).fit(sample)
    except ValueError:
        return {"skipped": "most rows are the same, so there is no covariance to estimate"}
    limit = stats.chi2.ppf(_CONFIDENCE, max(np.linalg.matrix_rank(estimate.covariance_), 1))
    flags = estimate.mahalanobis(scaled) > limit
    return {
        "confidence": _CONFIDENCE,
        "against_any_outlier": agreement(flags, group.outlier[complete].any(axis=1)),
        "against_joint": agreement(flags, group.joint[complete].any(axis=1)),
    }


def _imputation(group: Aligned, settings: Settings) -> list[Figures]:
    """Hides good readings among the latest, and scores each way of filling them on those that all ways filled."""
    truth = group.values[-_FIT_ROWS:]
    times = None if group.times is None else group.times[-_FIT_ROWS:]
    hidden = np.random.default_rng(0).random(truth.shape) < _HIDDEN_SHARE
    hidden &= np.isfinite(truth) & ~group.outlier[-_FIT_ROWS:]
    hidden[: len(truth) // 4] = False  # the monitor starts afresh, and has yet to learn
    shown = np.where(hidden, np.nan, truth)
    centre, scale = np.nan_to_num(np.nanmean(shown, axis=0)), np.fmax(np.nanstd(shown, axis=0), 1e-300)
    imputer = IterativeImputer(BayesianRidge(), max_iter=5, keep_empty_features=True, random_state=0)
    fills = {name: _monitored(shown, group.names, times, settings, name) for name in ("regress", "impute")}
    fills["iterative_imputer"] = centre + scale * imputer.fit_transform((shown - centre) / scale)
    scored = hidden & np.isfinite(list(fills.values())).all(axis=0)
    return [
        {"member": name, "hidden": int(scored[:, column].sum())}
        | {way: _rmse((filled - truth)[scored[:, column], column]) for way, filled in fills.items()}
        for column, name in enumerate(group.names)
    ]


def _monitored(
    values: np.ndarray, names: list[str], times: np.ndarray | None, settings: Settings, treat: str
) -> np.ndarray:
    rule = SeriesRule("*", {"treat": treat, "treat_kinds": ERRORS})
    engine = Engine(replace(settings, treat=treat, hindsight=False, rules=(*settings.rules, rule)))
    readings = pl.DataFrame(
        {
            "timestamp": pl.Series(
                [None] * values.size if times is None else times.repeat(len(names)), dtype=pl.Int64
            ).cast(TIME),
            "series": names * len(values),
            "value": pl.Series(values.ravel(), nan_to_null=True),
            "origin": np.arange(values.size),
        }
    )
    rows = pl.concat([engine.process(readings).rows, engine.finish().rows])
    return rows.sort("origin")["clean"].to_numpy().reshape(values.shape)


def _regressions(group: Aligned, complete: np.ndarray) -> list[Figures]:
    values, calm = group.values[complete], ~group.outlier[complete].any(axis=1)
    ways = {"before": np.ones(len(values), bool), "after": calm}
    return [
        {"member": name} | {when: _regression(values, group.names, column, kept) for when, kept in ways.items()}
        for column, name in enumerate(group.names)
    ]


def _regression(values: np.ndarray, names: list[str], column: int, kept: np.ndarray) -> Figures | None:
    """A fit to fewer outliers always looks better on its own rows, so each is also tested on the same last rows."""
    early = np.arange(len(values)) < (1 - _TEST_SHARE) * len(values)
    if (kept & early).sum() <= 2 * len(names):
        return None
    target, others = values[:, column], np.delete(values, column, axis=1)
    centre, scale = others.mean(axis=0), np.maximum(others.std(axis=0), 1e-300)
    table = np.column_stack([np.ones(len(values)), (others - centre) / scale])
    fit = OLS(target[kept], table[kept], hasconst=True).fit()
    errors = target[~early] - OLS(target[kept & early], table[kept & early], hasconst=True).fit().predict(table[~early])
    slopes = fit.params[1:] / scale
    return {
        "rows": int(kept.sum()),
        "r2": fit.rsquared,
        "adjusted_r2": fit.rsquared_adj,
        "rmse": _rmse(fit.resid),
        "test_mae": np.abs(errors).mean(),
        "test_rmse": _rmse(errors),
        "intercept": fit.params[0] - slopes @ centre,
        "coefficients": dict(zip(names[:column] + names[column + 1 :], slopes, strict=True)),
    }


def _rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan
