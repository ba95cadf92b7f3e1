"""Which group a series belongs to. That follows from its name and the settings alone."""

import re
from collections import defaultdict
from collections.abc import Iterable

from streamguard.settings import Settings, matches

_TAG = re.compile(r'[{,]([^{},="]+)="((?:[^"\\]|\\.)*)"')


def group_of(settings: Settings, name: str) -> str | None:
    """The label of a series' group: its first matching pattern, its tags, or both. None if it has no group."""
    pattern = next((pattern for pattern in settings.group if matches(name, pattern)), None)
    if not settings.group_by:
        return pattern
    tags = dict(_TAG.findall(name))
    if (settings.group and pattern is None) or not tags.keys() >= set(settings.group_by):
        return pattern
    return (pattern or "") + "{" + ",".join(f'{tag}="{tags[tag]}"' for tag in sorted(settings.group_by)) + "}"


def members(settings: Settings, names: Iterable[str]) -> dict[str, list[str]]:
    """The names in each group, by its label."""
    found = defaultdict(list)
    for name in names:
        if (label := group_of(settings, name)) is not None:
            found[label].append(name)
    return dict(found)
