"""From dumps and tables to a corpus: readers, alignment and the vocabulary."""
