"""A group's events: a member's run of readings that the others contradict, or do not explain."""

from streamguard.core.compiled import Record, step
from streamguard.core.events import GROUP_TRACK
from streamguard.core.vocabulary import BACK, CRITICAL, JOINT, NO_ALERT, NO_TIME, PATTERN, WARNING
from streamguard.detection.groups.ewma import furthest, half_band, reset_means
from streamguard.detection.groups.incidents import HOLD, admit, is_known
from streamguard.detection.groups.isolation import LIMIT, implied
from streamguard.detection.groups.layout import EVENTS_OUT, Work
from streamguard.detection.naming import journal
from streamguard.detection.options import may_alert

# An event alerts once it has lasted this many readings. It alerts at once only while briefer ones are rare.
_CLEAR_PROOF, _MARGINAL_PROOF, _SUSTAINED_PROOF = 3, 8, 32
_CLEAR = 1.3
_MANY_BRIEF = 1.5
BRIEF_MEMORY = 20_000  # frames
_RECOVERED = 5.0  # log-likelihood of "back to normal" over "still off"
_OPENING = 8  # readings that give an event its first size
_FADE = 0.9  # of a record, at each event
_HELD_SCORE = 1.01  # of a reading within the band, in an event that goes on


@step
def score_of(seat: Record, options: Record) -> float:
    """A member that the others say little about is judged reading by reading alone, not here."""
    return abs(seat["residual"]) / _half_band(seat, options) if seat["related"] else 0.0


@step
def _half_band(seat: Record, options: Record) -> float:
    return seat["limit"] * seat["spread"] / min(options["sensitivity"], 1.0)


@step
def begin(group: Record, seat: Record, work: Work, sustained: bool) -> None:
    member, row = work.members[seat["slot"]], work.rows[seat["row"]]
    episode, mean, options = member["episode"], furthest(member["drift"], seat), work.plans[seat["slot"]]["options"]
    event = episode["event"]
    episode["open"], episode["flagged"], episode["recovery"], episode["peak"] = True, 0, 0.0, 0.0
    episode["burst"] *= group["frames"] <= episode["last_frame"] + HOLD
    is_clear = not sustained and score_of(seat, options) >= _CLEAR
    episode["proof"] = _SUSTAINED_PROOF if sustained else _CLEAR_PROOF if is_clear else _MARGINAL_PROOF
    episode["shift"] = mean["level"] if sustained else seat["z"]
    episode["told"] = WARNING if is_known(group, episode) else NO_ALERT
    kind = JOINT if seat["related"] else PATTERN  # with no other to contradict it, its move may be real
    journal.start(event, GROUP_TRACK, kind, row["time"], row["position"])
    event["excess"] = 0.0
    if sustained:
        event["start_time"], event["start_position"] = mean["rise_time"], mean["rise_position"]
    _flag(group, seat, work, seat["drift_score"] * options["sensitivity"] if sustained else score_of(seat, options))
    if sustained:  # tell of the short mean, since this one reading may lie within its band
        half = half_band(mean, seat) * seat["spread"] / options["sensitivity"]
        event["magnitude"] = mean["level"] * seat["spread"]
        event["value"] = event["expected"] + event["magnitude"]
        event["lower"], event["upper"] = event["expected"] - half, event["expected"] + half
    if ((sustained or is_clear) and group["habit"] < _MANY_BRIEF) or _is_proven(episode):
        _alert(group, seat, work, WARNING)
    _write(seat["slot"], work)


