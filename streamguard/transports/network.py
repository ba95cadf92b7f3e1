"""What the clients of MQTT, Prometheus and the schema registry share: addresses, TLS, and how a failure is told."""

import base64
import logging
import re
import ssl
from collections.abc import Mapping
from typing import NamedTuple

from streamguard.core.errors import SettingsError

_log = logging.getLogger("streamguard")
_ADDRESS = re.compile(r"([^:]+)://([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?(?:/(.*))?", re.DOTALL)
_TLS_KEYS = ("ca-file", "cert-file", "key-file", "key-password")


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, url: str, ports: Mapping[str, int], table: str) -> "Address":
        """`ports` has the default for each scheme. A wrong address is never shown, as it may hold a password."""
        found = _ADDRESS.fullmatch(url)
        if found and 0 < (port := int(found[3] or ports[found[1]])) < 2**16:
            return cls(found[1], found[2].strip("[]"), port, found[4] or "")
        if "@" in url:
            raise SettingsError(
                f"A {table}:// address takes no credentials: put them in the [{table}] table of the settings file, "
                f"or in STREAMGUARD_{table.upper()}_USERNAME and STREAMGUARD_{table.upper()}_PASSWORD."
            )
        raise SettingsError(f"A {table}:// address must begin with HOST:PORT.")

    @property
    def server(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def tls_context(login: Mapping[str, str]) -> ssl.SSLContext:
    """Verifies the server and its name, against `ca-file` or else the system's authorities."""
    ca_file, cert_file, key_file, key_password = map(login.get, _TLS_KEYS)
    files = ca_file
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            files = f"{cert_file} and its key"
            context.load_cert_chain(cert_file, key_file, lambda: key_password or "")  # or it would ask the terminal
    except OSError as error:
        raise SettingsError(f"Cannot load {files} for TLS: {cause_of(error)}.") from None
    return context


def login_headers(login: Mapping[str, str]) -> dict[str, str]:
    """For a request over HTTP."""
    headers = {"X-Scope-OrgID": login["tenant"].strip()} if "tenant" in login else {}
    if "token" in login:
        headers["Authorization"] = f"Bearer {login['token'].strip()}"
    elif login.keys() & {"username", "password"}:
        pair = f"{login.get('username', '')}:{login.get('password', '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        raise SettingsError("A token and a tenant must each be one line of ASCII.")
    return headers


def cause_of(error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
    return str(getattr(error, "strerror", None) or error or "the connection was lost").rstrip(".")


class Outage:
    """Says once that a server is in trouble, and once that it is back."""

    def __init__(self, server: str) -> None:
        self._server = server
        self.cause: str | None = None

    def begin(self, cause: str) -> None:
        if cause != self.cause:
            _log.warning("%s is not available: %s. Waiting for it.", self._server, cause)
        self.cause = cause

    def end(self) -> None:
        if self.cause:
            _log.warning("%s is back.", self._server)
        self.cause = None
