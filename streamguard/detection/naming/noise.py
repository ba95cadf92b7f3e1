"""Names a change of noise, once it has lasted: most sensors have their restless and their quiet hours."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.events import SPREAD_TRACK
from streamguard.core.vocabulary import ADDITIVE, BACK, PATTERN, VARIANCE_CHANGE
from streamguard.detection.naming import episodes
from streamguard.detection.naming import journal as journals

_TRIAL = 96  # readings
_RATIO = 2.5
_RESTLESS = 0.9  # noise moves by about 1.4 times its own size, and the miss of a forecast that lags by far less
_CLIP = 4.0  # times the larger noise
_SETTLED = 300  # readings, before which a smaller miss is only the forecast getting better
_DEVIATION = np.sqrt(np.pi / 2)  # of normal noise, in mean misses

NOISE = np.dtype(
    [
        ("before", "f8"),  # the mean miss before the change that is on trial; else 0
        ("most", "f8"),
        ("sum", "f8"),  # of the misses since
        ("steps", "f8"),  # and of the changes from one miss to the next
        ("last", "f8"),
        ("count", "i8"),
        ("time", "i8"),
        ("position", "i8"),
        ("settled_from", "i8"),
        ("is_named", "?"),  # the open event has been given this kind in advance
    ],
    align=True,
)


@rare
def suspect(
    noise: Record, episode: Record, journal: Record, row: Record, finding: Record, stretch: float, least: float
) -> None:
    """The forecast has adopted another noise. Outliers that were the start of it become that event."""
    before, after, track = finding["noise_before"] * stretch, finding["noise_after"] * stretch, episode["track"]
    event, is_open = journal["events"][track], episodes.is_telling(episode, journal)
    if finding["lagging"]:
        noise["settled_from"] = row["position"] + _SETTLED * (after > before)
        if after > before and is_open and event["kind"] == ADDITIVE:
            episode["settled_kind"], episode["keep_until"] = PATTERN, row["position"] + _TRIAL // 4
            journals.rename(journal, track, PATTERN)
        return
    is_unproven = after < before and row["position"] < max(noise["settled_from"], _SETTLED)
    is_detail = (
        is_open and event["kind"] != ADDITIVE and abs(event["magnitude"]) > (2 if episode["smooth"] else 6) * after
    )
    if noise["before"] or is_unproven or is_detail or _DEVIATION * abs(after - before) <= least:
        return
    noise["before"], noise["most"], noise["sum"], noise["count"] = before, _CLIP * max(before, after), 0.0, 0
    noise["steps"] = noise["last"] = 0.0
    noise["time"], noise["position"] = finding["noise_time"], finding["noise_position"]
    noise["is_named"] = is_open and after > 2 * before
    if noise["is_named"]:
        episode["settled_kind"], episode["keep_until"], episode["smooth"] = (
            VARIANCE_CHANGE,
            row["position"] + _TRIAL + 1,
            False,
        )
        _name(noise, event, after)
        journals.publish(journal, track)


@step
def follow(noise: Record, episode: Record, journal: Record, row: Record, miss: float, usual: float) -> None:
    if noise["before"]:
        noise["sum"] += min(abs(miss), noise["most"])
        noise["steps"], noise["last"] = noise["steps"] + min(abs(miss - noise["last"]), 2 * noise["most"]), miss
        noise["count"] += 1
        if noise["count"] >= _TRIAL:
            _decide(noise, episode, journal, row, usual)


@rare
def _decide(noise: Record, episode: Record, journal: Record, row: Record, usual: float) -> None:
    after, track = noise["sum"] / noise["count"], episode["track"]
    is_named = noise["is_named"] and journals.kind_on(journal, track) == VARIANCE_CHANGE
    is_noise = noise["steps"] > _RESTLESS * noise["sum"]
    lasted = (after > _RATIO * noise["before"] and is_noise) or (_RATIO * after < noise["before"] and not is_named)
    if lasted and is_named:
        _name(noise, journal["events"][track], after)
    elif is_named:
        event, episode["settled_kind"] = journal["events"][track], PATTERN
        event["magnitude"] = event["value"] - event["expected"]
        journals.rename(journal, track, PATTERN)
    elif lasted:
        event = journals.open_event(journal, SPREAD_TRACK, VARIANCE_CHANGE, row["time"], row["position"])
        journals.include(event, row, usual)
        _name(noise, event, after)
        journals.close(journal, SPREAD_TRACK, BACK)
    noise["before"] = 0.0
    if not is_noise:
        noise["settled_from"] = row["position"] + _SETTLED


@step
def _name(noise: Record, event: Record, after: float) -> None:
    event["start_time"], event["start_position"] = noise["time"], noise["position"]
    journals.extend(event, event["end_time"], event["end_position"])
    event["kind"], event["rate"] = VARIANCE_CHANGE, after / noise["before"]
    event["magnitude"] = _DEVIATION * (after - noise["before"])
