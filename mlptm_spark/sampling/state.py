"""The arrays that a sampler works on.

A *vocabulary* is a set of words over which each topic has one distribution: BiLDA has one for each
language, MixLDA one in all.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

TOPIC_TYPE = FLAG_TYPE = np.uint16
CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]


def csr_arrays(matrix: csr_array) -> CsrArrays:
    """A sparse matrix in the form that a kernel can take: `data`, `indices` and `indptr`."""
    return matrix.data, matrix.indices, matrix.indptr


class Layout(NamedTuple):
    """Whole groups, end to end. A group is a run of sides, and a side a run of tokens."""

    rows: np.ndarray  # uint32 (tokens,): each token's row in `Counts.words`
    side_starts: np.ndarray  # int64 (sides + 1,): offsets into the tokens
    side_vocabularies: np.ndarray  # uint32 (sides,)
    group_starts: np.ndarray  # int64 (groups + 1,): offsets into the sides

    @property
    def groups(self) -> int:
        return len(self.group_starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.side_starts)

    @property
    def group_of_side(self) -> np.ndarray:
        return np.repeat(np.arange(self.groups), np.diff(self.group_starts))


class Sample(NamedTuple):
    """What was drawn for each token."""

    topics: np.ndarray  # uint16 (tokens,)
    flags: np.ndarray = np.zeros(0, FLAG_TYPE)  # its pivot; none outside correspondence models


class Counts(NamedTuple):
    """How many tokens of the whole corpus each topic holds. Rows are padded to whole vectors."""

    words: np.ndarray  # int32 or uint16 (rows, padded topics); with `extents`, the lists' cells
    totals: np.ndarray  # int64 (vocabularies, padded topics)
    extents: np.ndarray | None = None  # int64 (rows, 2): see `word_lists`


class Priors(NamedTuple):
    alpha: np.ndarray  # float64 (topics,)
    beta: np.ndarray  # float64 (vocabularies,)
    vocabulary_sizes: np.ndarray  # int64 (vocabularies,): the words in each vocabulary
    # What a token's own side counts for in its group's mixture. The model says 1; burn-in lowers
    # it, so that a side follows its counterparts. Powers of two keep the sums exact.
    own_side_weight: float = 1.0
    eta: float = 1.0  # SwitchLDA's prior on a topic's languages
    pivot: int = 0  # CorrLDA's pivot vocabulary
    sigma: float = 1.0  # the symmetric models' prior on a group's flags
    flags_by_length: bool = False  # instead of by `sigma` and the other flags
