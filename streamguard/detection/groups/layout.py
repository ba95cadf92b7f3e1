"""What a group keeps. It is spread over its members' records, so that snapshots need know nothing of groups."""

from typing import NamedTuple

import numpy as np

from streamguard.core.events import EVENT, GROUP_TRACK
from streamguard.core.vocabulary import CRITICAL
from streamguard.detection.alerting.alarm import ALARM
from streamguard.detection.options import OPTIONS

LARGEST_GROUP = 64
FIRST_READINGS = 9  # whose median and MAD start a member's estimates

# A member's settings. Not learned, so not in snapshots.
PLAN = np.dtype(
    [
        ("group", "i4"),  # the group's line in the roster, from 1; 0 for a series that has no group
        ("key", "u4"),  # of the group's label
        ("options", OPTIONS),
    ],
    align=True,
)

# What belongs to the whole group. The member in the first seat holds it.
GROUP = np.dtype(
    [
        ("size", "i8"),
        ("frames", "i8"),  # the group's clock
        ("lone", "i8"),  # frames in a row that held one member only
        ("last_seat", "i8"),  # of the latest arrival
        ("awaited", "i8"),  # the seat that the oldest frame waits for, or 0
        ("deadline", "f8"),
        ("learned", "i8"),  # frames, since the newest member started
        ("weight", "f8"),  # of those frames
        ("refresh_in", "i8"),  # frames until the precision is worked out again
        ("habit", "f8"),  # a fading count of brief disagreements
        ("warning", ALARM),  # on the group's clock
        ("critical", ALARM),
        ("incident_seat", "i8"),  # whose own alert raised it, or 0 for a joint one
    ],
    align=True,
)

CLOCK = np.dtype(
    [
        ("time", "i8"),  # of the latest arrival
        ("framed", "i8"),  # of the latest reading put in a frame
        ("pace", "f8"),  # the mean step
        ("stride", "f8"),  # the step when no reading is lost
        ("age", "f8"),  # seconds from the member's first reading to the latest arrival
        ("started", "?"),
        ("idle", "?"),  # it was waited for in vain, and has not been heard from since
    ],
    align=True,
)

# What a member's residuals show beyond the covariance.
SPREAD = np.dtype(
    [
        ("excess", "f8"),  # the share by which their variance is larger
        ("bend", "f8"),  # and larger again, for each unit of a seat's `remoteness`
        ("evidence", "f8"),  # far readings behind `bend`
        ("resolution", "f8"),  # the smallest step between two readings
        ("last", "f8"),
    ],
    align=True,
)

# A member's line of the group's mean, covariance and precision.
MODEL = np.dtype(
    [
        ("seen", "i8"),
        ("varies", "?"),
        ("presence", "f8"),  # the share of frames with a trusted reading
        ("mean", "f8"),
        ("variance", "f8"),  # as it was when the precision was worked out
        ("spread", SPREAD),
        ("doubt", "f8"),  # the share of its readings that were at odds with the rest
        ("run", "i8"),  # such readings in a row
        ("offset", "f8"),  # their mean residual
        ("excused_until", "i8"),
        ("adopted", "?"),
        ("own_error", "f8"),  # mean square, of its forecasts alone
        ("covariance", "f8", LARGEST_GROUP),
        ("precision", "f8", LARGEST_GROUP),
        ("first", "f8", FIRST_READINGS),
    ],
    align=True,
)

# A short mean of a member's standardised residuals, and what is usual for it.
MEAN = np.dtype(
    [
        ("level", "f8"),
        ("variance", "f8"),
        ("reach", "f8"),  # the square of the limit for `level`
        ("tilt", "f8"),  # the share by which that limit is wider above or, if negative, below
        ("block", "f8"),  # mean squares that are not yet in `variance`
        ("last_block", "f8"),
        ("rise_time", "i8"),  # when `level` last left its usual range
        ("rise_position", "i8"),
    ],
    align=True,
)

