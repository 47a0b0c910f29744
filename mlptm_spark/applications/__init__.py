"""The jobs that put a model to work: infer, lexicon, match, cluster, classify and search."""
