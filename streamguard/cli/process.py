"""Tunes the interpreter and the allocator, which only a program that owns its process may do."""

import atexit
import ctypes
import gc

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h


def tune() -> None:
    # Imports make many objects and no garbage, and at exit the system frees everything at once.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Each batch needs the memory that the last one freed. Were it given back, every page would be faulted in again.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
