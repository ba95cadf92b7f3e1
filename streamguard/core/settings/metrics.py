"""Settings for the metrics endpoint, and for silence in a live stream."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from streamguard.core.settings.declare import boolean, count, period, setting


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def address(text: Any) -> Address:
    host, _, port = str(text).strip().rpartition(":")
    if "/" in host or not (port.isdecimal() and int(port) < 2**16):
        raise ValueError("expected a port such as 9464, or a host and port such as 0.0.0.0:9464")
    return Address(host.strip("[]") or "127.0.0.1", int(port))


_PERIOD: dict[str, Any] = {"parse": period, "metavar": "DURATION"}


@dataclass(frozen=True, kw_only=True)
class Metrics:
    metrics: Address | None = setting(
        None, "Serve /metrics, /healthz and /readyz; the host is 127.0.0.1.", parse=address, metavar="[HOST:]PORT"
    )
    metrics_max_series: int = setting(
        10_000, "The most series that get gauges. Alerts are exported for all.", parse=count, metavar="N"
    )
    gauges: bool = setting(True, "Export gauges for each series, besides its alerts.", parse=boolean, per_series=True)
    alert_hold: float = setting(120.0, "The least time that an alert stays in the metrics.", **_PERIOD)
    retire_after: float = setting(3 * 86_400.0, "A series silent for this long leaves the metrics.", **_PERIOD)
    stall_after: float = setting(120.0, "/healthz fails after this long without progress.", **_PERIOD)
    min_silence: float = setting(
        15.0, "The shortest silence that is noticed while it lasts.", commands=("run",), **_PERIOD
    )
