"""Tiny corpora as a sampler sees them, and a test of what it draws."""

import numpy as np
from hypothesis import strategies as st
from scipy.stats import chisquare

from mlptm_spark.sampling.state import Counts, Layout, Priors
from mlptm_spark.sampling.vectors import padded

LANGUAGES, WORDS = 3, 3  # words in each language

any_groups = st.lists(
    st.dictionaries(
        st.integers(0, LANGUAGES - 1), st.lists(st.integers(0, WORDS - 1), max_size=9), min_size=1
    ),
    max_size=12,
)


def lay_out(groups):
    """From a list of groups, each its word ids by language number."""
    sides = [(lang, words) for group in groups for lang, words in group.items()]
    return Layout(
        np.array([lang * WORDS + word for lang, words in sides for word in words], np.uint32),
        np.cumsum([0, *(len(words) for _, words in sides)]),
        np.array([lang for lang, _ in sides], np.uint32),
        np.cumsum([0, *map(len, groups)]),
    )


def recount(layout, topics, topic_count, background=0):
    words = np.zeros((LANGUAGES * WORDS, padded(topic_count)), np.int32)
    words[:, :topic_count] = background
    np.add.at(words, (layout.rows, topics), 1)
    return Counts(words, words.reshape(LANGUAGES, WORDS, -1).sum(axis=1, dtype=np.int64))


def priors_of(alpha, **others):
    return Priors(np.array(alpha), np.array([0.3, 0.8, 0.5]), np.full(LANGUAGES, WORDS), **others)


def seeds(count):
    return np.random.default_rng(0).integers(2**63, size=count).tolist()


def fits(observed, chances):
    """A chi-squared test, with the rare cells pooled. What cannot happen must not."""
    if observed[chances == 0].any():
        return False
    observed, expected = observed[chances > 0], chances[chances > 0] * observed.sum()
    rare = expected < 5
    if rare.any():
        observed, expected = (np.r_[each[~rare], each[rare].sum()] for each in (observed, expected))
    return chisquare(observed, expected).pvalue > 1e-4
