"""Bilingual lexicon induction, as `lexicon --method auto` does it.

Two words are likely translations if they occur in the same aligned groups. That cosine is raised by
similar spelling and lowered by different frequency, and CSLS then demotes hubs.

The weights were first chosen on the titles of training articles, and last on a French-English word
list that a language model wrote; see docs/accuracy.md. The spelling weight is still that of a
prototype, whose variants were picked while looking at the test dictionary. Counting an article's
lead apart did better on held-out training articles.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist
from scipy.sparse import csr_array

from mlptm_spark.applications.lexicon.context_sampling import corrected
from mlptm_spark.jit.compiler import kernel
from mlptm_spark.vectors.neighbours import to_csls
from mlptm_spark.vectors.sparse_vectors import SparseVectors, dot_products
from mlptm_spark.vectors.words import WordFrequencies, strip_accents

SHORTLIST = 40  # candidates of each word that are rescored by CSLS
MAX_TRANSLATIONS = 8  # of each word, that the other jobs use
_SPELLING_WEIGHT = 0.25  # of the spelling similarity that exceeds the threshold
_SPELLING_THRESHOLD = 0.3  # unrelated words share some letters too
_FREQUENCY_PENALTY = 0.02  # times the difference of the two words' log frequencies
_CSLS_NEIGHBOURS = 5
_LEAD_TOKENS = 80  # an article's first tokens, which also count as a context of their own
_TEMPERATURE = 0.04  # of the softmax that turns CSLS scores into probabilities
_NO_TRANSLATION = 0.02  # the score, in that softmax, of "none of these"


class WordPairs(NamedTuple):
    """Scored pairs of a source word and a target word, as three arrays of shape (pairs,)."""

    sources: np.ndarray  # word ids
    targets: np.ndarray
    scores: np.ndarray

    @staticmethod
    def joined(*parts: "WordPairs") -> "WordPairs":
        return WordPairs(*map(np.concatenate, zip(*parts, strict=True)))

    def reversed(self) -> "WordPairs":
        return WordPairs(self.targets, self.sources, self.scores)

    def where(self, kept: np.ndarray) -> "WordPairs":
        return WordPairs(*(column[kept] for column in self))

    def distinct(self) -> "WordPairs":
        """Each pair once, with its highest score."""
        ordered = self.where(np.argsort(-self.scores, kind="stable"))
        keys = ordered.sources.astype(np.int64) << 32 | ordered.targets
        return ordered.where(np.unique(keys, return_index=True)[1])

    def top_k(self, top: int) -> tuple["WordPairs", np.ndarray]:
        """Each source's `top` best pairs, sorted by source and score, and their ranks from 1."""
        ordered = self.where(np.lexsort((-self.scores, self.sources)))
        sizes = np.bincount(ordered.sources)
        ranks = np.arange(len(self.sources)) - (np.cumsum(sizes) - sizes)[ordered.sources] + 1
        return ordered.where(ranks <= top), ranks[ranks <= top].astype(np.int32)


def occurrences(sides: pa.ListArray, scales: np.ndarray | float = 1.0) -> SparseVectors:
    """(sides, word ids): log(1 + scale * count), with a scale for each side.

    A side is a group's article in one language, as a list of word ids.
    """
    rows = np.asarray(sides.value_parent_indices())
    counts = SparseVectors.of(len(sides), rows, sides.flatten(), np.ones(len(rows))).scaled(scales)
    return counts.with_values(np.log1p(counts.matrix.data))


def damped_occurrences(sides: pa.ListArray, other_lengths: np.ndarray) -> SparseVectors:
    """(2 * sides, word ids): `occurrences` of the whole sides, then of their leads.

    A side that is longer than its counterpart, whose length is in `other_lengths`, has its counts
    scaled down to that length. Leads get rows of their own since articles agree most in how they
    start.
    """
    scales = np.minimum(1, other_lengths / np.asarray(sides.value_lengths()))
    both = pa.concat_arrays([sides, pc.list_slice(sides, 0, _LEAD_TOKENS)])
    return occurrences(both, np.r_[scales, np.ones(len(sides))])


