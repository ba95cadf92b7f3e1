"""An incident lasts from its alert until the series is back, though the forecast has long adopted its new level."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.vocabulary import BACK, EXPIRED, NOT_ENDED
from streamguard.detection.durations import DAY
from streamguard.detection.views import LONG_STRAY

_BACK = 0.33  # of the distance at the alert
_BACK_FOR = 3  # readings
_NEW_LEVEL_SECONDS = 2 * DAY  # in which the course and the range take a new level in
_NEW_NOISE_SECONDS = 15 * DAY  # and the envelope sees new noise twice on each kind of day
_SHIFTED = 1.5  # deviations, by which a running mean must move to be more than noise

INCIDENT = np.dtype(
    [
        ("open", "?"),
        ("expired", "?"),  # it ran out, and the series has not come back since
        ("since", "f8"),
        ("known_until", "f8"),  # after one has run out, more of it is no news until then, ...
        ("noisy_until", "f8"),  # ... nor is more of its noise
        ("base", "f8"),  # the distance from the usual course when the series was last calm
        ("size", "f8"),  # how much further it was at the alert
        ("back", "i8"),  # readings in a row
    ],
    align=True,
)


@step
def begin(incident: Record, stray: float, steady: float) -> None:
    incident["open"], incident["since"], incident["size"], incident["back"] = True, steady, stray - incident["base"], 0


@step
def is_away(incident: Record, stray: float) -> bool:
    size = incident["size"]
    return size != 0 and min((stray - incident["base"]) / size, stray / size * 2) > _BACK


@step
def follow(incident: Record, away: bool, alarmed: bool, overdue: bool) -> int:
    """Take in a reading of an open incident. Returns why that has ended, if it has."""
    incident["back"] = 0 if away else incident["back"] + 1
    ended = BACK if incident["back"] >= _BACK_FOR and not alarmed else EXPIRED if overdue else NOT_ENDED
    incident["open"], incident["expired"] = ended == NOT_ENDED, ended == EXPIRED
    return ended


@step
def is_return(incident: Record, miss: float) -> bool:
    """Whether a step undoes an incident that ran out."""
    return incident["expired"] and not incident["open"] and abs(miss + incident["size"]) < _BACK * abs(incident["size"])


@step
def run_out(incident: Record, steady: float, is_restless: bool) -> None:
    incident["known_until"] = steady + _NEW_LEVEL_SECONDS
    if is_restless:
        incident["noisy_until"] = steady + _NEW_NOISE_SECONDS


@step
def is_more_of_the_last(incident: Record, sample: Record, comparison: Record, is_larger: bool) -> bool:
    """Whether a reading inside its band only shows that an incident which ran out is not yet what is usual."""
    is_noise = abs(comparison["views"][LONG_STRAY]) < _SHIFTED * sample["deviation"]
    now = sample["steady"]
    return (is_noise and now < incident["noisy_until"]) or (not is_larger and now < incident["known_until"])
