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
    "limit",
)
NO_KIND, ADDITIVE, INNOVATIONAL, LEVEL_SHIFT, VARIANCE_CHANGE, PATTERN = range(6)
STUCK, GAP, OUT_OF_RANGE, JOINT, LIMIT = range(6, 11)

ALERTS = (None, "warning", "critical")
NO_ALERT, WARNING, CRITICAL = range(3)

STATUSES = ("ok", "warmup", "missing", "late", "duplicate", "maintenance")
OK, WARMUP, MISSING, LATE, DUPLICATE, MAINTENANCE = range(6)

# What the logbook says of a reading.
NO_MARK, MARK_MAINTENANCE, MARK_NORMAL, MARK_FAULTY = range(4)

# Why an event has closed.
ENDINGS = (None, "back", "expired", "normal", "maintenance", "retired", "replaced", "forgotten")
NOT_ENDED, BACK, EXPIRED = range(3)

# The comparison that raised an event's alert, where that was not its band.
NO_CAUSE, BY_RANGE, BY_COURSE, BY_ENVELOPE, BY_MEAN, BY_UNREST, BY_REACH, BY_DWELL = range(8)
BY_RULE, BY_CODE, BY_LOGBOOK = range(8, 11)

NO_TIME = -(2**63)
HIGHEST_SCORE = 1e12  # stands for any higher one, so that none is infinite
WHOLE_INPUT = "*"  # stands for the series in the event that says that all input has stopped
