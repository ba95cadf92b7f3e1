"""Judges one frame: the readings of a group's members at one time."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.vocabulary import ADDITIVE, INNOVATIONAL, LEVEL_SHIFT, OK, OUT_OF_RANGE, PATTERN, STUCK
from streamguard.detection.groups.adaptation import adopt, track_offset
from streamguard.detection.groups.covariance import is_warm, learn, refresh, start
from streamguard.detection.groups.episodes import BRIEF_MEMORY, begin, close, prolong, score_of
from streamguard.detection.groups.ewma import follow, furthest, reset_means
from streamguard.detection.groups.incidents import HOLD, is_known, is_live
from streamguard.detection.groups.isolation import compare, count_at_odds, implied
from streamguard.detection.groups.layout import FIRST_READINGS, Work
from streamguard.detection.groups.spread import note_value
from streamguard.detection.options import matters

_HUGE = 1e70  # a product of two covariances is still a number
_SUSPECT = 3.5  # standard deviations: a frame with such a residual is not learned, though it is not flagged either


@step
def judge(group: Record, seats: np.ndarray, work: Work) -> None:
    if _read(group, seats, work) == 0:
        return
    if group["refresh_in"] <= 0:
        refresh(group, work.members, seats, work.matrix)
    distance = compare(group, work.members, work.plans, seats, work.matrix)
    group["habit"] *= 1 - 1 / BRIEF_MEMORY
    if is_warm(group):
        _offer_regression(seats, work)
        _flag(group, seats, work)
    lasting = suspect = False
    agreed = count_at_odds(seats) == 0
    for seat in seats:
        member = work.members[seat["slot"]]
        if seat["usable"] and member["model"]["varies"]:
            lasting |= track_offset(group, member, seat, agreed)
            explained = seat["spike"] or member["episode"]["open"]
            suspect |= abs(seat["z"]) > _SUSPECT and seat["related"] and not explained
    if lasting:
        adopt(group, seats, work)
    elif not suspect:
        learn(group, work.members, seats, work.matrix, distance)


@step
def _read(group: Record, seats: np.ndarray, work: Work) -> int:
    """Fill the seats from their rows, and count the usable ones."""
    usable = 0
    for i in range(len(seats)):
        seat, member = seats[i], work.members[seats[i]["slot"]]
        model = member["model"]
        seat["usable"], seat["drift_score"] = False, 0.0
        if member["episode"]["open"] and group["frames"] > member["episode"]["last_frame"] + HOLD:
            close(group, seat["slot"], work)
        if seat["row"] < 0:
            continue
        row = work.rows[seat["row"]]
        if row["kind"] == LEVEL_SHIFT:  # its own detector has taken the new level for the truth
            model["excused_until"] = group["frames"] + HOLD
        seat["spike"] = row["kind"] == ADDITIVE and row["score"] > 1
        if _is_dead(row) or (seat["spike"] and not model["varies"]):
            continue
        note_value(model["spread"], row["value"])
        if model["seen"] < FIRST_READINGS:
            start(group, model, i, row["value"])
            continue
        seat["usable"], seat["value"] = True, row["value"]
        seat["own_score"] = row["score"] if row["score"] < 1 else 1.0  # also where it is not judged
        usable += 1
    return usable


@step
def _is_dead(row: Record) -> bool:
    return row["kind"] == STUCK or row["kind"] == OUT_OF_RANGE or not abs(row["value"]) < _HUGE


@step
def _offer_regression(seats: np.ndarray, work: Work) -> None:
    """Offer `regress` what the others imply, in `clean`, unless the member's own forecasts are better."""
    for seat in seats:
        if seat["row"] < 0:
            continue
        row, model = work.rows[seat["row"]], work.members[seat["slot"]]["model"]
        if seat["trusted"] and row["score"] <= 1:
            error = row["value"] - row["expected"]
            model["own_error"] += (error**2 - model["own_error"]) / 64 if abs(error) < _HUGE else 0.0
        elif model["varies"] and not row["treated"] and (seat["related"] or seat["spread"] ** 2 < model["own_error"]):
            row["clean"] = implied(model, seat)


@step
def _flag(group: Record, seats: np.ndarray, work: Work) -> None:
    began, drifter = False, 0
    for i in range(len(seats)):
        seat, member = seats[i], work.members[seats[i]["slot"]]
        if not (seat["usable"] and member["model"]["varies"]):
            continue
        row, options = work.rows[seat["row"]], work.plans[seat["slot"]]["options"]
        if _is_accounted_for(group, member, seat, row):
            close(group, seat["slot"], work)
            reset_means(member["drift"])
            if is_known(group, member["episode"]):  # what its own event leaves behind is still that incident
                member["episode"]["quiet_until"] = group["frames"] + HOLD
        elif member["episode"]["open"]:
            prolong(group, seat, work)
        elif (
            not seat["trusted"]
            and row["score"] <= 1
            and score_of(seat, options) > 1
            and matters(options, seat["residual"])
        ):
            begin(group, seat, work, False)
            began = True
        else:
            seat["drift_score"] = follow(member["drift"], seat, row, len(seats))
            drifter = i if seat["drift_score"] > seats[drifter]["drift_score"] else drifter
    if not began:
        _flag_drift(group, seats[drifter], seats, work)


@step
def _flag_drift(group: Record, seat: Record, seats: np.ndarray, work: Work) -> None:
    options, level = work.plans[seat["slot"]]["options"], furthest(work.members[seat["slot"]]["drift"], seat)["level"]
    if seat["drift_score"] * options["sensitivity"] > 1 and matters(options, level * seat["spread"]):
        begin(group, seat, work, True)
        for other in seats:  # one member's shift shows in the residuals of all that lean on it
            if other["related"]:
                reset_means(work.members[other["slot"]]["drift"])


@step
def _is_accounted_for(group: Record, member: Record, seat: Record, row: Record) -> bool:
    """Its own detector is not ready, knows the departure for a real one, or flags it in an incident that is known.

    What raised no alert alone is still evidence of a sustained shift, unless that would call a real departure `joint`.
    """
    real = row["kind"] == INNOVATIONAL or row["kind"] == PATTERN or group["frames"] < member["model"]["excused_until"]
    real = real and (seat["related"] or is_known(group, member["episode"]))
    return row["status"] != OK or real or (row["score"] > 1 and is_live(group) and not member["episode"]["open"])
