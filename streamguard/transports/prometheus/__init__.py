"""Prometheus, or any server with its query API, as a source."""

from streamguard.transports.prometheus.source import Follower

__all__ = ["Follower"]