@step
def prolong(group: Record, seat: Record, work: Work) -> None:
    """Flag the next reading of an open event, or close it."""
    episode = work.members[seat["slot"]]["episode"]
    shift, score = episode["shift"], score_of(seat, work.plans[seat["slot"]]["options"])
    # A CUSUM of the evidence that the member is back.
    episode["recovery"] = 0.0 if score > 1 else max(0.0, episode["recovery"] + shift * (shift / 2 - seat["z"]))
    if episode["recovery"] > _RECOVERED:
        close(group, seat["slot"], work)
        return
    if seat["z"] / shift > 0.5:
        episode["shift"] += (seat["z"] - shift) / 16
    _flag(group, seat, work, max(score, _HELD_SCORE))
    severity = CRITICAL if _has_worsened(episode, seat) else WARNING if _is_proven(episode) else NO_ALERT
    if _alert(group, seat, work, severity):
        _write(seat["slot"], work)


@step
def _is_proven(episode: Record) -> bool:
    """It has lasted, or has come back again and again, as a member does that turns noisy."""
    return episode["flagged"] >= episode["proof"] or episode["burst"] >= episode["proof"] + _MARGINAL_PROOF


@step
def _has_worsened(episode: Record, seat: Record) -> bool:
    """The disagreement has grown to twice its size at the opening, and beyond any that the member had before."""
    size, count = abs(seat["z"]), episode["flagged"] - 1
    if count <= _OPENING:
        episode["opening"] += (size - episode["opening"]) / count
        episode["recent"] = episode["opening"]
        return False
    episode["recent"] += (min(size, 3 * episode["opening"] + LIMIT) - episode["recent"]) / _OPENING
    episode["peak"] = max(episode["peak"], episode["recent"])
    return episode["recent"] > max(2 * episode["opening"], episode["record"], LIMIT)


@step
def close(group: Record, slot: int, work: Work) -> None:
    member = work.members[slot]
    episode = member["episode"]
    if not episode["open"]:
        return
    episode["open"] = False
    journal.end(episode["event"], BACK)
    if episode["burst"] == episode["flagged"] < episode["proof"]:
        group["habit"] += 1
    if episode["told"]:  # if it flares up again, that is the same incident
        episode["quiet_until"] = group["frames"] + HOLD
    episode["record"] = max(episode["record"] * _FADE, episode["peak"])
    reset_means(member["drift"])
    _write(slot, work)


@step
def _flag(group: Record, seat: Record, work: Work, score: float) -> None:
    row, episode = work.rows[seat["row"]], work.members[seat["slot"]]["episode"]
    event, half = episode["event"], _half_band(seat, work.plans[seat["slot"]]["options"])
    row["expected"] = row["clean"] = implied(work.members[seat["slot"]]["model"], seat)
    row["lower"], row["upper"] = row["expected"] - half, row["expected"] + half
    row["score"], row["kind"] = max(score, row["score"]), event["kind"]
    episode["flagged"], episode["last_frame"] = episode["flagged"] + 1, group["frames"]
    episode["burst"] += 1
    journal.extend(event, row["time"], row["position"])
    event["excess"] += row["value"] - row["expected"]
    if score > event["score"]:
        event["score"], event["magnitude"] = score, row["value"] - row["expected"]
        journal.quote(event, row, row["expected"])


@step
def _alert(group: Record, seat: Record, work: Work, severity: int) -> bool:
    member, row = work.members[seat["slot"]], work.rows[seat["row"]]
    episode = member["episode"]
    if severity <= episode["told"] or not may_alert(
        work.plans[seat["slot"]]["options"], row, _age(member["clock"], row)
    ):
        return False
    episode["told"] = severity
    return admit(group, 0, severity) and journal.escalate(episode["event"], row, severity)


@step
def _age(clock: Record, row: Record) -> float:
    """Seconds from the member's first reading to this one, which may have waited."""
    if row["time"] == NO_TIME:
        return row["position"] + 1.0  # as on the detector's clock, each such reading counts for a second
    return clock["age"] - (float(clock["time"]) - float(row["time"])) * 1e-9


@step
def _write(slot: int, work: Work) -> None:
    event = work.members[slot]["episode"]["event"]
    event["slot"] = slot
    work.events[work.tally[EVENTS_OUT]] = event
    work.tally[EVENTS_OUT] += 1
