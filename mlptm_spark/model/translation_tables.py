"""BiTAM's translation tables, one for each topic, and inference with them.

A sentence pair has one topic. Each of its target words translates one of its source words, or the
*null word*, chosen evenly, as in IBM model 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.special import digamma, softmax

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.model.matrix_parts import PART_CELLS
from mlptm_spark.model.sentence_pairs import MOST_WORDS, SentencePairs, Sentences
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.outputs import Output

NULL_LINK = -1
# A topic's row gets so many tokens of the row of all topics, which with one topic changes nothing.
_POOLED_TOKENS = 20.0
_BACKGROUND_SHARE = 0.05  # of a target word's probability, which comes from its frequency alone
_MIXTURE_STEPS = 20

_Table = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class TranslationTables:
    """A *cell* is a source word, in a row, and a target word. The last row is the null word's."""

    row_starts: np.ndarray  # int64 (source words + 2,)
    targets: np.ndarray  # int32 (cells,): ascending within a row
    counts: np.ndarray  # float32 (cells, topics)
    target_shares: np.ndarray  # (target words,): of the target language's tokens

    @cached_property
    def rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.row_starts) - 1), np.diff(self.row_starts))

    @cached_property
    def probabilities(self) -> np.ndarray:
        """P(target word | source word, topic), as float32 (cells, topics)."""
        ones = np.ones(len(self.targets), np.float32)
        totals = csr_array((ones, np.arange(len(ones)), self.row_starts)) @ self.counts
        pooled = self.counts.sum(axis=1) / np.maximum(totals.sum(axis=1), 1e-30)[self.rows]
        smoothed = self.counts + np.float32(_POOLED_TOKENS) * pooled[:, None]
        return np.asarray(smoothed / (totals + np.float32(_POOLED_TOKENS))[self.rows], np.float32)

    def without_cells_below(self, count: float) -> Self:
        kept = np.flatnonzero(self.counts.sum(axis=1) >= count)
        starts = np.searchsorted(kept, self.row_starts)
        return type(self)(starts, self.targets[kept], self.counts[kept], self.target_shares)

    def log_likelihoods(self, pairs: SentencePairs) -> np.ndarray:
        """(pairs, topics): of each target sentence, given its source."""
        return _log_likelihoods(self._table, pairs.source, pairs.target)

    def expected_counts(self, pairs: SentencePairs, posteriors: np.ndarray) -> np.ndarray:
        """The next `counts`. `posteriors` (pairs, topics) has P(topic | pair)."""
        return _expected_counts(self._table, pairs.source, pairs.target, posteriors)

    def best_links(self, pairs: SentencePairs, posteriors: np.ndarray) -> np.ndarray:
        """By target token, the place of its likeliest source word in the line, or `NULL_LINK`."""
        return _best_links(self._table, pairs.source, pairs.target, posteriors)

    @property
    def _table(self) -> _Table:
        return self.row_starts, self.targets, self.probabilities, self.target_shares

    def write(self, words: tuple[pa.Array, pa.Array], topic_ids: np.ndarray, draft: Draft) -> None:
        """As `topic_translations`. `words` has both languages' by id."""
        sources = pa.concat_arrays([words[0], pa.nulls(1, pa.string())])
        for part, first in enumerate(range(0, len(self.counts), PART_CELLS)):
            cells, topics = np.nonzero(self.counts[first : first + PART_CELLS])
            cells += first
            columns = [
                topic_ids[topics],
                sources.take(self.rows[cells]),
                words[1].take(self.targets[cells]),
                self.counts[cells, topics],
                self.probabilities[cells, topics],
            ]
            table = pa.table(columns, schema=schemas.TOPIC_TRANSLATIONS)
            draft.write_table("topic_translations", table, part)

    @classmethod
    def read(cls, output: Output, vocabulary: Vocabulary, topic_ids: np.ndarray) -> Self:
        source, target = output.manifest["direction"]
        table = output.table("topic_translations")
        height = len(vocabulary.words_of(source))
        rows = pc.index_in(table["source_word"], vocabulary.words_of(source)).fill_null(height)
        columns = np.asarray(pc.index_in(table["target_word"], vocabulary.words_of(target)))
        keys, cells = np.unique(np.asarray(rows, np.int64) << 32 | columns, return_inverse=True)
        counts = np.zeros((len(keys), len(topic_ids)), np.float32)
        counts[cells, np.searchsorted(topic_ids, table["topic"])] = table["count"]
        words = output.table("vocabulary").filter(pc.field("lang") == target).sort_by("word_id")
        frequencies = words["count"].to_numpy()
        starts = np.searchsorted(keys >> 32, np.arange(height + 2))
        return cls(starts, keys.astype(np.int32), counts, frequencies / frequencies.sum())


