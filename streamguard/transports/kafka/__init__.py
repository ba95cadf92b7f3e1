"""Kafka as a source, a sink, and the place where a consumer group keeps its state."""

from streamguard.transports.kafka.connections import Connections

__all__ = ["Connections"]
