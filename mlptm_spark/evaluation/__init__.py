"""Measuring models and results: perplexity, coherence, gold answers and the `evaluate` job."""
