"""Prometheus metrics and health endpoints. The loop keeps a small summary, and a scrape renders a copy of it."""

from streamguard.monitoring.metrics.observer import MetricsObserver

__all__ = ["MetricsObserver"]
