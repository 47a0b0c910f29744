"""Sparse vectors, near pairs and rankings. No Spark, and no files.

- A *tile* is a dense float32 array of scores: some rows of one set of vectors against all of
  another. Higher is better, and -inf marks a pair that must not be ranked.
- An item's *hubness* is its mean similarity to its nearest neighbours. CSLS subtracts it from a
  similarity; see `neighbours`.
"""
