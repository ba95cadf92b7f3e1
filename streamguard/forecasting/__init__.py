"""Forecasts many steps ahead, from a few kilobytes of each series' past.

`memory` keeps that past as rows go by. `course` lays it on even grids, and `blend` forecasts each from the `naive`
forecasts that did best on it. Nothing but `memory` runs until a forecast is asked for.
"""

from streamguard.forecasting.course import Course
from streamguard.forecasting.stage import Forecaster, stages

__all__ = ["Course", "Forecaster", "stages"]
