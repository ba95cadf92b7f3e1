"""An alert in words: which series, its value, what is usual, since when, and where to look."""

from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from streamguard.core.reasons import counted
from streamguard.core.tags import series_id
from streamguard.core.vocabulary import ALERTS, WHOLE_INPUT
from streamguard.monitoring.notify.notices import FIRING, Notice, Record, Step
from streamguard.monitoring.pages.glossary import ENDINGS

_LISTED = 10  # alerts that the text of a message spells out


class Wording(NamedTuple):
    page: str | None  # the address of the live page
    timezone: str

    def url(self, record: Record) -> str | None:
        if not self.page:
            return None
        place = "" if record["series"] == WHOLE_INPUT else f"#/series/{series_id(record['series'])}/{record['id']}"
        return f"{self.page}/{place}"

    def summary(self, record: Record) -> str:
        if record["series"] == WHOLE_INPUT:
            return f"All input has stopped since {self._moment(record['start'])}"
        value, usual = record.get("value"), record.get("usual")
        if record["kind"] == "gap" or value is None:
            state = "has sent no readings" if record["kind"] == "gap" else "has had an incident"
            return f"{record['series']} {state} since {self._moment(record['start'])}"
        against = "" if usual is None else f" where {_number(usual)} is usual"
        return f"{record['series']} reads {_number(value)}{against}, since {self._moment(record['start'])}"

    def title(self, message: list[tuple[Notice, Step]], site: tuple[tuple[str, str], ...]) -> str:
        step, count = message[0][1], len({step.record["series"] for _, step in message})
        lead = step.record["severity"].capitalize() if step.alert == FIRING else "Resolved"
        name = "all input" if step.record["series"] == WHOLE_INPUT else step.record["series"]
        where = "".join(f" at {tag} {value}" for tag, value in site)
        return f"{lead}: {name if count == 1 else counted(count, 'series') + where}"

    def text(self, message: list[tuple[Notice, Step]]) -> str:
        parts = ["\n".join(filter(None, self._lines(step))) for _, step in message[:_LISTED]]
        if len(message) > _LISTED:
            parts.append(f"And {len(message) - _LISTED:,} more." + (f" {self.page}/" if self.page else ""))
        return "\n\n".join(parts)

    def _lines(self, step: Step) -> list[str | None]:
        record = step.record
        reason = record["reason"][:1].upper() + record["reason"][1:] + "."
        if step.alert == FIRING:
            over = " It is over already." if record["state"] == "closed" else ""
            return [self.summary(record) + ".", reason + over, self.url(record)]
        why = ENDINGS.get(record.get("ended") or "", "is over")
        name = "The stop of all input" if record["series"] == WHOLE_INPUT else f"The alert on {record['series']}"
        return [f"{name} since {self._moment(record['start'])} {why}.", reason, self.url(record)]

    def _moment(self, place: str | int) -> str:
        if isinstance(place, int):
            return f"its reading {place:,}"
        return f"{datetime.fromisoformat(place).astimezone(ZoneInfo(self.timezone)):%Y-%m-%d %H:%M:%S %Z}"


def most_severe_first(message: list[tuple[Notice, Step]]) -> list[tuple[Notice, Step]]:
    def order(pair: tuple[Notice, Step]) -> tuple[int, float, str]:
        record = pair[1].record
        return -ALERTS.index(record["severity"]), -(record["score"] or 0), record["series"]

    return sorted(message, key=order)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.5g}"
