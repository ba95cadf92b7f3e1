"""The table of schemes: what each kind of address stands for, as a source and as a sink.

A scheme's library is loaded only once an address names it.
"""

import functools
import logging
import os
from dataclasses import dataclass
from threading import Event
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from streamguard.core.errors import SettingsError, needs_extra
from streamguard.core.ports import Keeper, Sink, Source
from streamguard.core.records import Batch
from streamguard.core.settings import Settings
from streamguard.core.settings.loading import key_of
from streamguard.core.vitals import Vitals
from streamguard.formats.stream import StreamDecoder
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.state import FolderKeeper, History
from streamguard.transports.overlap import ReadAhead
from streamguard.transports.stdin import StandardInput

if TYPE_CHECKING:
    from streamguard.transports import mqtt
    from streamguard.transports.kafka import Connections


class Run(NamedTuple):
    """What a source is opened for."""

    engine: Engine
    stop: Event
    keeper: FolderKeeper | None  # under --state; it has restored the engine
    history: History  # learned already, unless the source shares its series with other workers


class Scheme:
    """A run has one of each that it uses, so a source and its sinks can share what they need."""

    form: ClassVar[str]  # of its addresses, for messages
    options: ClassVar[tuple[str, ...]] = ()  # settings that only some sources take, and this one does

    def __init__(self, settings: Settings, vitals: Vitals) -> None:
        self.settings, self.vitals = settings, vitals

    @classmethod
    def check(cls, settings: Settings) -> None:
        """Refuse settings that do not go with this source, before anything is opened."""
        for option in dict.fromkeys(option for scheme in SOURCES.values() for option in scheme.options):
            if option not in cls.options and getattr(settings, option) != getattr(Settings, option):
                takers = " or ".join(key for key, kind in SOURCES.items() if option in kind.options and "+" not in key)
                raise SettingsError(f"--{key_of(option)} applies only to a {takers} source.")

    def source(self, address: str, run: Run) -> tuple[Source, Keeper | None]:
        raise NotImplementedError

    def sink(self, address: str) -> Sink:
        raise NotImplementedError


class Stdin(Scheme):
    form = "-"

    def source(self, address: str, run: Run) -> tuple[Source, Keeper | None]:
        if os.isatty(0):
            logging.getLogger("streamguard").info("Reading from the keyboard; Ctrl-D ends. Try a number on each line.")
        decoder = StreamDecoder(self.settings, known=run.engine.known_series.copy())
        return ReadAhead(StandardInput(decoder, run.stop), run.engine.series), run.keeper


class Kafka(Scheme):
    form = "kafka://HOST:PORT/TOPIC"
    options = ("consumer_group", "from_", "schema_registry")

    @classmethod
    def check(cls, settings: Settings) -> None:
        super().check(settings)
        if settings.state:
            raise SettingsError("--state is not for a Kafka source, where --consumer-group keeps the state.")

    def source(self, address: str, run: Run) -> tuple[Source, Keeper | None]:
        spare = run.history.learn_aside() if self.settings.consumer_group and self.settings.history else None
        source, keeper = self._connections.source(address, run.engine, run.stop, spare)
        return _Stoppable(source, run.stop), keeper

    def sink(self, address: str) -> Sink:
        return self._connections.sink(address)

    @functools.cached_property
    def _connections(self) -> "Connections":
        from streamguard.transports.kafka import Connections

        return Connections(self.settings, self.vitals)


class Mqtt(Scheme):
    form = "mqtt://HOST:PORT/TOPIC"

    @classmethod
    def check(cls, settings: Settings) -> None:
        super().check(settings)
        if settings.stop_at_end:
            raise SettingsError("--stop-at-end does not apply to MQTT, where a subscription has no end.")

    def source(self, address: str, run: Run) -> tuple[Source, Keeper | None]:
        return self._connections.source(address, run.keeper, run.stop, run.engine.known_series.copy()), run.keeper

    def sink(self, address: str) -> Sink:
        return self._connections.sink(address)

    @functools.cached_property
    def _connections(self) -> "mqtt.Connections":
        with needs_extra("mqtt", "MQTT"):
            from streamguard.transports import mqtt

        return mqtt.Connections(self.settings, self.vitals)


class Prometheus(Scheme):
    form = "prometheus://HOST:PORT"
    options = ("from_", "query", "step", "query_offset")

    @classmethod
    def check(cls, settings: Settings) -> None:
        super().check(settings)
        if not settings.query:
            raise SettingsError("A Prometheus source needs --query, such as --query node_load1.")

    def source(self, address: str, run: Run) -> tuple[Source, Keeper | None]:
        from streamguard.transports.prometheus import Follower

        notes = run.keeper.notes.get("prometheus", {}) if run.keeper else {}
        follower = Follower(address, self.settings, notes, self.vitals, run.stop)
        if run.keeper:
            run.keeper.begin()
        return follower, run.keeper


# Any other output is a path, or - for standard output.
SINKS: dict[str, type[Scheme]] = {"kafka://": Kafka, "mqtt://": Mqtt, "mqtts://": Mqtt}
SOURCES: dict[str, type[Scheme]] = {"-": Stdin, **SINKS, "prometheus://": Prometheus, "prometheus+https://": Prometheus}


def scheme_of(address: str | None) -> str:
    """The key of an address in the tables. A path is its own."""
    return "".join((address or "").partition("://")[:2])


def forms(table: dict[str, type[Scheme]], *others: str) -> str:
    """The addresses that a table takes, for a message."""
    *most, last = dict.fromkeys([*others, *(scheme.form for scheme in table.values())])
    return f"{', '.join(most)} or {last}"


@dataclass
class _Stoppable:
    source: Source
    stop: Event

    def read(self) -> Batch | None:
        return None if self.stop.is_set() else self.source.read()

    def close(self) -> None:
        self.source.close()
