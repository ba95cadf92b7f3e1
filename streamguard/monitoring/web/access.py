"""Access control. Without a token, only local clients may ask. Cross-site requests are always refused."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from werkzeug.exceptions import Forbidden
from werkzeug.wrappers import Request

from streamguard.core.errors import SettingsError
from streamguard.core.settings import Settings


class AccessControl:
    def __init__(self, settings: Settings) -> None:
        assert settings.web
        self._token = (settings.web_token or "").strip().encode()
        self._public = urlsplit(settings.web_url or "")
        is_local = _is_loopback(settings.web.host) and (not settings.web_url or _is_loopback(self._public.hostname))
        if not (self._token or is_local):
            raise SettingsError(
                f"Others could reach the live page at {settings.web_url or settings.web}, so it needs a token: "
                "set STREAMGUARD_WEB_TOKEN to a long secret."
            )
        if not (self._token.isascii() and self._token.decode().isprintable()):
            raise SettingsError("STREAMGUARD_WEB_TOKEN must be printable ASCII, as it travels in a header.")

    def check_host(self, request: Request) -> None:
        """Defends against DNS rebinding. With a token that is needless, as the other site does not know it."""
        if not (self._token or _is_loopback(_host_of("//" + request.headers.get("Host", "")))):
            raise Forbidden("Without STREAMGUARD_WEB_TOKEN, the page answers only to localhost and 127.0.0.1.")

    def check_site(self, request: Request) -> None:
        origin, own = request.headers.get("Origin"), (request.headers.get("Host"), self._public.netloc)
        site = request.headers.get("Sec-Fetch-Site")  # a browser's own word, which holds behind a proxy too
        if (
            site not in ("same-origin", "none")
            if site
            else origin and origin.partition("://")[2] not in filter(None, own)
        ):
            raise Forbidden("Requests from other sites are refused.")

    def admits(self, request: Request) -> bool:
        """The token is never a cookie, so a browser does not send it of its own accord."""
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        return not self._token or (scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token))


def _host_of(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
