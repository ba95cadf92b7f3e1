"""The alert rule: three small fitted networks, of one hidden layer each. Their numbers are in `rule.json`."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from streamguard.core.compiled import Record, lanes, step
from streamguard.detection.alerting.features import FEATURES

PATH = Path(__file__).with_name("rule.json")
# What each network speaks for: a habit that is broken; a shock; something that the series has not done before.
HEADS = ("habit", "shock", "novelty")
HABIT, SHOCK, NOVELTY = range(len(HEADS))
_BLOCK = 32  # units that are worked out together, which is what fits a processor's registers
_BLOCKS = 2

_UNITS = np.dtype(
    [
        ("weights", "f4", FEATURES * _BLOCK),  # feature after feature
        ("biases", "f4", _BLOCK),
        ("floors", "f4", _BLOCK),  # a unit is a rectifier: it is cut off at 0 from below or from above
        ("ceilings", "f4", _BLOCK),
        ("votes", "f4", _BLOCK),
    ]
)
NETWORK = np.dtype([("blocks", _UNITS, _BLOCKS), ("block_count", "i8"), ("offset", "f8")])


@step
def ask(network: Record, features: np.ndarray) -> float:
    """Its belief, in log odds. Above 0 it is for an alert."""
    belief = network["offset"]
    for block in range(network["block_count"]):
        units = network["blocks"][block]
        weights, sums = units["weights"], lanes.load(units["biases"], _BLOCK)
        for i in range(FEATURES):
            sums += lanes.load(weights, _BLOCK, i * _BLOCK) * features[i]
        sums = lanes.greatest(sums, lanes.load(units["floors"], _BLOCK))
        sums = lanes.least(sums, lanes.load(units["ceilings"], _BLOCK))
        belief += lanes.total(sums * lanes.load(units["votes"], _BLOCK))
    return belief


@functools.cache
def shipped() -> np.ndarray:
    return assemble(json.loads(PATH.read_bytes())["networks"])


def assemble(networks: dict[str, Any]) -> np.ndarray:
    """A `NETWORK` for each head, from networks as the file has them. One that is left out never speaks."""
    records = np.zeros(len(HEADS), NETWORK)
    for head, record in zip(HEADS, records, strict=True):
        network = networks.get(head, {"offset": -np.inf, "units": []})
        record["offset"], record["block_count"] = network["offset"], -(-len(network["units"]) // _BLOCK)
        for number, unit in enumerate(network["units"]):
            units, at = record["blocks"][number // _BLOCK], number % _BLOCK
            units["weights"][at::_BLOCK], units["biases"][at], units["votes"][at] = (
                unit["weights"],
                unit["bias"],
                unit["vote"],
            )
            units["floors"][at], units["ceilings"][at] = (0, np.inf) if unit["convex"] else (-np.inf, 0)
    return records
