"""Fits the alert rule."""
