"""The alert rule: three small fitted networks, side by side in one hidden layer. Its numbers are in `rule.json`."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from streamguard.compiled import Record, lanes, step
from streamguard.detection.alerting.features import FEATURES

PATH = Path(__file__).with_name("rule.json")
# What each network speaks for: a habit that is broken; a shock; something that the series has not done before.
HEADS = ("habit", "shock", "novelty")
HABIT, SHOCK, NOVELTY = range(len(HEADS))
HIDDEN = 96

RULE = np.dtype(
    [
        ("weights", "f4", (FEATURES, HIDDEN)),
        ("biases", "f4", HIDDEN),
        ("floors", "f4", HIDDEN),  # a unit is a rectifier: it is cut off at 0 from below or from above
        ("ceilings", "f4", HIDDEN),
        ("votes", "f4", (len(HEADS), HIDDEN)),
        ("offsets", "f8", len(HEADS)),
    ],
    align=True,
)


@step
def ask(rule: Record, features: np.ndarray, beliefs: np.ndarray) -> None:
    """Store each network's belief, in log odds. Above 0 it is for an alert."""
    hidden = lanes.load(rule["biases"], HIDDEN)
    for i in range(FEATURES):
        hidden += lanes.load(rule["weights"][i], HIDDEN) * features[i]
    hidden = lanes.least(
        lanes.greatest(hidden, lanes.load(rule["floors"], HIDDEN)), lanes.load(rule["ceilings"], HIDDEN)
    )
    for head in range(len(HEADS)):
        beliefs[head] = lanes.total(hidden * lanes.load(rule["votes"][head], HIDDEN)) + rule["offsets"][head]


@functools.cache
def shipped() -> np.ndarray:
    return assemble(json.loads(PATH.read_bytes())["networks"])


def assemble(networks: dict[str, Any]) -> np.ndarray:
    """One `RULE` record, from networks as the file has them. One that is left out never speaks."""
    rules, at = np.zeros(1, RULE), 0
    rule = rules[0]
    rule["offsets"] = -np.inf
    for name, network in networks.items():
        rule["offsets"][HEADS.index(name)] = network["offset"]
        for unit in network["units"]:
            rule["weights"][:, at], rule["biases"][at] = unit["weights"], unit["bias"]
            rule["floors"][at], rule["ceilings"][at] = (0, np.inf) if unit["convex"] else (-np.inf, 0)
            rule["votes"][HEADS.index(name), at] = unit["vote"]
            at += 1
    return rules
