"""Prose to words.

The `tokenizer` applies `cleaning`, then `folding` and `respelling`, then `segmenting` with the
`analysers`. `written_words` and `phrases` keep what people would read.
"""
