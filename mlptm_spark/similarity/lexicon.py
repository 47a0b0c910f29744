"""The default lexicon: words that occur alike, then judged by spelling, frequency and rivals.

The weights were chosen on training articles; see docs/accuracy.md.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.similarity.neighbours import to_csls
from mlptm_spark.similarity.sparse_vectors import SparseVectors, products
from mlptm_spark.similarity.words import WordFrequencies, plain

SHORTLIST = 40
TRANSLATIONS = 8  # that the other jobs use for a word
_SPELLING = 0.25
_UNLIKE_SPELLING = 0.3
_FREQUENCY = 0.02
_RIVALS = 5
_OPENING = 80  # words
_TEMPERATURE = 0.04
_NO_TRANSLATION = 0.02


class Pairs(NamedTuple):
    sources: np.ndarray  # word ids
    targets: np.ndarray
    scores: np.ndarray

    @staticmethod
    def joined(*parts: "Pairs") -> "Pairs":
        return Pairs(*map(np.concatenate, zip(*parts, strict=True)))

    def reversed(self) -> "Pairs":
        return Pairs(self.targets, self.sources, self.scores)

    def where(self, kept: np.ndarray) -> "Pairs":
        return Pairs(*(column[kept] for column in self))

    def best(self, top: int) -> tuple["Pairs", np.ndarray]:
        """Each source's best pairs in order, and their ranks."""
        ordered = self.where(np.lexsort((-self.scores, self.sources)))
        sizes = np.bincount(ordered.sources)
        ranks = np.arange(len(self.sources)) - (np.cumsum(sizes) - sizes)[ordered.sources] + 1
        return ordered.where(ranks <= top), ranks[ranks <= top].astype(np.int32)


def occurrences(sides: pa.ListArray, scales: np.ndarray | float = 1.0) -> SparseVectors:
    """A row for each side, with the logarithm of one more than each word id's count."""
    rows = np.asarray(sides.value_parent_indices())
    counts = SparseVectors.of(len(sides), rows, sides.flatten(), np.ones(len(rows))).scaled(scales)
    return counts.holding(np.log1p(counts.matrix.data))


def damped_occurrences(sides: pa.ListArray, other_lengths: np.ndarray) -> SparseVectors:
    """The longer side is scaled down to the shorter.

    Each side's opening follows as a row of its own, since articles agree most in how they start.
    """
    scales = np.minimum(1, other_lengths / np.asarray(sides.value_lengths()))
    both = pa.concat_arrays([sides, pc.list_slice(sides, 0, _OPENING)])
    return occurrences(both, np.r_[scales, np.ones(len(sides))])


class Candidates(NamedTuple):
    """Some words of one language, with all that they are compared by."""

    vectors: SparseVectors
    spellings: list[str]
    log_shares: np.ndarray  # of the language's tokens

    @classmethod
    def of(cls, vectors: SparseVectors, ids: np.ndarray, tally: WordFrequencies) -> Self:
        shares = np.log(tally.counts[ids] / tally.total, dtype=np.float32)
        return cls(vectors, plain(tally.words.take(ids)).to_pylist(), shares)


def likeness(left: Candidates, right: Candidates) -> Iterator[np.ndarray]:
    """Tiles of cosines, raised by like spelling and lowered by unlike frequency."""
    for band, tile in products(left.vectors, right.vectors):
        alike = cdist(left.spellings[band], right.spellings, scorer=Indel.normalized_similarity)
        _adjust(tile, alike, left.log_shares[band], right.log_shares)
        yield tile


@kernel
def _adjust(tile: np.ndarray, alike: np.ndarray, shares: np.ndarray, others: np.ndarray) -> None:
    for row in range(len(shares)):
        for column in range(len(others)):
            cosine = tile[row, column]
            score = cosine + _SPELLING * max(alike[row, column] - _UNLIKE_SPELLING, 0)
            score -= _FREQUENCY * abs(shares[row] - others[column])
            tile[row, column] = score if cosine > 0 else -np.inf


def rescore_by_csls(forward: Pairs, backward: Pairs) -> Pairs:
    """The pairs of both directions' shortlists, by CSLS."""
    both = Pairs.joined(forward, backward.reversed())
    cells = both.sources.astype(np.int64) << 32 | both.targets
    pairs = both.where(np.unique(cells, return_index=True)[1])
    scores = to_csls(pairs.scores.astype(float), _rivalry(pairs), _rivalry(pairs.reversed()))
    return pairs._replace(scores=scores)


def translations(pairs: Pairs) -> tuple[Pairs, Pairs]:
    """Each word's few best, in both directions. A weight is the mean of the two words' chances."""
    both = Pairs.joined(_chances(pairs), _chances(pairs.reversed()).reversed())
    summed = csr_array((both.scores / 2, (both.sources, both.targets))).tocoo()
    weighed = Pairs(summed.row, summed.col, summed.data)
    return weighed.best(TRANSLATIONS)[0], weighed.reversed().best(TRANSLATIONS)[0]


def _chances(pairs: Pairs) -> Pairs:
    """A source's add up to less than 1 where no translation stands out."""
    kept, _ = pairs.best(TRANSLATIONS)
    odds = np.exp((kept.scores.astype(float) - _NO_TRANSLATION) / _TEMPERATURE)
    return kept._replace(scores=odds / (1 + np.bincount(kept.sources, odds))[kept.sources])


def weight_of_rank(ranks: np.ndarray) -> np.ndarray:
    """Scores for `translations`, from a method whose own are on another scale."""
    return np.asarray(_NO_TRANSLATION + _TEMPERATURE * (2 - 2 * np.log(ranks)))


def _rivalry(pairs: Pairs) -> np.ndarray:
    """For each pair, the mean score of its source's best pairs."""
    kept, _ = pairs.best(_RIVALS)
    return np.asarray(np.bincount(kept.sources, kept.scores)[pairs.sources] / _RIVALS)