def infer_topics(
    log_likelihoods: np.ndarray, groups: np.ndarray, tokens: np.ndarray, alpha: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Variational inference of each pair's P(topic), and of each group's pairs in each topic.

    `groups` has each pair's, and `tokens` (groups, topics) is the estimate to start from.
    """
    places = (groups, np.arange(len(groups)))
    membership = csr_array((np.ones(len(groups)), places), shape=(len(tokens), len(groups)))
    for _ in range(_MIXTURE_STEPS):
        posteriors = log_likelihoods + digamma(tokens + alpha)[groups]
        posteriors = softmax(posteriors, axis=1) if len(groups) else posteriors
        tokens = membership @ posteriors
    return posteriors, tokens


@inlined
def _look_up(
    table: _Table, sources: np.ndarray, word: int, cells: np.ndarray, sums: np.ndarray
) -> float:
    """Fill `cells` for the sources and the null word, and `sums` with P(word | sources, topic).

    A pair that the table lacks gets -1. Returns the weight of a cell's probability in the sums.
    """
    row_starts, targets, probabilities, target_shares = table
    weight = (1 - _BACKGROUND_SHARE) / (len(sources) + 1)
    for k in range(len(sums)):
        sums[k] = _BACKGROUND_SHARE * target_shares[word]
    for place in range(len(sources) + 1):
        row = np.int64(sources[place]) if place < len(sources) else len(row_starts) - 2
        cell = row_starts[row]
        size = row_starts[row + 1] - cell
        cells[place] = -1
        while size > 1:
            half = size // 2
            cell += half * (targets[cell + half] <= word)
            size -= half
        if size and targets[cell] == word:
            cells[place] = cell
            for k in range(len(sums)):
                sums[k] += weight * probabilities[cell, k]
    return weight


@kernel
def _log_likelihoods(table: _Table, source: Sentences, target: Sentences) -> np.ndarray:
    cells = np.empty(MOST_WORDS + 1, np.int64)
    sums = np.empty(table[2].shape[1])
    found = np.zeros((len(source.starts) - 1, len(sums)))
    for pair in range(len(found)):
        sources = source.words[source.starts[pair] : source.starts[pair + 1]]
        for token in range(target.starts[pair], target.starts[pair + 1]):
            _look_up(table, sources, target.words[token], cells, sums)
            for k in range(len(sums)):
                found[pair, k] += np.log(sums[k])
    return found


@kernel
def _expected_counts(
    table: _Table, source: Sentences, target: Sentences, posteriors: np.ndarray
) -> np.ndarray:
    probabilities = table[2]
    cells = np.empty(MOST_WORDS + 1, np.int64)
    sums = np.empty(probabilities.shape[1])
    counts = np.zeros_like(probabilities)
    for pair in range(len(posteriors)):
        sources = source.words[source.starts[pair] : source.starts[pair + 1]]
        for token in range(target.starts[pair], target.starts[pair + 1]):
            weight = _look_up(table, sources, target.words[token], cells, sums)
            for k in range(len(sums)):
                sums[k] = posteriors[pair, k] * weight / sums[k]
            for cell in cells[: len(sources) + 1]:
                for k in range(len(sums) if cell >= 0 else 0):
                    counts[cell, k] += sums[k] * probabilities[cell, k]
    return counts


@kernel
def _best_links(
    table: _Table, source: Sentences, target: Sentences, posteriors: np.ndarray
) -> np.ndarray:
    probabilities = table[2]
    cells = np.empty(MOST_WORDS + 1, np.int64)
    sums = np.empty(probabilities.shape[1])
    links = np.full(len(target.words), NULL_LINK, np.int32)
    for pair in range(len(posteriors)):
        sources = source.words[source.starts[pair] : source.starts[pair + 1]]
        for token in range(target.starts[pair], target.starts[pair + 1]):
            _look_up(table, sources, target.words[token], cells, sums)
            best = 0.0
            for place, cell in enumerate(cells[: len(sources) + 1]):
                score = 0.0
                for k in range(len(sums) if cell >= 0 else 0):
                    score += posteriors[pair, k] * probabilities[cell, k] / sums[k]
                if score > best:
                    best = score
                    links[token] = place if place < len(sources) else NULL_LINK
    return links
