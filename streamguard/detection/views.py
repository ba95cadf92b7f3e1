"""The 24 views in which a reading is compared with what is usual. Each is small while nothing happens.

One incident shows best as a single miss, another as a slow sag against other days, a third as unrest.
"""

# Against the forecast and the last few readings:
MISS, LONG_MISS, CHANGE, JOLT = range(4)
# The reading and three running means, against the long-run mean:
LEVEL, SHORT_LEVEL, LONG_LEVEL, SLOW_LEVEL = range(4, 8)
# The short mean against the long one; two running means of the size of a change, against the long-run one:
SWELL, SHORT_UNREST, LONG_UNREST = range(8, 11)
# The distance from the usual course, and two running means of it:
STRAY, SHORT_STRAY, LONG_STRAY = range(11, 14)
# The distance outside the range so far; outside the envelope, for each of its signals; a mean of the first of those:
BEYOND, OUTSIDE, MEAN_OUTSIDE, UNREST_OUTSIDE, REACH_OUTSIDE, LASTING = range(14, 20)
# Those above are in the series' units. These are in deviations, in widths of the envelope, and in days:
SCALED_MISS, SCALED_LONG_MISS, SCALED_OUTSIDE, DWELL = range(20, 24)
VIEWS = 24
