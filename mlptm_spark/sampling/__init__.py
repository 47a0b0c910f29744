"""Gibbs sampling: numba kernels over flat arrays, and their plain references. No Spark."""
