"""How the run itself is doing. Each part of a run writes its own fields; the metrics endpoint reads them."""

import time
from dataclasses import dataclass, field


@dataclass
class Attempts:
    """A job that recurs and can fail."""

    successes: int = 0
    failures: int = 0
    seconds: float = 0.0  # spent on all the successes
    failing: bool = False  # the latest attempt failed
    last_success: float | None = None  # seconds since the epoch

    def succeeded(self, seconds: float = 0.0) -> None:
        self.successes += 1
        self.seconds += seconds
        self.failing, self.last_success = False, time.time()

    def failed(self) -> None:
        self.failures += 1
        self.failing = True


@dataclass
class Vitals:
    """Another thread reads this without a lock, so replace a dict rather than change it."""

    started: float = field(default_factory=time.time)
    last_progress: float = field(default_factory=time.monotonic)
    restoring: bool = False  # state is being loaded, or input rerun, so the run is not ready
    connected: bool = True  # the source can be reached
    lag: dict[tuple[str, int], int] = field(default_factory=dict)  # messages waiting, by owned topic and partition
    rebalances: int = 0
    offset_resets: int = 0
    strays: int = 0  # readings that came on another partition than the rest of their series
    commits: Attempts = field(default_factory=Attempts)
    snapshots: Attempts = field(default_factory=Attempts)
    snapshot_bytes: int = 0  # of the latest one
    reloads: Attempts = field(default_factory=Attempts)
    notifications: Attempts = field(default_factory=Attempts)
    page: str | None = None  # the address of the live page
    reports: Attempts = field(default_factory=Attempts)
    report_figures: dict[str, float] = field(default_factory=dict)  # the latest report's, by snake_case name

    def progressed(self) -> None:
        """Keep /healthz passing during long work within one turn of the loop, such as a restore."""
        self.last_progress = time.monotonic()
