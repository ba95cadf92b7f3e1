"""A column or field, and what its name and first values say about it."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from streamguard.core.settings import matches
from streamguard.formats.kernels.numerals import AMBIGUOUS, NUMBER, TEXT
from streamguard.formats.planning.number_formats import read_number, split_unit

# `digits` is quoted and begins like a number; `clock` is a time of day without a date.
Kind = Literal["number", "epoch", "digits", "words", "date", "clock", "empty"]
Path = tuple[str, ...]  # a field's name, after those of the objects around it


def _words(text: str) -> dict[str, int]:
    """Words with their rank, best first."""
    return {word: rank for rank, word in enumerate(text.split())}


TIMES = _words(
    "timestamp time datetime date_time time_stamp ts last_updated last_changed date_and_time date epoch unix_time "
    "unixtime zeitstempel zeit datum fecha horodatage 时间 日時"
)
TABLE_TIMES = _words("seconds elapsed elapsed_time time_s x_value")  # in a message these are more often durations
TIMELY = _words(
    "time timestamp datetime date stamp ts t dt tst at when epoch unix utc seen created updated received measured "
    "recorded observed logged"
)
# Under any other name, such as `cpu_time` or `bytes_received`, a number of ten digits is a reading.
EPOCHS = re.compile(
    r"(t|dt|tst|when|created|updated|last_seen|\w+_at|(\w+_)?(timestamp|ts|epoch|datetime|date)|(unix_|utc_|event_|"
    r"sample_|record_|log_|server_|device_|start_|end_|local_|measurement_|reading_)?time)(_(s|ms|us|ns|utc|unix))?"
)
BOUNDS = _words("start begin end stop until")  # of the period that a reading is for
RECEIVED = ("line", "received_at")  # the path of a time that leads a line
DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
VALUES = _words("value val reading")
# What names a series outright, and what does so only beside a value.
SERIES = _words("series series_name series_id entity_id unique_id metric metric_name measurement name topic variable")
SOURCES = _words("parameter signal tag tag_name tagname sensor sensor_id sensor_name point key item")
IDS = _words("id channel device node serial imei mac port address addr")  # names, even as numbers
PLACES = _words(  # names when they are text
    "host hostname server instance job service app cluster namespace pod container region zone dc datacenter env "
    "environment site plant building floor room area location place station city country machine asset equipment "
    "turbine well meter probe logger gateway vehicle store customer interface cpu disk endpoint tags symbol ticker"
)
ASPECTS = _words("type model source phase axis line cell path pump motor tank")  # names when text, beside a value
NUMBERED = _words(  # names when they are whole numbers, in a message that has no other name
    "meter station machine site plant building turbine logger gateway vehicle store customer asset equipment"
)
SENDERS = _words("device node sensor meter machine station logger imei mac eui")  # a name that needs no other
LINKS = _words("wifi wi_fi wlan radio lora network net rf link")  # whose `channel` is no name
NAMING = IDS | PLACES | SERIES | SOURCES
INFLUX = ("_measurement", "_field", "_value")
ONE_OFFS = re.compile(
    r"(uu|gu)id|version|firmware|fw|(message|msg|event|request|trace|span|correlation|record|row|reading|packet|entry|"
    r"log|seq|sequence|tx|transaction|deduplication)_?id"
)
COUNTERS = re.compile(
    r"#|record|recnum|index|row|rownum|seq|sequence|unnamed_0|f_?cnt|"
    r"(record|row|entry|seq|sequence|message|msg|packet|frame)_?(no|nr|num|number|counter)"
)
LIKELY_COUNTERS = _words("no nr n sample scan step counter s_no sr_no sl_no")
REMARKS = _words(
    "remark remarks note notes comment comments description message msg status state quality flag flags unit units "
    "uom label labels kind fault error qualifier annotation event mode tz timezone"
)
TOTALS = _words("total totals grand_total sum average mean summe")
LABELS = _words("label labels is_anomaly anomaly is_outlier outlier incident anomalous changepoint")
WRAPPERS = _words("fields values data payload readings metrics measurements records items results telemetry body")
TAG_WRAPPERS = _words("tags labels dimensions")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(?:[a-z]{3,9},? )?(?:\d\d?:\d\d\S* )?(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.]) ?\d\d?\2 ?(?:\d{4}|\d\d)"
    rf"|\d{{8}}[t _]\d{{4,6}}|\d{{4}}年\d\d?月\S*|\d{{4}}-\d\d$|\d\d?/\d{{4}}$|(?:\d+[a-z]*\W+)?{_MONTH}\W+\d+)"
    r"(?:z|(?:[t_-]|,? +)(?:at )?\d[\w:.-]*(?:(?<=:\d\d),\d{3,9})?[\w :.+()\[\]/\u202f\xa0-]*)?",
    re.I,
)
_PLAIN_NUMBER = re.compile(r"-?\d{1,9}(?:\.\d+)?|([12]\d{9}(?:\d{3}){0,3}(?:[.,]\d*)?)", re.A)
_CLOCK = re.compile(r"\d\d?:\d\d[\d:.,]*\s?[a-z.]{0,4}(?:[+-][\d:]+)?", re.I)


@functools.lru_cache(maxsize=1 << 16)
def word_of(name: str) -> str:
    """A name as the lists above have it: `Date Time, GMT-04:00` is `date_time`, and `deviceId` is `device_id`."""
    name = unicodedata.normalize("NFKC", name[:200]).strip()
    name = re.sub(r"(?<=.)[,(\[].*", "", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name), flags=re.S)
    return name if name == "#" else re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def kind_of(text: str) -> Kind:
    if plain := _PLAIN_NUMBER.fullmatch(text):
        return "epoch" if plain[1] else "number"
    return "empty" if not text else _kind_of(text) if len(text) <= 400 else "words"


@functools.lru_cache(maxsize=1024)
def _kind_of(text: str) -> Kind:
    if _DATE.fullmatch(text):
        return "date"
    if _CLOCK.fullmatch(text):
        return "clock"
    state = read_number(text, unit=split_unit(text)[1])[1]
    if state in (NUMBER, AMBIGUOUS):
        return "number"
    return "words" if state == TEXT else "empty"


@dataclass(frozen=True, eq=False)
class Field:
    cell: int
    path: Path
    kind: Kind
    samples: Sequence[str] = ()  # a table's first filled cells
    outer: bool = False  # belongs to the object around an array
    is_whole: bool = False  # in a message: a whole number
    is_list: bool = False
    written: str = ""  # its name in the input, where `path` is without an envelope

    @classmethod
    def column(cls, cell: int, path: Path, cells: Iterable[str]) -> "Field":
        kinds = [(kind, text) for text in cells if (kind := kind_of(text)) != "empty"]
        kind = Counter(kind for kind, _ in kinds).most_common(1)[0][0] if kinds else "empty"
        return cls(cell, path, kind, [text for found, text in kinds if found == kind])

    @functools.cached_property
    def word(self) -> str:
        return word_of(self.path[-1])

    @functools.cached_property
    def inside(self) -> tuple[str, ...]:
        """The objects around this field, without those that only wrap."""
        return tuple(part for part in self.path[:-1] if word_of(part) not in WRAPPERS)

    @property
    def name(self) -> str:
        return self.written or ".".join(self.path)

    @property
    def declared(self) -> Literal["tag", "reading"] | None:
        """The role that the message itself gives this field."""
        around = word_of(self.path[-2]) if len(self.path) > 1 else ""
        return "tag" if around in TAG_WRAPPERS else "reading" if around == "fields" else None

    @property
    def column_name(self) -> str:
        return self.name or f"column_{self.cell + 1}"

    @property
    def is_number(self) -> bool:
        return self.kind in ("number", "epoch")

    @property
    def is_text(self) -> bool:
        return self.kind in ("words", "digits")

    @property
    def has_fractions(self) -> bool:
        return self.kind == "number" and any(re.search(r"[.,]\d*[1-9]", text) for text in self.samples)

    @property
    def is_remark(self) -> bool:
        return any(word in REMARKS for word in self.word.split("_"))

    @property
    def counts_rows(self) -> bool:
        """Whether the samples mostly move by one, in one direction."""
        numbers = [int(match[1]) for text in self.samples if (match := re.fullmatch(r"(\d{1,18})(\.0)?", text))]
        steps = Counter(after - before for before, after in pairwise(numbers))
        rises = bool(steps) and min(steps) > 0
        return max(steps[1], steps[-1]) >= 0.8 * (len(self.samples) - 1) or (rises and self.word not in LIKELY_COUNTERS)

    def is_named(self, patterns: Iterable[str]) -> bool:
        return any(
            matches(name.casefold(), pattern.strip().casefold())
            for pattern in patterns
            for name in (self.name, ".".join(self.path), self.path[-1])
        )