class WordFeatures(NamedTuple):
    """A block of one language's words, with all that `word_similarities` compares them by."""

    vectors: SparseVectors  # (words, contexts or topics), of length 1
    spellings: list[str]  # without accents
    log_frequencies: np.ndarray  # (words,): of each word's share of the language's tokens
    rates: np.ndarray  # (words,): the share of each word's groups that its vector has

    @classmethod
    def of(
        cls,
        vectors: SparseVectors,
        ids: np.ndarray,
        frequencies: WordFrequencies,
        rates: np.ndarray,
    ) -> Self:
        """`ids` names each vector's word. `frequencies` and `rates` are by word id."""
        logs = np.log(frequencies.counts[ids] / frequencies.total, dtype=np.float32)
        return cls(
            vectors, strip_accents(frequencies.words.take(ids)).to_pylist(), logs, rates[ids]
        )


def word_similarities(left: WordFeatures, right: WordFeatures) -> Iterator[np.ndarray]:
    """Tiles of cosines, raised by similar spelling and lowered by different frequency."""
    for chunk, cosines in dot_products(left.vectors, right.vectors):
        tile = corrected(cosines, left.rates[chunk], right.rates)
        spelling = cdist(left.spellings[chunk], right.spellings, scorer=Indel.normalized_similarity)
        _adjust(tile, spelling, left.log_frequencies[chunk], right.log_frequencies)
        yield tile


@kernel
def _adjust(tile: np.ndarray, spelling: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Adjust a tile of cosines in place. Words that never occur together get -inf.

    `spelling` has the tile's shape. `left` and `right` are the log frequencies of its rows' and
    columns' words.
    """
    for row in range(len(left)):
        for column in range(len(right)):
            cosine = tile[row, column]
            score = cosine + _SPELLING_WEIGHT * max(spelling[row, column] - _SPELLING_THRESHOLD, 0)
            score -= _FREQUENCY_PENALTY * abs(left[row] - right[column])
            tile[row, column] = score if cosine > 0 else -np.inf


def rescore_by_csls(forward: WordPairs, backward: WordPairs) -> WordPairs:
    """Every pair that either direction shortlisted, once, from source to target, scored by CSLS."""
    both = WordPairs.joined(forward, backward.reversed())
    keys = both.sources.astype(np.int64) << 32 | both.targets
    pairs = both.where(np.unique(keys, return_index=True)[1])
    scores = to_csls(pairs.scores.astype(float), _hubness(pairs), _hubness(pairs.reversed()))
    return pairs._replace(scores=scores)


def translation_weights(pairs: WordPairs) -> tuple[WordPairs, WordPairs]:
    """Each word's best translations, from source to target and from target to source.

    A pair's weight is the mean of P(target | source) and P(source | target).
    """
    both = WordPairs.joined(_probabilities(pairs), _probabilities(pairs.reversed()).reversed())
    summed = csr_array((both.scores / 2, (both.sources, both.targets))).tocoo()
    weighted = WordPairs(summed.row, summed.col, summed.data)
    return weighted.top_k(MAX_TRANSLATIONS)[0], weighted.reversed().top_k(MAX_TRANSLATIONS)[0]


def _probabilities(pairs: WordPairs) -> WordPairs:
    """P(target | source): a softmax over each source's best pairs and "none of these".

    So a source's probabilities add up to well below 1 where no translation stands out.
    """
    kept, _ = pairs.top_k(MAX_TRANSLATIONS)
    odds = np.exp((kept.scores.astype(float) - _NO_TRANSLATION) / _TEMPERATURE)
    return kept._replace(scores=odds / (1 + np.bincount(kept.sources, odds))[kept.sources])


def score_of_odds(odds: np.ndarray) -> np.ndarray:
    """The scores that `translation_weights` takes for these odds against no translation."""
    return np.asarray(_NO_TRANSLATION + _TEMPERATURE * np.log(odds))


def score_of_rank(ranks: np.ndarray) -> np.ndarray:
    """Scores on the scale that `translation_weights` expects, for a method with another scale.

    The probabilities that they lead to fall as 1 / rank squared.
    """
    return score_of_odds((np.e / ranks) ** 2)


def _hubness(pairs: WordPairs) -> np.ndarray:
    """(pairs,): the mean score of the best pairs of each pair's source word."""
    kept, _ = pairs.top_k(_CSLS_NEIGHBOURS)
    return np.asarray(np.bincount(kept.sources, kept.scores)[pairs.sources] / _CSLS_NEIGHBOURS)
