"""The trainers of the baseline kinds, a module each.

All work alike: in each round the driver broadcasts the parameters, every partition of the groups
returns its sums, and the driver makes the next parameters from those. See `partitions`.
"""
