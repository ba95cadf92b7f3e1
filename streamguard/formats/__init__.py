"""Bytes to readings, and rows to bytes.

The ways in are `files`, `stream`, `messages` and `frames`; the ways out are `encode` and `own_table`. Beneath them,
each folder uses only those after it: `history`, `binary`, `decoding`, `planning`, `kernels`.
"""
