"""The jobs that put a model to work: infer, lexicon, match, cluster, classify, index and search.

These modules read, distribute and write. The mathematics is in `similarity`, which also defines the
terms *block*, *tile* and *hubness*.
"""
