"""`--web`: the live page and its API. The loop keeps what is recent, and a server's threads show it."""

from streamguard.monitoring.web.observer import LivePage

__all__ = ["LivePage"]
