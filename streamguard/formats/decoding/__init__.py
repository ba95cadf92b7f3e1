"""Runs the kernels over bytes or typed columns: `text` and `table` give records, and `decoder` gives their readings."""
