"""Made-up pumps whose sensors go wrong in known ways."""

from streamguard.simulation.faults import ERROR_CODE, Planted
from streamguard.simulation.plant import Plant

__all__ = ["ERROR_CODE", "Plant", "Planted"]
