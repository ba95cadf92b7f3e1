"""Fetches schemas through the API of Confluent's Schema Registry."""

import json
import ssl
import time
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.registry import Schema
from streamguard.transports.kafka.client import TIMEOUT
from streamguard.transports.network import Outage, cause_of, login_headers, tls_context

_NO_SUCH = (40401, 40402, 40403)  # subject, version and schema; any other 404 is of a wrong address
_RETRY_AFTER = 1.0  # seconds


class RegistryDown(Exception):
    """It may come back, so the messages that need it wait."""


class _Unknown(Exception):
    pass


class Registry:
    def __init__(self, settings: Settings) -> None:
        self._url, login = str(settings.schema_registry).rstrip("/"), settings.registry
        self._name = f"The schema registry at {self._url}"
        self._tls = tls_context(login) if self._url.startswith("https:") else None
        self._headers = login_headers(login)
        self._outage, self._next_try = Outage(self._name), 0.0

    def schema(self, number: int) -> Schema | None:
        """None if the registry says that it has no such schema."""
        if time.monotonic() < self._next_try:
            raise RegistryDown
        try:
            found, query = self._get(f"schemas/ids/{number}"), ""
            if (kind := found.get("schemaType") or "AVRO") == "PROTOBUF":
                query = "format=serialized"
                found = self._get(f"schemas/ids/{number}?{query}")
                if ";" in found["schema"]:
                    raise StreamguardError(f"{self._name} gives Protobuf schemas only as text, not with {query}.")
            references: dict[str, str] = {}
            if kind != "JSON":
                self._gather(found, query, references, set())
        except _Unknown:
            return None
        return Schema(kind, found["schema"], references)

    def _gather(self, schema: Any, query: str, texts: dict[str, str], seen: set[str]) -> None:
        for each in schema.get("references") or ():
            if each["name"] not in seen:
                seen.add(each["name"])
                # A version that has been deleted is still served on request, for the messages that were written by it.
                path = f"subjects/{quote(each['subject'], safe='')}/versions/{int(each['version'])}"
                found = self._get(f"{path}?deleted=true&{query}".rstrip("&"))
                self._gather(found, query, texts, seen)
                texts[each["name"]] = found["schema"]

    def _get(self, path: str) -> Any:
        request = Request(f"{self._url}/{path}", headers={"Accept": "application/vnd.schemaregistry.v1+json"})
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)
        status, body = self._send(request)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise StreamguardError(f"{self._name} refuses {path} with HTTP {status}; check the [registry] settings.")
        is_unknown = status == HTTPStatus.NOT_FOUND and body.get("error_code") in _NO_SUCH
        if not (is_unknown or (status == HTTPStatus.OK and isinstance(body.get("schema"), str))):
            raise self._down(f"it answers with HTTP {status} and no schema")
        self._outage.end()
        if is_unknown:
            raise _Unknown
        return body

    def _send(self, request: Request) -> tuple[int, dict[str, Any]]:
        try:
            try:
                answer = urlopen(request, timeout=TIMEOUT, context=self._tls)
            except HTTPError as error:
                answer = error
            with answer:
                data = answer.read()
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", None)
            if isinstance(reason, ssl.SSLCertVerificationError):
                raise StreamguardError(f"{self._name} cannot be used: {cause_of(reason)}.") from None
            raise self._down(cause_of(reason if isinstance(reason, OSError) else error)) from None
        try:
            return answer.status, dict(json.loads(data))
        except (ValueError, TypeError):
            return answer.status, {}

    def _down(self, cause: str) -> RegistryDown:
        self._outage.begin(cause)
        self._next_try = time.monotonic() + _RETRY_AFTER
        return RegistryDown()
