"""Two EWMA control charts of a member's residuals, which show a shift that is too small to see in one frame."""

import numpy as np

from streamguard.core.compiled import Record, step

SPANS = (6.0, 24.0)  # readings in each mean: the first is prompt, and the second sees half as large a shift
_LIMIT = 4.2  # of a mean's own standard deviations, for a group of one; it rises with the number of chances to err
_NEAR_LIMIT = 0.6
_CLIP = 4.0  # or, if that is more, this many limits of the quick mean: it takes three readings, however wild
_CLIP_LIMITS = 2.5
_BLOCK = 16  # what is usual is learned one to two blocks late, so that a slow onset cannot hide itself
_FEWEST = 96  # readings learned before it judges
_MEMORY = 1000
_CAUTION = 10.0  # over the number of independent means seen, the share by which their variance may be too low
_MOST_WANDER = 30.0
_STEADY = 4.0  # with less wander than this, three readings at the edge of its own band pass the limit
_LEAST_NOISE = 0.25  # below this, as between duplicates, the residuals are those of the ridge
_FEWEST_MOVES = 0.1  # share of readings; one step of a sensor that seldom moves is no shift


@step
def follow(drift: Record, seat: Record, row: Record, size: int) -> float:
    """Take in a residual, and return the score of the mean that is furthest out."""
    clip = max(_CLIP, _CLIP_LIMITS * np.sqrt(drift["means"][0]["reach"]))
    z = min(max(seat["z"], -clip), clip)
    drift["steps"] += 1
    rate = 1 / min(drift["steps"], _MEMORY)
    noise = (z - drift["last"]) ** 2 / 2
    drift["noise"] += rate * (noise - drift["noise"])
    drift["recent_noise"] += (noise - drift["recent_noise"]) / (2 * _BLOCK)
    drift["moves"] += rate * ((seat["value"] != drift["last_value"]) - drift["moves"])
    drift["skew"] += (min(max(z, -_CLIP), _CLIP) ** 3 - drift["skew"]) / _MEMORY
    drift["last"], drift["last_value"] = z, seat["value"]
    for i in range(len(SPANS)):
        mean = drift["means"][i]
        if mean["level"] ** 2 <= mean["variance"] or drift["steps"] == 1:
            mean["rise_time"], mean["rise_position"] = row["time"], row["position"]
        mean["level"] += (z - mean["level"]) * (1 / SPANS[i])
        mean["block"] += mean["level"] ** 2 / _BLOCK
    if drift["steps"] % _BLOCK == 0:
        _learn(drift, size)
    ready = drift["learned"] >= _FEWEST and (seat["related"] or drift["moves"] >= _FEWEST_MOVES)
    drift["steady"] = ready and not seat["related"] and drift["wander"] < _STEADY
    if not ready:
        return 0.0
    mean = furthest(drift, seat)
    return abs(mean["level"]) / half_band(mean, seat)


@step
def nears_limit(drift: Record) -> bool:
    """Whether a mean is well on its way to its limit."""
    quick, slow = drift["means"][0], drift["means"][1]
    share = max(quick["level"] ** 2 / quick["reach"], slow["level"] ** 2 / slow["reach"])
    return drift["learned"] >= _FEWEST and share > _NEAR_LIMIT**2


@step
def furthest(drift: Record, seat: Record) -> Record:
    quick, slow = drift["means"][0], drift["means"][1]
    return quick if abs(quick["level"]) * half_band(slow, seat) > abs(slow["level"]) * half_band(quick, seat) else slow


@step
def half_band(mean: Record, seat: Record) -> float:
    tilt = mean["tilt"] if mean["level"] > 0 else -mean["tilt"]
    return np.sqrt(mean["reach"] + _LIMIT**2 * seat["leverage"]) * (1 + max(tilt, 0.0))


@step
def reset_means(drift: Record) -> None:
    """Forget the latest readings, which an event has explained."""
    for i in range(len(SPANS)):
        mean = drift["means"][i]
        mean["level"], mean["last_block"] = 0.0, mean["variance"]
        mean["block"] = mean["variance"] * (drift["steps"] % _BLOCK) / _BLOCK


@step
def start_over(drift: Record) -> None:
    drift["steps"], drift["learned"], drift["steady"] = 0, 0.0, False
    reset_means(drift)


@step
def _learn(drift: Record, size: int) -> None:
    drift["learned"] = min(drift["steps"] - _BLOCK, _MEMORY)
    for i in range(len(SPANS)):
        mean = drift["means"][i]
        if drift["learned"]:
            mean["variance"] += (mean["last_block"] - mean["variance"]) * _BLOCK / drift["learned"]
            white = drift["noise"] / (2 * SPANS[i] - 1) + 1e-12
            # A member that wanders has given fewer independent means, and has not yet shown how far it goes.
            drift["wander"] = min(max(mean["variance"] / white, 1.0), _MOST_WANDER)
            doubt = _CAUTION * drift["wander"] * SPANS[i] / drift["learned"]
            variance = max(mean["variance"], white, max(drift["recent_noise"], _LEAST_NOISE) / (2 * SPANS[i] - 1))
            mean["reach"] = (_LIMIT**2 + 2 * np.log(size)) * variance * (1 + doubt)
            # A short mean of skewed residuals keeps a long tail. This is Cornish and Fisher's first correction.
            mean["tilt"] = drift["skew"] / np.sqrt(SPANS[i]) * _LIMIT / 6
        mean["block"], mean["last_block"] = 0.0, mean["block"]
