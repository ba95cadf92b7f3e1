"""Renders reports as HTML that needs no other file and no network."""

import base64
import functools
import gzip
from concurrent.futures import ThreadPoolExecutor
from importlib import resources

import jinja2
import numpy as np
import orjson

from streamguard.monitoring import pages
from streamguard.monitoring.evaluation import Figures
from streamguard.monitoring.pages.glossary import KINDS
from streamguard.monitoring.pages.timeline import wall_clock

_NONE = "\N{EN DASH}"
_MINUS = "\N{MINUS SIGN}"


def report_page(report: Figures, plots: list[Figures]) -> str:
    """`report` is as read back from its JSON, so that the page can show nothing that the file lacks."""
    script = pages.script() + (resources.files(__package__) / "templates/report.js").read_text("utf-8")
    library = pages.plotly_library()
    with ThreadPoolExecutor(1) as beside:
        packed_library, packed_plots = beside.submit(_packed, library), _packed(_plots_as_json(plots))
    return (
        _templates()
        .get_template("report.html")
        .render(
            report=report,
            zone=report["settings"]["timezone"],
            listed=report["series"][: len(plots)],
            kinds=KINDS,
            script=script,
            library=packed_library.result(),
            plots=packed_plots,
            # The page runs these two scripts and no other, whatever a name in it holds.
            allowed_scripts=[pages.digest(code) for code in (script.encode(), library)],
        )
    )


def index_page(entries: list[Figures], zone: str) -> str:
    return _templates().get_template("index.html").render(entries=entries, zone=zone)


def moment(time: str | int, zone: str) -> str:
    """A time of the report's JSON as the page writes it, or a position."""
    if isinstance(time, int):
        return f"reading {time:,}"
    return wall_clock(int(np.datetime64(time[:19], "s").astype(int)) * 10**9, zone)


def _plots_as_json(plots: list[Figures]) -> bytes:
    """Times are stored as the strides between them, which take next to no room once packed."""
    for plot in plots:
        for figure in (plot["series"], *plot.get("close_ups", ())):
            for trace in figure["data"]:
                trace["strides"] = np.diff(trace.pop("x"), prepend=0)
    return orjson.dumps(plots, default=lambda array: array.tolist(), option=orjson.OPT_SERIALIZE_NUMPY)


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 5, mtime=0)).decode()


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["style"] = pages.style()
    environment.filters |= {"number": _number, "fixed": _fixed, "share": _share, "change": _change}
    environment.filters |= {"p_value": _p_value, "moment": moment, "duration": _duration}
    return environment


def _number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return _NONE
    whole = isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e12
    text = f"{value:,.0f}" if whole else f"{value:,.{digits}g}"
    return text.replace("-", _MINUS)


def _fixed(value: float | None, decimals: int = 2) -> str:
    if value is None or abs(value) >= 1e4:
        return _number(value)
    return f"{value:z.{decimals}f}".replace("-", _MINUS)


def _share(value: float | None) -> str:
    if value is None:
        return _NONE
    return "<0.1%" if 0 < value < 0.001 else f"{value:.1%}".replace(".0%", "%")


def _change(value: float) -> str:
    if value >= 10:
        return f"\N{MULTIPLICATION SIGN}{_number(value + 1, 3)}"
    return "0%" if abs(value) < 0.0005 else f"{value:+.1%}".replace("-", _MINUS)


def _p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else _fixed(value, 3)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return _NONE
    size, unit = next(
        ((size, unit) for size, unit in ((86_400, "d"), (3600, "h"), (60, "min")) if seconds >= size), (1, "s")
    )
    return f"{_number(seconds / size, 3)}\N{NO-BREAK SPACE}{unit}"
