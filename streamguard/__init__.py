"""A streaming anomaly monitor for live time series."""

__version__ = "0.1.0"
