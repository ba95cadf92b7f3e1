"""The tags in a series' name, which are written as Prometheus writes labels: `env_temp{host="a",room="2"}`."""

import re

_TAG = re.compile(r'([^=]+)="((?:[^"\\]|\\.)*)"(?:,|\Z)', re.DOTALL)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
_ESCAPED = re.compile(r'\\([\\"n])')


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
