"""Judges detection and treatment with hindsight, and writes the report."""

from typing import Any

Figures = dict[str, Any]  # a part of report.json; NaN is written as null
