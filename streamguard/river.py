"""The detector as a river anomaly detector."""

from typing import Any

from river import base

from streamguard.api.monitor import Monitor


class Detector(base.AnomalyDetector):
    """Judges each feature as a series of its own, and gives the highest score: above 1 is an outlier.

    Parameters
    ----------
    time_feature
        The feature that holds the timestamp. Without one, points are counted.
    method, sensitivity, direction, min_deviation, season, timezone
        As for `streamguard.Monitor`.

    """

    def __init__(
        self,
        time_feature: str | None = None,
        method: str = "auto",
        sensitivity: float = 1.0,
        direction: str = "both",
        min_deviation: float = 0.0,
        season: int | str | None = None,
        timezone: str = "UTC",
    ) -> None:
        self.time_feature, self.method, self.sensitivity, self.direction = time_feature, method, sensitivity, direction
        self.min_deviation, self.season, self.timezone = min_deviation, season, timezone
        self._monitor = Monitor(
            forecasts=False, **{name: value for name, value in vars(self).items() if name != "time_feature"}
        )

    def learn_one(self, x: dict[Any, Any]) -> None:
        for reading in self._readings(x):
            self._monitor.update(*reading)
        self._monitor.events()

    def score_one(self, x: dict[Any, Any]) -> float:
        rows = [self._monitor.preview(*reading) for reading in self._readings(x)]
        return max((row.score for row in rows if row and row.score), default=0.0)

    def _readings(self, x: dict[Any, Any]) -> list[tuple[Any, Any, str]]:
        timestamp = x.get(self.time_feature)
        return [(value, timestamp, str(name)) for name, value in x.items() if name != self.time_feature]
