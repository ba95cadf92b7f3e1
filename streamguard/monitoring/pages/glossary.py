"""The kinds of event in a few plain words each, for a reader who has not seen the manual."""

KINDS = {
    "additive": "A spike or a dip, after which the series carries on as before.",
    "innovational": "A shock that fades away.",
    "level_shift": "A step to a new level, which lasts.",
    "variance_change": "The series has become much more restless, or much calmer.",
    "pattern": "Any other lasting departure from the usual, such as a drift or a missed cycle.",
    "stuck": "One value is repeated for longer than this series normally does.",
    "gap": "Readings stayed away.",
    "out_of_range": "An error code, or a value outside the valid range that was set.",
    "limit": "A true reading beyond an alert limit that was set.",
    "joint": "At odds with the other series of its group.",
}

# Completes "The alert ...".
ENDINGS = {
    "back": "ended as the series is back",
    "expired": "ran out of time, and the series is not back",
    "normal": "was marked as fine",
    "maintenance": "ended as maintenance began",
    "retired": "ended as the series was retired",
    "replaced": "ended as the sensor was replaced",
    "forgotten": "ended as the series was forgotten",
}
