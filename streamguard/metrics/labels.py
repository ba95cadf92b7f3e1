"""A series' name as Prometheus labels."""

import hashlib
import re

from streamguard.tags import split_name, tag_text

# Labels that streamguard, Prometheus or the alert rules give a meaning of their own.
_RESERVED = {"series", "series_id", "measurement", "kind", "severity"}
_RESERVED |= {"job", "instance", "alertname", "alertstate", "le", "quantile"}
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ILLEGAL = re.compile(r"[^a-z0-9_]")


def label_text(name: str) -> str:
    """What goes between the braces. `series` holds the whole name, so no two series have the same labels."""
    measurement, tags = split_name(name)
    # Grafana has no way to quote every name, so dashboards and links select a series by this digest of it.
    series_id = hashlib.blake2b(name.encode(), digest_size=8).hexdigest()
    labels = {"series": name, "series_id": series_id, "measurement": measurement}
    for tag, value in tags.items():
        label = _label_name(tag)
        while label in labels:
            label += "_"
        labels[label] = value
    return tag_text(labels)


def _label_name(tag: str) -> str:
    label = _ILLEGAL.sub("_", _HUMP.sub("_", tag).lower())
    return label if label[0].isalpha() and label not in _RESERVED else f"tag_{label}"
