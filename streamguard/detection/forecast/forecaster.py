"""The forecast's two steps for each reading: to foretell it, and to learn from it."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.vocabulary import ADDITIVE, LEVEL_SHIFT, PATTERN
from streamguard.detection.forecast import baseline, cycles, learning, volatility
from streamguard.detection.forecast import model as models
from streamguard.detection.options import FIND_SEASONS

_STILL_LEARNING = 400  # readings
_UNTIMED_CADENCE = 300.0  # what is usual goes by time, so readings that have none are taken to be this far apart


@step
def describe(model: Record, point: Record, timed: bool, score: float, sample: Record) -> None:
    """Hand on a point that was just forecast. A jump that is familiar is no miss."""
    outlook = model["outlook"]
    miss = point["value"] - outlook["baseline"]
    if abs(miss) > outlook["below"] and not model["held_count"]:
        familiar = models.familiar_jump(model, miss)
        miss -= 0.0 if np.isnan(familiar) else familiar - model["baseline"]["jump"]
    sample["value"], sample["miss"], sample["deviation"] = point["value"], miss, outlook["deviation"]
    sample["score"] = score
    if timed:
        sample["steady"], sample["local"], sample["cadence"] = point["steady"], point["local"], model["cadence"]
    else:
        sample["steady"] = sample["local"] = point["position"] * _UNTIMED_CADENCE
        sample["cadence"] = _UNTIMED_CADENCE


@rare
def interrupt(model: Record, frozen_at: float, finding: Record) -> None:
    """A gap or a freeze ends the wait for a shape. Readings that were only the start of the freeze are dropped."""
    count = model["held_count"]
    if model["held"][0]["value"] == frozen_at:
        model["held_count"], model["carry"], finding["held"] = 0, 0.0, 0
        return
    learning.settle(model)
    _report_shape(model, count, finding)


@rare
def begin(model: Record, history: Record, first: Record, timed: bool, options: Record) -> None:
    """Start from the readings of the warm-up."""
    learning.begin(model, first, timed, options)
    for tick in range(first["count"] - 1 if options["season_points"] == FIND_SEASONS else 0):
        cycles.remember(history, first["readings"][tick]["value"], float(tick))


@step
def learn(model: Record, point: Record, flagged: bool, finding: Record) -> None:
    count = model["held_count"] + 1
    model["spread_changed"], model["switch"]["returned"] = 0, False
    if learning.take(model, point, flagged) or model["held_count"]:
        _report_shape(model, count, finding)
    finding["returned"], finding["unsettled"] = model["switch"]["returned"], volatility.unsettled(model["volatility"])
    if model["spread_changed"]:
        _report_noise(model, finding)


@step
def clear(finding: Record) -> None:
    finding["held"], finding["noise_before"], finding["stands_out"] = 0, 0.0, 0.0
    finding["settled"] = finding["returned"] = finding["unsettled"] = False


@step
def seek_cycle(model: Record, history: Record, point: Record, options: Record) -> None:
    """Remember a reading, and now and then look for a cycle that the calendar does not explain."""
    if options["season_points"] == FIND_SEASONS:
        cycles.remember(history, point["value"], model["baseline"]["motion"]["tick"])
        if cycles.due(history):
            _search(model, history)


@rare
def _search(model: Record, history: Record) -> None:
    period = cycles.search(history)
    if period:
        baseline.follow_cycle(model["baseline"], period, model["cadence"])


@rare
def _report_shape(model: Record, count: int, finding: Record) -> None:
    shape, held = model["shape"], model["held"]
    first, last = held[0], held[min(shape["length"], count) - 1 if shape["length"] else count - 1]
    finding["held"], finding["settled"], finding["kind"] = count, not model["held_count"], shape["kind"]
    finding["size"], finding["rate"] = shape["size"] if shape["length"] else 0.0, shape["rate"]
    finding["first_time"], finding["first_position"] = first["time"], first["position"]
    finding["last_time"], finding["last_position"] = last["time"], last["position"]
    if shape["kind"] == LEVEL_SHIFT and abs(first["value"] - model["held_from"]) < 0.3 * abs(shape["size"]):
        finding["kind"] = PATTERN  # the series did not step: a step that was due failed to come
    sure = shape["significant"] and shape["kind"] > ADDITIVE and model["count"] > _STILL_LEARNING
    finding["stands_out"] = abs(shape["size"]) / (3 * model["held_deviation"]) if finding["settled"] and sure else 0.0


@rare
def _report_noise(model: Record, finding: Record) -> None:
    evidence = model["spread_evidence"]
    finding["noise_before"] = evidence["scales"] / evidence["points"]
    finding["noise_after"] = evidence["errors"] / evidence["points"]
    finding["lagging"] = volatility.is_bias(evidence)
    finding["noise_time"], finding["noise_position"] = evidence["time"], evidence["position"]
