"""Compiling numba kernels: the compiler, its cache on disk, and vector instructions."""
