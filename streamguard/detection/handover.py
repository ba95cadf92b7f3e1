"""The records that the detector's parts hand each other for one reading. Each has one writer, and none is stored.

forecast -SAMPLE-> usual -COMPARISON-> alerting -VERDICT-> naming <-FINDING- forecast
"""

import numpy as np

from streamguard.detection.views import VIEWS

# A reading, and how its forecast did.
SAMPLE = np.dtype(
    [
        ("steady", "f8"),  # seconds on an axis that never runs back
        ("local", "f8"),  # seconds on the wall clock
        ("cadence", "f8"),
        ("value", "f8"),
        ("miss", "f8"),  # the value less its forecast
        ("deviation", "f8"),  # the standard deviation of such a miss
        ("score", "f8"),  # the miss over the band's width on that side
    ]
)

# The shape of the readings that the forecast holds in doubt, and any change in their noise.
FINDING = np.dtype(
    [
        ("held", "i8"),  # readings that are held, or just were
        ("settled", "?"),  # the shape is final, and they have been learned
        ("returned", "?"),  # the series has stepped back to the level that it left
        ("unsettled", "?"),  # the last outliers may yet prove to be the start of more noise
        ("kind", "u1"),
        ("size", "f8"),  # 0 if the shape has none
        ("rate", "f8"),
        ("stands_out", "f8"),  # above 1 if it is an event as a whole, even with no reading outside the band
        ("first_time", "i8"),
        ("first_position", "i8"),
        ("last_time", "i8"),
        ("last_position", "i8"),
        ("noise_before", "f8"),  # a mean miss, if a change of noise has just been adopted; else 0
        ("noise_after", "f8"),
        ("lagging", "?"),  # that change is of a forecast that fell behind, not of the sensor
        ("noise_time", "i8"),  # when it began
        ("noise_position", "i8"),
    ],
    align=True,
)

# The reading beside what is usual.
COMPARISON = np.dtype(
    [
        ("views", "f4", VIEWS),
        ("usual", "f8"),  # the usual course at this time
        ("low", "f8"),  # all that the series has truly done
        ("high", "f8"),
        ("range", "f8"),  # the width of that, and never 0
        ("beyond", "f8"),  # how far outside it the reading is, in such widths, and below 0 under it
        ("resolution", "f8"),  # the smallest step from one reading to the next
        ("readings", "f8"),  # these three say how much stands behind it all
        ("days", "f8"),
        ("visits", "f8"),  # to this time of such a day
        ("grown", "?"),  # it has seen a whole day
        ("far", "?"),  # the reading is about a whole range beyond the range, and no habit
        ("restless", "?"),  # for a while now, the series has been noisier than ever at this time
        ("dead", "?"),  # it is next to 0, where the series never comes
    ],
    align=True,
)

# What that deserves.
VERDICT = np.dtype(
    [
        ("severity", "u1"),  # of the alert that this reading raises, if any
        ("view", "u1"),  # the one that speaks most for it
        ("is_new", "?"),  # that alert is no escalation
        ("begins", "?"),  # and no earlier incident goes on
        ("away", "?"),  # an incident goes on, and this reading is part of it
        ("sustained", "?"),  # and so plainly that it is an outlier, though the forecast has followed it
        ("ended", "u1"),  # why the incident has just ended, if it has
        ("calm", "?"),  # the views are at their usual peaks or below
        ("strangeness", "f8"),  # of the last readings: about 0.2 in a healthy series, and 10 or more in an incident
    ],
    align=True,
)
