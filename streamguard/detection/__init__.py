"""Judges each series alone."""

from streamguard.detection.detector import Detector

__all__ = ["Detector"]
