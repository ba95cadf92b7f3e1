"""A series' first readings. They are only collected, so that their spread is known before any of them is learned."""

import numpy as np

from streamguard.core.compiled import Record, step

WARM_UP = 20  # readings

_READING = np.dtype([("time", "i8"), ("position", "i8"), ("steady", "f8"), ("local", "f8"), ("value", "f8")])
FIRST_READINGS = np.dtype([("count", "i8"), ("last_value", "f8"), ("readings", _READING, WARM_UP)], align=True)


@step
def is_over(first: Record) -> bool:
    return first["count"] >= WARM_UP


@step
def collect(first: Record, point: Record) -> None:
    copy(point, first["readings"][first["count"]])
    first["count"], first["last_value"] = first["count"] + 1, point["value"]


@step
def copy(source: Record, target: Record) -> None:
    target["time"], target["position"], target["value"] = source["time"], source["position"], source["value"]
    target["steady"], target["local"] = source["steady"], source["local"]
