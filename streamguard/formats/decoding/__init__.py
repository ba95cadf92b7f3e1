"""Runs the kernels over a flow of bytes, with the plan of each record, and gives readings and rejects."""