DRIFT = np.dtype(
    [
        ("steps", "i8"),
        ("learned", "f8"),
        ("last", "f8"),
        ("last_value", "f8"),
        ("noise", "f8"),  # the variance of the residuals, from their differences
        ("recent_noise", "f8"),
        ("moves", "f8"),  # the share of readings unlike the one before
        ("skew", "f8"),  # of the residuals
        ("wander", "f8"),  # how many residuals it takes to make an independent one
        ("steady", "?"),  # the means would soon show a shift in the member's own level
        ("means", MEAN, 2),
    ],
    align=True,
)

EPISODE = np.dtype(
    [
        ("event", EVENT),
        ("open", "?"),
        ("flagged", "i8"),
        ("burst", "i8"),  # `flagged`, together with that of the events close before it
        ("told", "u1"),  # the severity that its incident has been raised with, by this event or another
        ("proof", "i8"),  # flagged readings after which it is no longer brief
        ("last_frame", "i8"),
        ("shift", "f8"),  # the usual standardised residual in this event
        ("opening", "f8"),  # the mean size of its first residuals
        ("recent", "f8"),  # and of its latest
        ("peak", "f8"),  # of `recent`
        ("record", "f8"),  # of the member's earlier peaks
        ("recovery", "f8"),  # the evidence that it is over
        ("quiet_until", "i8"),
    ],
    align=True,
)

# For each track of the member's own events: the severity written so far, and the one folded into the group's alert.
FOLD = np.dtype([("key", "i8", GROUP_TRACK), ("shown", "u1", GROUP_TRACK), ("hidden", "u1", GROUP_TRACK)], align=True)

MEMBER = np.dtype(
    [
        ("seat", "i4"),  # from 1, in order of arrival; 0 until its first reading
        ("key", "u4"),
        ("clock", CLOCK),
        ("group", GROUP),
        ("drift", DRIFT),
        ("episode", EPISODE),
        ("fold", FOLD),
        ("model", MODEL),
    ],
    align=True,
)
LIMITS = {"seat": LARGEST_GROUP, "group.size": LARGEST_GROUP, "model.seen": 2**62}

# A member's place in the frame being judged.
SEAT = np.dtype(
    [
        ("slot", "i8"),
        ("row", "i8"),  # in the output, or -1
        ("usable", "?"),  # it has a reading that measures something
        ("spike", "?"),  # which its own detector takes for an error
        ("trusted", "?"),  # the others are judged by it
        ("related", "?"),  # the others explain most of its variance
        ("value", "f8"),
        ("own_score", "f8"),
        ("deviation", "f8"),  # from the mean
        ("gradient", "f8"),  # precision times deviations: half the gradient of the squared Mahalanobis distance
        ("residual", "f8"),  # from what the trusted others imply
        ("remoteness", "f8"),  # how unusual the implied value is
        ("spread", "f8"),  # the residual's standard deviation
        ("z", "f8"),
        ("leverage", "f8"),  # what the error of the coefficients adds to the variance of `z`
        ("limit", "f8"),  # for `z`
        ("drift_score", "f8"),
    ],
    align=True,
)


class Work(NamedTuple):
    """The arrays that judging a frame reads and writes."""

    members: np.ndarray
    plans: np.ndarray
    cursors: np.ndarray
    queued: np.ndarray
    seats: np.ndarray
    matrix: np.ndarray
    rows: np.ndarray
    events: np.ndarray
    tally: np.ndarray  # indexed by the names below


ROWS_OUT, EVENTS_OUT, UNALIGNED = range(3)


def from_1(old: np.ndarray, new: np.ndarray) -> None:
    """Version 1 of `MEMBER` had one alarm, and no usual value in an event: that is what the others imply."""
    new["episode"]["event"]["usual"] = new["episode"]["event"]["expected"]
    until = new["group"]["warning"]["until"] = old["group"]["incident_until"]
    new["group"]["critical"]["until"] = until * (old["group"]["incident_severity"] == CRITICAL)
