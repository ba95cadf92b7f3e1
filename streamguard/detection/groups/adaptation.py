"""A disagreement that lasts becomes the new normal. Without this, a group that never learns outliers is locked out."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.vocabulary import PATTERN
from streamguard.detection.groups.covariance import MEMORY
from streamguard.detection.groups.episodes import close
from streamguard.detection.groups.ewma import reset_means, start_over
from streamguard.detection.groups.isolation import is_at_odds
from streamguard.detection.groups.layout import Work
from streamguard.detection.groups.spread import note_residual

_MOST_DOUBT = 0.2  # of a member's recent readings: twice the contamination that a group is built to bear
_RUN = 8  # readings that measure the new offset
_UNCONTESTED = 64  # readings after which a shift that no other member contradicts is the new level
_HEALING_WEIGHT = 400.0


@step
def track_offset(group: Record, member: Record, seat: Record, agreed: bool) -> bool:
    """Follow a usable member's residuals, and say whether it is time to adopt them."""
    model = member["model"]
    excused = group["frames"] < model["excused_until"]
    disputed = excused or is_at_odds(seat) or member["episode"]["open"]
    model["seen"] += 1
    model["doubt"] += (disputed - model["doubt"]) / min(model["seen"], MEMORY)
    if not disputed:
        model["run"] = 0
        if agreed:  # in a frame of junk, the few readings that seem sound are so by chance
            note_residual(model, seat)
        return False
    model["run"] += 1
    model["offset"] += (seat["residual"] - model["offset"]) / min(model["run"], 4 * _RUN)
    uncontested = model["run"] >= _UNCONTESTED and member["episode"]["event"]["kind"] == PATTERN
    return model["run"] >= _RUN and (excused or uncontested or model["doubt"] > _MOST_DOUBT)


@step
def adopt(group: Record, seats: np.ndarray, work: Work) -> None:
    """Move the mean of each disputed member.

    Several at once, or one that moves again, show a mode of working: the covariance widens to span both.
    """
    moved, again = 0, False
    for seat in seats:
        model = work.members[seat["slot"]]["model"]
        seat["deviation"] = model["offset"] if seat["usable"] and model["run"] >= _RUN // 2 else 0.0
        if seat["deviation"]:
            moved, again = moved + 1, again or model["adopted"]
    for seat in seats:
        member = work.members[seat["slot"]]
        if seat["deviation"]:
            model = member["model"]
            model["mean"] += seat["deviation"]
            model["doubt"], model["run"], model["excused_until"], model["adopted"] = 0.0, 0, 0, True
            close(group, seat["slot"], work)
            reset_means(member["drift"])
            if moved > 1 or again:
                start_over(member["drift"])
                for j in range(len(seats)):
                    model["covariance"][j] += seat["deviation"] * seats[j]["deviation"] / 4
    if moved > 1 or again:
        group["weight"], group["refresh_in"] = min(group["weight"], _HEALING_WEIGHT), 0
