"""How alike documents, queries and words are across languages. No Spark, and no files.

Four terms recur here and in `applications`:

- A *block* is as many documents, or words, as one Spark task holds at once.
- A *bundle* is the vectors of several blocks, among which one task seeks near pairs.
- A *tile* is a dense float32 array of scores, (some rows of one block, all rows of another).
  Two blocks are compared a tile at a time, so that all their scores never exist at once. Higher
  is better, and -inf marks a pair that must not be ranked.
- An item's *hubness* is its mean similarity to its nearest neighbours. CSLS subtracts it from a
  similarity; see `neighbours.py`.
"""
