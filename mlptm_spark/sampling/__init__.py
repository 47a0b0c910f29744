"""Collapsed Gibbs sampling, as numba kernels over flat arrays. Nothing here uses Spark.

Start with `state` (the arrays and their terms) and `samplers/` (each kind's conditional, as its
paper has it). `shared_mixture` and `correspondence` are the fast sweeps, which both draw through
`topic_draw`. The tests compare them with the plain Python of `reference`.
"""
