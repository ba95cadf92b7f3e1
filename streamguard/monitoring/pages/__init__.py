"""What every page shares: the style, the plot of a series and the list of its events. Light to import."""

import base64
import functools
import hashlib
import re
from importlib import resources


def style() -> str:
    return asset("style.css")


def script() -> str:
    """Defines `explore` and `drawFigure`, for the page's own script to follow. They need plotly.js when called."""
    return "\n".join(map(asset, ("figure.js", "explorer.js")))


def plotly_library() -> bytes:
    return resources.files("plotly").joinpath("package_data/plotly.min.js").read_bytes()


def digest(code: bytes) -> str:
    """How a Content-Security-Policy names a script that may run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(code).digest()).decode()


@functools.cache
def colour(name: str) -> str:
    """A colour of the style sheet."""
    return dict(re.findall(r"--([\w-]+): (#\w+)", style()))[name]


def asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")
