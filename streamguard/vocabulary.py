"""The words in rows and events, the codes for them in compiled code and snapshots, and the special values."""

KINDS = (
    None,
    "additive",
    "innovational",
    "level_shift",
    "variance_change",
    "pattern",
    "stuck",
    "gap",
    "out_of_range",
    "joint",
)
NO_KIND, ADDITIVE, INNOVATIONAL, LEVEL_SHIFT, VARIANCE_CHANGE, PATTERN, STUCK, GAP, OUT_OF_RANGE, JOINT = range(10)

ALERTS = (None, "warning", "critical")
NO_ALERT, WARNING, CRITICAL = range(3)

STATUSES = ("ok", "warmup", "missing", "late", "duplicate")
OK, WARMUP, MISSING, LATE, DUPLICATE = range(5)

NO_TIME = -(2**63)
HIGHEST_SCORE = 1e12  # stands for any higher one, so that none is infinite
WHOLE_INPUT = "*"  # stands for the series in the event that says that all input has stopped
