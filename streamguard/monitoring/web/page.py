"""The page itself: one document, which holds its style, its script and plotly.js, and none of the users' text."""

import base64
import functools
import gzip
import json
from importlib import resources
from typing import NamedTuple

from streamguard.monitoring import pages
from streamguard.monitoring.pages.glossary import ENDINGS, KINDS

_SCRIPTS = ("client.js", "entries.js", "series.js", "screens.js")


class Page(NamedTuple):
    html: bytes
    packed: bytes
    policy: str


@functools.cache
def page() -> Page:
    script = "\n".join(
        [pages.script(), f"const [KINDS, ENDINGS] = {json.dumps([KINDS, ENDINGS])};", *map(_asset, _SCRIPTS)]
    )
    library = pages.plotly_library()
    parts = {
        "style": pages.style() + _asset("live.css"),
        "library": base64.b64encode(gzip.compress(library, 4, mtime=0)).decode(),
        "script": script,
    }
    html = _asset("live.html").format_map(parts).encode()
    allowed = " ".join(f"'{pages.digest(code)}'" for code in (script.encode(), library))
    policy = (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data: blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return Page(html, gzip.compress(html, 1, mtime=0), policy)


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")
