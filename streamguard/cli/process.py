"""Prepares the standard streams, the interpreter and the allocator, as only the program itself may."""

import atexit
import ctypes
import gc
import io
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h


def prepare() -> None:
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller: the next file to be opened would take its number
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r+"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and no matrix here is large
    # Imports make many objects and no garbage, and at exit the system frees everything at once.
    gc.disable()
    atexit.register(gc.freeze)
    # Each batch needs the memory that the last one freed. Were it given back, every page would be faulted in again.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def collect_from_here() -> None:
    """Once the imports are done: look for garbage again, but never among what they made."""
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()
