"""Tiny corpora as a sampler sees them, and a test of what it draws."""

import numpy as np
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import chisquare

from mlptm_spark.jit.simd import padded
from mlptm_spark.sampling.counting import copy_for_sampling
from mlptm_spark.sampling.state import Counts, Layout, Priors

LANGUAGES = 3
WORDS = 3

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


def recount(layout, topics, topic_count, background=0, lists=False):
    words = np.zeros((LANGUAGES * WORDS, padded(topic_count)), np.int32)
    words[:, :topic_count] = background
    np.add.at(words, (layout.token_rows, topics), 1)
    totals = words.reshape(LANGUAGES, WORDS, -1).sum(axis=1, dtype=np.int64)
    if not lists:
        return Counts(words, totals)
    rows, local_tokens = (
        np.arange(len(words), dtype=np.uint32),
        np.full(len(words), topic_count, np.int32),
    )
    return copy_for_sampling(
        csr_array(words[:, :topic_count]), totals, rows, local_tokens, lists=True
    )


def as_dense(counts):
    """The words' counts and the totals, read from the cells as their module describes them."""
    if counts.extents is None:
        return counts.words, counts.totals
    words = np.zeros((len(counts.extents), counts.totals.shape[1]), int)
    for row, (first, length) in zip(words, counts.extents, strict=True):
        if length < 0:
            row[:] = counts.words[first:][: len(row)]
        else:
            cells = counts.words[first:][:length]
            live = cells[cells >= 2**16]
            assert len(set(live % 2**16)) == len(live)
            row[live % 2**16] = live >> 16
    return words, counts.totals


def copy_of(arrays):
    return type(arrays)(*(None if each is None else each.copy() for each in arrays))


def priors_of(alpha, **others):
    return Priors(np.array(alpha), np.array([0.3, 0.8, 0.5]), np.full(LANGUAGES, WORDS), **others)


def seeds(count):
    return np.random.default_rng(0).integers(2**63, size=count).tolist()


def fits(observed, probabilities):
    """A chi-squared test, with the rare cells pooled. What cannot happen must not."""
    if observed[probabilities == 0].any():
        return False
    observed, expected = (
        observed[probabilities > 0],
        probabilities[probabilities > 0] * observed.sum(),
    )
    rare = expected < 5
    if rare.any():
        observed, expected = (np.r_[each[~rare], each[rare].sum()] for each in (observed, expected))
    return chisquare(observed, expected).pvalue > 1e-4
