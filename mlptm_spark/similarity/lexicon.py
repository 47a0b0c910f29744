"""The default lexicon: words that occur alike, then judged by spelling, frequency and rivals.

The weights were chosen on the titles of training articles; see docs/applications.md.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist
from scipy.sparse import csr_array

from mlptm_spark.similarity.rows import Rows
from mlptm_spark.similarity.words import Tally, plain

SHORTLIST = 60
TRANSLATIONS = 8  # that the other jobs use for a word
_SPELLING, _UNLIKE_SPELLING, _FREQUENCY = 0.25, 0.3, 0.03
_RIVALS = 5
_OPENING = 80  # words
_TEMPERATURE, _NO_TRANSLATION = 0.04, 0.02
_PAIRS_AT_ONCE = 1 << 20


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


def occurrences(sides: pa.ListArray) -> Rows:
    """A row for each side, with its counts of word ids."""
    rows = np.asarray(sides.value_parent_indices())
    return Rows.of(len(sides), rows, sides.flatten(), np.ones(len(rows)))


def damped_occurrences(sides: pa.ListArray, other_lengths: np.ndarray) -> Rows:
    """Log counts, with the longer side scaled down to the shorter.

    Each side's opening follows as a row of its own, since articles agree most in how they start.
    """
    scales = np.minimum(1, other_lengths / np.asarray(sides.value_lengths()))
    counts = occurrences(pa.concat_arrays([sides, pc.list_slice(sides, 0, _OPENING)]))
    counts = counts.scaled(np.r_[scales, np.ones(len(sides))])
    return counts.holding(np.log1p(counts.matrix.data))


def judge(forward: Pairs, backward: Pairs, source: Tally, target: Tally) -> Pairs:
    """Score the pairs of both directions' shortlists, whose scores are cosines."""
    both = Pairs.joined(forward, backward.reversed())
    cells = both.sources.astype(np.int64) * len(target.words) + both.targets
    pairs = both.where(np.unique(cells, return_index=True)[1])
    alike = _spelling(plain(source.words), plain(target.words), pairs)
    shares = [np.log(each.counts / each.total) for each in (source, target)]
    scores = pairs.scores + _SPELLING * np.maximum(alike - _UNLIKE_SPELLING, 0)
    scores -= _FREQUENCY * np.abs(shares[0][pairs.sources] - shares[1][pairs.targets])
    pairs = pairs._replace(scores=scores)
    return pairs._replace(scores=scores - (_rivalry(pairs) + _rivalry(pairs.reversed())) / 2)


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


def _spelling(sources: pa.Array, targets: pa.Array, pairs: Pairs) -> np.ndarray:
    first, second = (words.to_numpy(zero_copy_only=False) for words in (sources, targets))
    alike = np.zeros(len(pairs.sources), np.float32)
    for start in range(0, len(alike), _PAIRS_AT_ONCE):
        run = slice(start, start + _PAIRS_AT_ONCE)
        words = first[pairs.sources[run]], second[pairs.targets[run]]
        alike[run] = cpdist(*words, scorer=Indel.normalized_similarity)
    return alike
