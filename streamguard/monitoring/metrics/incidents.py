"""Which events Prometheus should see now: those that are open, and those too brief to have been scraped."""

from typing import NamedTuple

from streamguard.core.events import Event

_FRESH_SECONDS = 300  # an event that ended this recently is news, whatever else is waiting
_BURST_SECONDS = 10  # falling behind for no longer than this is a burst of live input, not a backlog


class Incident(NamedTuple):
    series: str
    kind: str
    severity: str | None


class _Open(NamedTuple):
    incident: Incident  # with the kind that its alert began with: to Prometheus, another label is another alert
    event: Event
    shown_since: float | None  # None while it is part of a backlog


class Incidents:
    def __init__(self, hold: float) -> None:
        self._hold = hold
        self._open: dict[str, dict[int, _Open]] = {}  # by series and track
        self._held: dict[Incident, tuple[float, Event]] = {}  # closed, and shown until this time
        self._unshown: set[str] = set()  # series with events that opened while the run was behind
        self._ended_in_burst: dict[Incident, Event] = {}
        self._last_caught_up: float | None = None
        self._caught_up = False

    def take(self, events: list[Event], caught_up: bool, now: float) -> None:
        """Follow the event records of one turn of the loop."""
        # The batch that ends a backlog is caught up, yet what it holds is old.
        live = caught_up and self._caught_up
        in_burst = self._last_caught_up is not None and now - self._last_caught_up <= _BURST_SECONDS
        for event in events:
            self._follow(event, live or event.end_time > (now - _FRESH_SECONDS) * 1e9, in_burst, now)
        if not in_burst:
            self._ended_in_burst.clear()
        if caught_up:
            self._catch_up(now)
        self._caught_up = caught_up

    def forget(self, names: set[str]) -> None:
        if not names:
            return
        for name in names:
            self._open.pop(name, None)
        self._unshown -= names
        self._ended_in_burst = {one: event for one, event in self._ended_in_burst.items() if one.series not in names}
        self._held = {incident: held for incident, held in self._held.items() if incident.series not in names}

    def expire(self, now: float) -> None:
        self._held = {incident: held for incident, held in self._held.items() if held[0] > now}

    def current(self) -> tuple[dict[Incident, Event], set[str]]:
        """What to show, with its latest record; and the silent series, of which all else that is known is stale."""
        shown = {
            one.incident: one.event for tracks in self._open.values() for one in tracks.values() if one.shown_since
        }
        silent = {incident.series for incident in shown if incident.kind == "gap"}
        shown = {incident: event for incident, (_, event) in self._held.items()} | shown
        return {one: event for one, event in shown.items() if one.kind == "gap" or one.series not in silent}, silent

    def _follow(self, event: Event, news: bool, in_burst: bool, now: float) -> None:
        incident = Incident(event.series, event.kind, event.severity)
        tracks = self._open.setdefault(event.series, {})
        before = tracks.pop(event.track, None)
        if before and before.shown_since and event.severity and before.incident.severity == event.severity:
            incident = before.incident if before.event.key == event.key else incident
        since = self._shown_since(event, before, news, now)
        if not event.closed:
            tracks[event.track] = _Open(incident, event, since)
            if since is None:
                self._unshown.add(event.series)
        elif since is not None:
            self._held[incident] = max(since + self._hold, self._held.get(incident, (0,))[0]), event
        elif in_burst and event.kind != "gap":
            self._ended_in_burst[incident] = event
        if not tracks:
            del self._open[event.series]

    @staticmethod
    def _shown_since(event: Event, before: _Open | None, news: bool, now: float) -> float | None:
        shown = before is not None and before.shown_since is not None
        if before and shown and before.incident.severity == event.severity:
            return before.shown_since
        # A gap that is found only once it is over needs no action, and after an outage every series has one.
        if event.kind == "gap" and event.closed:
            return None
        return now if news or shown else None

    def _catch_up(self, now: float) -> None:
        self._last_caught_up = now
        while self._ended_in_burst:
            incident, event = self._ended_in_burst.popitem()
            self._held[incident] = now + self._hold, event
        while self._unshown:
            tracks = self._open.get(self._unshown.pop(), {})
            for track, one in tracks.items():
                tracks[track] = one._replace(shown_since=one.shown_since or now)
