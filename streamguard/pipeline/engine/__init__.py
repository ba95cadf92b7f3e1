"""The engine, and what only it needs: tables to records, eviction, and carrying state in and out."""

from streamguard.pipeline.engine.engine import Engine
from streamguard.pipeline.engine.learned import Learned

__all__ = ["Engine", "Learned"]
