"""Sinks that write Parquet, in bounded memory."""

from streamguard.transports.parquet.growing import GrowingParquet
from streamguard.transports.parquet.sink import ParquetSink

__all__ = ["GrowingParquet", "ParquetSink"]
