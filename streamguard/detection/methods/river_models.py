"""Makes a river model from what a user gave as `method`."""

import ast
import importlib
from typing import Any

from river import anomaly, base, compose, preprocessing, time_series

from streamguard.core.errors import SettingsError
from streamguard.core.settings.methods import RIVER

DETECTOR, SUPERVISED, FORECASTER = range(3)


def model_of(method: Any) -> Any:
    """An untrained model that gives the same answers on every run."""
    model = method
    if isinstance(method, str):
        try:
            model = _built(ast.parse(method.removeprefix(RIVER).strip(), mode="eval").body)
        except Exception as error:  # a model's own checks may raise anything
            raise SettingsError(f"Cannot make the model {method!r}: {str(error).rstrip('.')}.") from None
    role_of(model)
    return _seeded(_scaled(model))


def role_of(model: Any) -> int:
    if isinstance(model, compose.Pipeline):
        return role_of(list(model.steps.values())[-1])
    if isinstance(model, base.AnomalyFilter):
        return role_of(model.anomaly_detector)
    roles = {
        base.AnomalyDetector: DETECTOR,
        base.SupervisedAnomalyDetector: SUPERVISED,
        time_series.base.Forecaster: FORECASTER,
    }
    for kind, role in roles.items():
        if isinstance(model, kind):
            return role
    raise SettingsError(f"The method {type(model).__name__} is neither an anomaly detector nor a forecaster.")


def _scaled(model: Any) -> Any:
    """HalfSpaceTrees takes every reading to lie between 0 and 1, so it needs limits or a step before it."""
    if isinstance(model, base.AnomalyFilter):
        return model.clone({"anomaly_detector": _scaled(model.anomaly_detector)})
    return preprocessing.MinMaxScaler() | model if type(model) is anomaly.HalfSpaceTrees and not model.limits else model


def _seeded(model: Any) -> Any:
    if isinstance(model, compose.Pipeline):
        return compose.Pipeline(*((name, _seeded(step)) for name, step in model.steps.items()))
    parts = {name: getattr(model, name) for name in model._get_params() if hasattr(model, name)}
    changes = {name: _seeded(part) for name, part in parts.items() if isinstance(part, base.Estimator)}
    return model.clone(changes | ({"seed": 0} if parts.get("seed", 0) is None else {}))


def _built(node: ast.expr) -> Any:
    """Only river's own classes, literals and `|` are understood: a setting never runs other code."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        return _built(node.left) | _built(node.right)
    if isinstance(node, ast.Name | ast.Attribute):
        return _class(ast.unparse(node))()
    if isinstance(node, ast.Call):
        keywords = {str(keyword.arg): _built(keyword.value) for keyword in node.keywords}
        return _class(ast.unparse(node.func))(*map(_built, node.args), **keywords)
    return ast.literal_eval(node)


def _class(path: str) -> type:
    module, _, name = path.rpartition(".")
    homes = [importlib.import_module(f"river.{module}")] if module else [anomaly, time_series, preprocessing]
    for home in homes:
        found = getattr(home, name, None)
        if isinstance(found, type) and issubclass(found, base.Base):
            return found
    raise ValueError(f"river has no model called {path}")
