"""The paths of the live page. What they answer with is in `views.py`."""

import gzip
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

import flask
import orjson
from flask import Response, request
from werkzeug.exceptions import BadRequest, HTTPException, NotFound, Unauthorized, UnsupportedMediaType

from streamguard.core.errors import StreamguardError
from streamguard.monitoring.web.access import AccessControl
from streamguard.monitoring.web.loop_executor import LoopExecutor
from streamguard.monitoring.web.page import page
from streamguard.monitoring.web.views import Query, Views

Text = Callable[[], tuple[HTTPStatus, bytes]]

_LONGEST_QUERY, _MOST_WORDS = 500, 20
_PAGE, _LARGEST_PAGE = 50, 1000
_WAIT_FOR_WORKERS = 15.0  # seconds
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def application(views: Views, executor: LoopExecutor, access: AccessControl, texts: Mapping[str, Text]) -> flask.Flask:
    """`texts` are the pages of --metrics."""
    app = flask.Flask(__name__, static_folder=None)

    @app.before_request
    def check() -> None:
        access.check_host(request)
        if request.path not in ("/", "/healthz", "/readyz"):  # which tell nothing of any series
            access.check_site(request)
            if not access.admits(request):
                raise Unauthorized("This needs the monitor's token, as `Authorization: Bearer TOKEN`.")

    @app.get("/")
    def document() -> Response:
        """It asks for the token, so it comes with the refusal too."""
        html, packed, policy = page()
        headers = {"Content-Security-Policy": policy} | ({"Content-Encoding": "gzip"} if _takes_gzip() else {})
        return Response(packed if _takes_gzip() else html, 200 if access.admits(request) else 401, headers, "text/html")

    def text() -> Response:
        status, body = texts[request.path]()
        return _packed(body, status, "text/plain; version=0.0.4; charset=utf-8")

    def api(view: Callable[..., Any]) -> Callable[..., Response]:
        def answer(**parts: str) -> Response:
            with executor.throttled():
                if (content := view(**parts)) is None:
                    raise NotFound("This monitor knows no such series; another worker may.")
                return content if isinstance(content, Response) else _json(content)

        return answer

    def enter() -> Response:
        if request.mimetype != "application/json":  # which no form on another site can send
            raise UnsupportedMediaType("An entry is a JSON object, sent as application/json.")
        try:
            entry = views.enter(orjson.loads(request.get_data()))
        except ValueError as error:
            raise BadRequest(f"That is no entry: {error}.") from None
        deadline = time.monotonic() + _WAIT_FOR_WORKERS
        while not (in_force := views.is_in_force(entry)) and time.monotonic() < deadline:
            time.sleep(0.05)
        return _json(views.receipt(entry), HTTPStatus.CREATED if in_force else HTTPStatus.ACCEPTED)

    for path in texts:
        app.add_url_rule(path, path, text)
    for path, view in {
        "status": views.status,
        "series": lambda: views.series(_query()),
        "series/<series_id>": lambda series_id: views.one_series(series_id, "plot" in request.args),
        "events": lambda: views.events(_query(), request.args.get("show", "all")),
        "entries": lambda: views.entries(_query(), request.args.get("show", "all")),
        "logbook": views.logbook,
    }.items():
        app.add_url_rule(f"/api/{path}", path, api(view))  # type: ignore[arg-type]
    app.add_url_rule("/api/logbook", "enter", api(enter), methods=["POST"])
    app.register_error_handler(HTTPException, lambda error: _json({"error": error.description}, error.code))
    app.register_error_handler(StreamguardError, lambda error: _json({"error": str(error)}, 503))
    app.after_request(_finished)
    return app


def _query() -> Query:
    words = request.args.get("q", "")
    if len(words) > _LONGEST_QUERY or len(words.split()) > _MOST_WORDS:
        raise BadRequest(f"A search has at most {_LONGEST_QUERY} characters and {_MOST_WORDS} words.")
    return Query(words, _count("offset", 0, 10**9), _count("limit", _PAGE, _LARGEST_PAGE))


def _count(name: str, default: int, most: int) -> int:
    text = request.args.get(name, str(default))
    if not (text.isdecimal() and len(text) < 12 and int(text) <= most):
        raise BadRequest(f"`{name}` is a whole number of at most {most:,}.")
    return int(text)


def _json(content: Any, status: int = HTTPStatus.OK) -> Response:
    body = orjson.dumps(content, lambda array: array.tolist(), orjson.OPT_SERIALIZE_NUMPY)
    return _packed(body, status, "application/json")


def _packed(body: bytes, status: int, kind: str) -> Response:
    if len(body) > 2000 and _takes_gzip():
        return Response(gzip.compress(body, 1), status, {"Content-Encoding": "gzip"}, content_type=kind)
    return Response(body, status, content_type=kind)


def _takes_gzip() -> bool:
    return bool(request.accept_encodings["gzip"])


def _finished(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
