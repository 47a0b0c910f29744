"""Function words that a sample of a corpus shows, beyond those of the bundled lists."""

import numpy as np

from mlptm_spark.strings.tokens import Tokens, is_among
from mlptm_spark.text.words.analysers import LEFT_OUT

_LEAST_TOKENS = 20_000  # in a sample, for its counts to tell anything
_LEAST_DOCUMENTS = 100
# A function word is common and short, and about as many documents have it as chance would give.
_LEAST_SHARE = 0.0007  # of the tokens
_LONGEST = 6  # letters
_LEAST_SPREAD = 0.75
_LEAST_REPEATS = 0.3  # of a word in the document of an average token
_LONGEST_IN_SHORT_TEXTS = 3
_MOST_WORDS = 80
# An English function word is one of another language too if it stands beside that language's
# function words at least so often, relative to other words.
_LEAST_COMPANY = 0.6
_LEAST_OCCURRENCES = 3


def spread(
    shares: np.ndarray, documents: np.ndarray, lengths: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """(words,): each one's `documents`, over as many as chance would give its share of the tokens.

    `weights` says how many documents have each of the `lengths`.
    """
    return np.asarray(documents / (-np.expm1(np.outer(-shares, lengths)) @ weights))


def found_function_words(documents: Tokens) -> set[str]:
    """For a language that has no list."""
    lengths = documents.lengths
    if len(lengths) < _LEAST_DOCUMENTS or lengths.sum() < _LEAST_TOKENS:
        return set()
    counts = documents.counts().tocsc()
    shares = counts.sum(axis=0) / lengths.sum()
    common = np.flatnonzero(shares >= _LEAST_SHARE)
    spreads = spread(shares[common], np.diff(counts.indptr)[common], lengths, np.ones(len(lengths)))
    common = common[spreads >= _LEAST_SPREAD]
    common = common[np.argsort(-shares[common], kind="stable")]
    # A word that a document would seldom have twice cannot show bursts, so it must be shorter.
    may_burst = shares[common] * (lengths**2).sum() / lengths.sum() >= _LEAST_REPEATS
    longest = np.where(may_burst, _LONGEST, _LONGEST_IN_SHORT_TEXTS)
    words = zip(documents.words.take(common).to_pylist(), longest, strict=True)
    return set([x for x, most in words if len(x) <= most and not x.isdecimal()][:_MOST_WORDS])


def stray_english_words(sample: Tokens, own: frozenset[str], english: frozenset[str]) -> set[str]:
    """English function words that a language has only in names and quotations.

    French keeps `but` and `or`, which are its own nouns, and loses `the` and `you`.
    """
    if own and not any(word.isascii() for word in own):  # it has another script
        return set(english)
    is_own = is_among(sample.words, own | {LEFT_OUT})
    is_english = is_among(sample.words, english)
    marks = (is_own & ~is_english)[sample.codes]
    if len(marks) < _LEAST_TOKENS or not marks.any():
        return set()
    has_company = np.r_[marks[1:], False] | np.r_[False, marks[:-1]]
    usual = has_company[~marks].mean()
    counts = np.bincount(sample.codes, minlength=len(sample.words))
    in_company = np.bincount(sample.codes, has_company, len(sample.words))
    is_stray = (counts >= _LEAST_OCCURRENCES) & (in_company < _LEAST_COMPANY * usual * counts)
    return set(sample.words.filter(is_stray & is_english & ~is_own).to_pylist())
