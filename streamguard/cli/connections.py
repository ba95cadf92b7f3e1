"""Opens the sinks that a command names, and closes each according to how the command ends."""

from collections.abc import Callable
from contextlib import ExitStack

from streamguard.core.errors import SettingsError
from streamguard.core.ports import Sink
from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.formats.encode import Dialect
from streamguard.transports.overlap import WriteBehind
from streamguard.transports.schemes import SINKS, Scheme, scheme_of
from streamguard.transports.sinks import format_of, open_sink


class Sinks(ExitStack):
    """On leaving, a sink closes with success unless an exception is on its way that it was not opened `despite`."""

    def __init__(
        self,
        settings: Settings,
        vitals: Vitals,
        *,
        append: bool,
        extends: Callable[[str], bool] = lambda _: False,
        is_whole: Callable[[], bool] = lambda: True,
        dialect: Callable[[], Dialect] = Dialect,
    ) -> None:
        super().__init__()
        self._settings, self._vitals = settings, vitals
        self._append, self._extends, self._is_whole, self._dialect = append, extends, is_whole, dialect
        self._schemes: dict[type[Scheme], Scheme] = {}

    def scheme(self, kind: type[Scheme]) -> Scheme:
        """The run's one instance, which a source shares with its sinks."""
        return self._schemes.setdefault(kind, kind(self._settings, self._vitals))

    def open(self, name: str, form: str | None = None, despite: tuple[type[Exception], ...] = ()) -> Sink:
        if kind := SINKS.get(scheme_of(name)):
            if form not in (None, "jsonl"):
                raise SettingsError(f"A topic takes JSON, not {form}.")
            sink = self.scheme(kind).sink(name)
        else:
            by_ending = format_of(name)
            sink = open_sink(
                name,
                form or by_ending,
                append=self._append,
                extend=self._extends(name),
                is_whole=self._is_whole,
                dialect=self._dialect,
            )
            if name != "-" or [self._settings.events, self._settings.rejects].count("-") == 0:
                sink = WriteBehind(sink)  # sinks that share standard output must take turns
        self.push(lambda failure, *_: sink.close(failure is None or failure in despite))
        return sink
