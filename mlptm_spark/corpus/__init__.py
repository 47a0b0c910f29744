"""From articles to a corpus: alignment, the vocabulary, and the `prepare` job."""
