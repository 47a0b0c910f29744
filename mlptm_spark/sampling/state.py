"""The arrays that a sampler works on, and the terms that this package uses for them.

- A *group* is the articles on one subject, at most one for each language. Each is a *side*.
- A *vocabulary* is a set of words over which each topic has one distribution. BiLDA has one for
  each language, MixLDA one in all.
- A word's *row* is its position in the matrix of words by topics.
- The *width* is the number of topics, rounded up to whole SIMD vectors. The padding holds zeros.
- In the correspondence models a token also has a *flag*, which names its *pivot*: the side that its
  topic comes from. An *own token* is one whose pivot is its own side.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

TOPIC_TYPE = np.uint16
FLAG_TYPE = np.uint16
CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # see `csr_arrays`
RowRange = tuple[int, int]  # the first row and the end of a slice; see `diagonals`
ALL_ROWS: RowRange = (0, 1 << 32)


def csr_arrays(matrix: csr_array) -> CsrArrays:
    """A sparse matrix in the form that a kernel can take: `data`, `indices` and `indptr`."""
    return matrix.data, matrix.indices, matrix.indptr


class Layout(NamedTuple):
    """The tokens of whole groups, stored end to end: group after group, and side after side."""

    token_rows: np.ndarray  # uint32 (tokens,): each token's row in `Counts.words`
    side_starts: np.ndarray  # int64 (sides + 1,): offsets into the tokens
    side_vocabularies: np.ndarray  # uint32 (sides,): the number of each side's vocabulary
    group_starts: np.ndarray  # int64 (groups + 1,): offsets into the sides

    @property
    def groups(self) -> int:
        return len(self.group_starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each side."""
        return np.diff(self.side_starts)

    @property
    def group_of_side(self) -> np.ndarray:
        return np.repeat(np.arange(self.groups), np.diff(self.group_starts))


class Sample(NamedTuple):
    """The current assignments: what was last drawn for each token."""

    topics: np.ndarray  # uint16 (tokens,)
    flags: np.ndarray = np.zeros(0, FLAG_TYPE)  # uint16 (tokens,); empty if the kind has no flags


class Counts(NamedTuple):
    """How many tokens of the whole corpus each topic holds, by word and by vocabulary.

    The words' counts are either a dense matrix or topic lists (see `topic_lists`).
    """

    # The counts by word and topic. Dense: int32 or uint16 (rows, width). Lists: their uint32 cells.
    words: np.ndarray
    totals: np.ndarray  # int64 (vocabularies, width)
    extents: np.ndarray | None = None  # int64 (rows, 2): each list's start and length, or None


class Priors(NamedTuple):
    """The hyperparameters of one sweep. Each kind reads those that it has."""

    alpha: np.ndarray  # float64 (topics,): the Dirichlet prior on a group's mixture
    beta: np.ndarray  # float64 (vocabularies,): the Dirichlet prior on a topic's words
    vocabulary_sizes: np.ndarray  # int64 (vocabularies,): V, the number of words in each
    # The weight of a token's own side in its group's topic counts. It is 1 in the model. Burn-in
    # lowers it, so that a side follows the group's other sides. Powers of two keep the sums exact.
    own_side_weight: float = 1.0
    eta: float = 1.0  # SwitchLDA's prior on a topic's languages
    pivot: int = 0  # CorrLDA's pivot vocabulary
    sigma: float = 1.0  # the symmetric models' prior on a group's flags
    flags_by_length: bool = False  # if so, a flag names a side in proportion to its length

    def base_coefficients(self, totals: np.ndarray) -> np.ndarray:
        """`alpha / (totals + V * beta)`, for `totals` (vocabularies, topics)."""
        return np.asarray(self.alpha / (totals + (self.beta * self.vocabulary_sizes)[:, None]))


class Sweep(Protocol):
    def __call__(
        self,
        layout: Layout,
        sample: Sample,
        counts: Counts,
        priors: Priors,
        seed: int,
        streams: int | None = None,
        rows: RowRange = ALL_ROWS,
    ) -> None:
        """Draw each token whose row is in `rows`, updating `sample` and `counts` in place."""
