"""Which group a series belongs to. That follows from its name and the settings alone."""

from collections import defaultdict
from collections.abc import Iterable

from streamguard.core.settings import Settings, matches
from streamguard.core.tags import join_name, split_name


def group_of(settings: Settings, name: str) -> str | None:
    """The label of a series' group: its first matching pattern, its tags, or both. None if it has no group."""
    label = next((pattern for pattern in settings.group if _takes_in(pattern, name)), None)
    if settings.group_by and (label or not settings.group):
        tags = split_name(name)[1]
        if tags.keys() >= set(settings.group_by):
            label = join_name(label or "", {tag: tags[tag] for tag in settings.group_by})
    if label is None:
        return None
    own = settings.for_series(name)
    return None if own.counter or own.circular else label  # a reset or a wrap would look like a disagreement


def _takes_in(pattern: str, name: str) -> bool:
    """Bars part alternatives, as sensors that belong together need not have like names."""
    return any(matches(name, part) for part in {pattern, *map(str.strip, pattern.split("|"))})


def members(settings: Settings, names: Iterable[str]) -> dict[str, list[str]]:
    """The names in each group, by its label."""
    found = defaultdict(list)
    for name in names:
        if (label := group_of(settings, name)) is not None:
            found[label].append(name)
    return dict(found)
