"""The words in rows and events, and the codes that stand for them in compiled code and in snapshots."""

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
