"""Judges each series alone. `judge.py` joins four parts, which know each other only by the records in `handover.py`."""

from streamguard.detection.detector import Detector

__all__ = ["Detector"]
