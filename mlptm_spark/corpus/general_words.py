"""*General* words: those that a corpus uses whatever the subject, as a manual does "click".

They would lead many topics. A word that is as common, but comes in bursts, marks a subject.
"""

from collections import Counter

import numpy as np

from mlptm_spark.text.languages.function_words import spread

_LEAST_DOCUMENTS = 500  # of a language; fewer may well be about a handful of subjects
COMMON_SHARE = 0.2  # of a language's documents, that a general word has
_LEAST_TOKEN_SHARE = 0.004  # a rarer word cannot lead many topics, however many long texts have it
_LEAST_SPREAD = 0.55
# If they would be more than this share of the tokens, the vocabulary is too small to spare them.
_MOST_TOKEN_SHARE = 0.3


def is_general(counts: np.ndarray, documents: np.ndarray, by_length: Counter[int]) -> np.ndarray:
    """(words,), from one language's counts of tokens and of documents.

    `by_length` says how many documents have each length.
    """
    general = np.zeros(len(counts), bool)
    if by_length.total() < _LEAST_DOCUMENTS:
        return general
    common = np.flatnonzero(documents > COMMON_SHARE * by_length.total())
    lengths, weights = np.array(sorted(by_length.items())).T
    shares = counts[common] / max(1, lengths @ weights)
    spreads = spread(shares, documents[common], lengths, weights)
    found = (spreads >= _LEAST_SPREAD) & (shares >= _LEAST_TOKEN_SHARE)
    general[common] = found & (shares[found].sum() <= _MOST_TOKEN_SHARE)
    return general
