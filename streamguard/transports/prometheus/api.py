"""Requests to Prometheus' HTTP API, and what its errors mean. Times are milliseconds since the epoch."""

import contextlib
import gzip
import re
import ssl
import time
import zlib
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

import orjson

from streamguard import __version__
from streamguard.core.errors import SettingsError
from streamguard.transports.network import Address, cause_of, login_headers, tls_context

MOST_STEPS = 11_000  # Prometheus refuses a range query with more

Matrix = list[dict[str, Any]]  # for each series, its labels in `metric` and its pairs of time and text in `values`

_PORTS = {"prometheus": 9090, "prometheus+https": 443}
_TIMEOUT = (30.0, 240.0)  # seconds for an answer: at first, and at most
# Thanos and VictoriaMetrics would else answer without the stores that are down, and those steps would be lost.
_ALL_OR_NOTHING = {"partial_response": "false", "deny_partial_response": "1"}
# The API has no codes for these, only words.
_TOO_MUCH = re.compile(r"exceed|too many|limit|maximum", re.IGNORECASE)
_TOO_SLOW = re.compile(r"timed out|timeout|deadline", re.IGNORECASE)
_AMBIGUOUS = re.compile(r"duplicate (time )?series|many-to-many|multiple matches|same labelset")


class Trouble(Exception):
    """A request that failed. `status` is None where nothing answered."""

    def __init__(self, cause: str, status: int | None = None, untrusted: bool = False) -> None:
        super().__init__(cause)
        self.status = status
        self.is_ambiguous = status == 422 and bool(_AMBIGUOUS.search(cause))  # of the stored samples, so it stays
        is_too_slow = status == 504 or bool(_TOO_SLOW.search(cause))
        is_too_much = status in (400, 413, 422) and bool(_TOO_MUCH.search(cause)) and not is_too_slow
        self.asks_too_much = is_too_much or is_too_slow
        self.is_mistake = untrusted or status in (400, 401, 403, 404, 405) or self.is_ambiguous or is_too_much


class Server:
    def __init__(self, url: str, login: Mapping[str, str]) -> None:
        address = Address.parse(url, _PORTS, "prometheus")
        if "?" in address.path:
            raise SettingsError("A prometheus:// address takes no parameters: use --query, or the [prometheus] table.")
        is_secure = address.scheme.endswith("https")
        prefix = quote(f"/{address.path}".rstrip("/").removesuffix("/api/v1"), safe="/%")
        self.name = f"Prometheus at {address.server}"
        self.warnings: list[str] = []  # of the latest answer
        self._url = f"{'https' if is_secure else 'http'}://{address.server}{prefix}/api/v1/"
        self._tls = tls_context(login) if is_secure else None
        self._headers = login_headers(login)
        self._secrets = [self._headers.get("Authorization", "").partition(" ")[2], login.get("password", "")]
        self._patience = _TIMEOUT[0]
        self._clock = time.time() - time.monotonic()

    def now(self) -> int:
        """By the server's clock, which stamps the samples. It errs on the early side."""
        return int((time.monotonic() + self._clock) * 1000)

    def query_range(self, expression: str, first: int, last: int, step: int) -> Matrix:
        span = {"start": f"{first / 1000:.3f}", "end": f"{last / 1000:.3f}", "step": f"{step / 1000:.3f}"}
        data = self._get("query_range", {"query": expression, **span, **_ALL_OR_NOTHING})
        if "result" not in data:
            raise Trouble("its answer has no result", 200)
        return data["result"] or []

    def types(self) -> dict[str, str]:
        """The type that the present targets declare for each metric."""
        with contextlib.suppress(AttributeError, LookupError, TypeError):
            return {name: entries[0]["type"] for name, entries in self._if_served("metadata", {}).items()}
        return {}

    def is_empty(self, first: int, last: int) -> bool:
        """Whether the server is known to have no series at all in this span. It only looks at its index."""
        return self._if_served("labels", {"start": str(first // 1000), "end": str(last // 1000 + 1)}) == []

    def _if_served(self, path: str, parameters: dict[str, str]) -> Any:
        """None from a server that has queries and no more."""
        try:
            return self._get(path, parameters | _ALL_OR_NOTHING)
        except Trouble as trouble:
            if trouble.status in (None, 429, 502, 503, 504):
                raise
            return None

    def _get(self, path: str, parameters: dict[str, str]) -> Any:
        headers = {"Accept-Encoding": "gzip", "User-Agent": f"streamguard/{__version__}"}
        request = Request(f"{self._url}{path}?{urlencode(parameters)}", headers=headers)
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)  # a redirect may lead to another host
        try:
            try:
                response = urlopen(request, timeout=self._patience, context=self._tls)
            except HTTPError as error:
                response = error
            with response:
                return self._data(response)
        except (OSError, HTTPException, EOFError, zlib.error) as error:
            reason = error.reason if isinstance(error, URLError) and isinstance(error.reason, OSError) else error
            if isinstance(reason, TimeoutError):
                self._patience = min(2 * self._patience, _TIMEOUT[1])
            untrusted = isinstance(reason, ssl.SSLCertVerificationError)
            raise Trouble(self._shown(cause_of(reason)), untrusted=untrusted) from None

    def _data(self, response: HTTPResponse) -> Any:
        clock = self._clock
        with contextlib.suppress(ValueError):
            clock = parsedate_to_datetime(response.headers["Date"]).timestamp() - time.monotonic()
        body, status = response.read(), response.status
        body = gzip.decompress(body) if response.headers["Content-Encoding"] == "gzip" else body
        answer = {}
        with contextlib.suppress(ValueError, TypeError):
            answer = dict(orjson.loads(body))
        if answer.get("status") != "success" or not isinstance(answer.get("data"), dict | list):
            plain = f"it answers {status} {response.reason}" if status != 200 else "its answer is not the query API's"
            raise Trouble(self._shown(str(answer.get("error") or plain)), status)
        self._clock = clock
        self.warnings = [self._shown(str(warning)) for warning in answer.get("warnings") or ()]
        return answer["data"]

    def _shown(self, text: str) -> str:
        """A proxy may repeat what it was sent."""
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "***")
        return " ".join(text.split())[:400].rstrip(".")
