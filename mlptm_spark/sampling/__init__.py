"""Numba kernels over flat arrays, and their plain twins. No Spark, no files."""
