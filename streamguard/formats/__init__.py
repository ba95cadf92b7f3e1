"""Bytes to readings, and rows to bytes.

The ways in are `files`, `stream`, `messages` and `frames`; the ways out are `encode` and `annotated_table`. Beneath
them, each folder uses only those after it: `history`, `binary`, `decoding`, `planning`, `kernels`.

Text is read in these steps:

- A scanner cuts bytes into *records* (a CSV row, a JSON object) and *cells* (its fields), without copying them.
- A record's *shape* is its header or its keys. Python works out a *plan* once for each shape: which cells hold the
  time, the series' name and the values.
- Kernels parse the cells by that plan, and the decoder turns them into *readings* (time, series, value). A record
  with a *fault* becomes a reject.
"""
