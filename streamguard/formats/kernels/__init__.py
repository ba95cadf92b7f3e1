"""The compiled loops: bytes to records and cells, and cells to times and numbers. They call one another, so they
share this folder, on which their cache is keyed.

A loop that passes arrays to steps is itself a step: in a kernel, numba would count references at each call.
"""
