"""Runs the application under waitress, which reads and writes on one thread, so that a slow client holds none."""

import logging
import socket
import threading
from collections.abc import Callable
from typing import Any

import waitress
from waitress import wasyncore

from streamguard.core.errors import StreamguardError
from streamguard.core.settings.metrics import Address

LARGEST_BODY = 64 << 10
_LIMITS = {
    "threads": 16,
    "connection_limit": 200,
    "channel_timeout": 20,
    "cleanup_interval": 2,
    "max_request_header_size": 32 << 10,
    "max_request_body_size": LARGEST_BODY,
    "outbuf_overflow": 32 << 20,  # beyond this it would need a temporary file
}


class Server:
    def __init__(self, address: Address) -> None:
        try:
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            self._socket = socket.create_server(address, family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            raise StreamguardError(f"The live page cannot be served on {address}: {cause}.") from None
        self.address = Address(address.host, self._socket.getsockname()[1])
        self._channels: dict[int, Any] = {}

    def serve(self, application: Callable[..., Any]) -> None:
        logging.getLogger("waitress").setLevel(logging.ERROR)
        self._server = waitress.create_server(
            application, self._channels, sockets=[self._socket], ident="streamguard", asyncore_use_poll=True, **_LIMITS
        )
        self._thread = threading.Thread(target=self._server.run, name="web", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.task_dispatcher.shutdown(timeout=1)
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join(2)
