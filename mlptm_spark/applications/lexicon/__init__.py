"""`lexicon`: translations of words.

`word_vectors` describes each word by its groups, of which `context_sampling` may take a sample, or
by its topics. `word_ranking` scores one language's words against another's, by `word_scores` and
`induction` or by the papers' `word_measures`. `pivoting` joins languages through a third.
`word_lists` reads `--words`.
"""
