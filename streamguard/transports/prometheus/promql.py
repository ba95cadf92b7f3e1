"""The few rewrites and tests of PromQL expressions that the source needs."""

import re

_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`""")
_SELECTOR = r"(?:(?P<metric>[A-Za-z_:][\w:]*)\s*)?(?:\{[^{}]*\})?"
_GROUPING = r"(?:(?:by|without)\s*\([^()]*\))?"
_SUM = re.compile(rf"sum\s*{_GROUPING}\s*\(\s*{_SELECTOR}\s*\)\s*{_GROUPING}")
_NO_BRACES = str.maketrans("{}", "()")


def fresh(expression: str, window: int) -> str:
    """A plain selector that yields only samples from the last `window` milliseconds; anything else as it is.

    Left alone, a selector repeats a series' last sample for five minutes, unless it was marked as stale.
    """
    is_selector = re.fullmatch(_SELECTOR, _STRING.sub('""', expression))
    return f"last_over_time({expression}[{window}ms])" if is_selector else expression


def summed(expression: str) -> str | None:
    """The metric of which this is a plain sum, and whose type it therefore has."""
    found = _SUM.fullmatch(_STRING.sub('""', expression))
    return found["metric"] if found else None


def as_name(expression: str) -> str:
    """In a series' name, braces are for the tags."""
    return " ".join(expression.split()).translate(_NO_BRACES)
