"""Fits the alert rule."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and on a busy machine its threads spin
