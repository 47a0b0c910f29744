"""The five applications: lexicon, match, cluster, classify and search."""
