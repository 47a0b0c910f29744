"""Collapsed Gibbs sampling, as numba kernels over flat arrays. Nothing here uses Spark.

Start with `state` (the arrays and their terms) and `samplers/` (each kind's conditional, as its
paper has it). `by_group/` and `by_word/` have the fast sweeps, which the tests compare with
the plain Python of `reference`.
"""
