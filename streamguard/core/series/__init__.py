"""Where the stages keep what they know: a slot for each series, banks of records, and layouts that stages share."""

from streamguard.core.series.bank import Bank
from streamguard.core.series.table import SeriesTable

__all__ = ["Bank", "SeriesTable"]
