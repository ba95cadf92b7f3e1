"""The tags in a series' name, which are written as Prometheus writes labels: `env_temp{host="a",room="2"}`."""

import hashlib
import re

_TAG = re.compile(r'([^=]+)="((?:[^"\\]|\\.)*)"(?:,|\Z)', re.DOTALL)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
_ESCAPED = re.compile(r'\\([\\"n])')

# Labels that streamguard, Prometheus or the alert rules give a meaning of their own.
_RESERVED = {"series", "series_id", "measurement", "kind", "severity"}
_RESERVED |= {"job", "instance", "alertname", "alertstate", "le", "quantile"}
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ILLEGAL = re.compile(r"[^a-z0-9_]")


def join_name(measurement: str, tags: dict[str, str]) -> str:
    return f"{measurement}{{{tag_text(dict(sorted(tags.items())))}}}" if tags else measurement


def tag_text(tags: dict[str, str]) -> str:
    """What goes between the braces."""
    return ",".join(f'{tag}="{value.translate(_ESCAPES)}"' for tag, value in tags.items())


def split_name(name: str) -> tuple[str, dict[str, str]]:
    """What is measured, and the tags. A name of any other form is all measurement."""
    measurement, brace, rest = name.partition("{")
    if not (brace and rest.endswith("}")):
        return name, {}
    tags, position = {}, 0
    while position < len(rest) - 1:
        if not (tag := _TAG.match(rest, position, len(rest) - 1)):
            return name, {}
        tags[tag[1]] = _ESCAPED.sub(lambda escaped: escaped[1].replace("n", "\n"), tag[2])
        position = tag.end()
    return measurement, tags


def series_id(name: str) -> str:
    """Grafana has no way to quote every name, so dashboards and links select a series by this digest of it."""
    return hashlib.blake2b(name.encode(), digest_size=8).hexdigest()


def labels_of(name: str) -> dict[str, str]:
    """A series' labels in Prometheus. `series` holds the whole name, so no two series have the same."""
    measurement, tags = split_name(name)
    labels = {"series": name, "series_id": series_id(name), "measurement": measurement}
    for tag, value in tags.items():
        label = _label_name(tag)
        while label in labels:
            label += "_"
        labels[label] = value
    return labels


def _label_name(tag: str) -> str:
    label = _ILLEGAL.sub("_", _HUMP.sub("_", tag).lower())
    return label if label[0].isalpha() and label not in _RESERVED else f"tag_{label}"
