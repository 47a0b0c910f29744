"""Query likelihood: a document scores the sum of the query words' log-probabilities in it.

`basic` and `unigram` are equations 24 and 25 of Vulić et al. 2015. The default has the same form,
with translations and near spellings standing in for each query word.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist
from scipy.sparse import csr_array

from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.similarity.ranking import best
from mlptm_spark.similarity.sparse_vectors import SparseVectors, bands, dense_product, places
from mlptm_spark.similarity.translations import Translations
from mlptm_spark.similarity.words import WordFrequencies, count_words, plain

_ITSELF, _SPELLING = 0.5, 0.3  # beside the lexicon's translations
_NEAR = 0.6
_NEAREST = 10
_SHARPNESS = 2.0
_SHORTEST = 4
_STRESS = 2.0


class Method(NamedTuple):
    words: float  # the weight of a document's own words, against its topics
    mu: float | None  # Dirichlet smoothing; None for the mean length of a document
    translates: bool = False


METHODS = {
    "auto": Method(0.7, None, translates=True),
    "basic": Method(0.0, 2000),
    "unigram": Method(0.3, 2000),
    "unigram-basic": Method(1.0, 2000),
}


class Queries(NamedTuple):
    counts: csr_array  # (queries, words), of the words that can be scored
    stand_ins: SparseVectors  # for each word, the collection's words that count as it
    background: np.ndarray  # their probability in the whole collection
    by_topic: np.ndarray  # (words, topics): P(word | topic), or zeros


def document_words(texts: pa.Array, method: Method) -> SparseVectors:
    if not method.translates:
        return count_words(texts)
    counts = count_words(texts, _STRESS)
    size = len(counts.columns)
    return counts.through(
        SparseVectors.of(size, np.arange(size), plain(counts.columns), np.ones(size))
    )


@dataclass(frozen=True)
class Retrieval:
    method: Method
    model: MixtureEncoder
    lang: str  # of the queries
    translations: Translations | None
    collection: WordFrequencies  # of `document_words`
    documents: int

    def queries(self, texts: pa.Array) -> Queries:
        counts = count_words(texts)
        stand_ins = self._stand_ins(counts.columns)
        background = (
            stand_ins.matrix @ self.collection.of(stand_ins.columns) / self.collection.total
        )
        ids = places(counts.columns, self.model.vocabulary.of(self.lang))
        known = (ids >= 0) & (self.method.words < 1)
        by_topic = np.zeros((len(ids), len(self.model.topic_ids)), np.float32)
        by_topic[known] = self.model.word_probabilities(self.lang, ids[known])
        kept = np.flatnonzero(known | (background * self.method.words > 0))
        return Queries(
            counts.matrix[:, kept],
            stand_ins.take(kept),
            background[kept].astype(np.float32),
            by_topic[kept],
        )

    def scores(
        self, queries: Queries, words: SparseVectors, mixtures: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Tiles of queries by documents. A query with no word left has no answer."""
        mu = np.float32(self.method.mu or self.collection.total / self.documents)
        lengths = words.matrix.sum(axis=1)
        own = np.float32(self.method.words) / (lengths + mu)
        prior = np.float32(self.model.prior_mixture)
        mixtures = np.where(mixtures.any(axis=1, keepdims=True), mixtures, prior)
        mixtures *= np.float32(1 - self.method.words)
        stand_ins = queries.stand_ins.over(words.columns)
        postings = words.matrix.T.tocsr()
        for band in bands(queries.counts.shape[0], len(words)):
            counts = queries.counts[band]
            used = np.unique(counts.indices)
            tile = np.zeros((counts.shape[0], len(words)), "f4")
            for some in (used[run] for run in bands(len(used), len(words))):
                chances = dense_product(stand_ins[some], postings)
                chances += mu * queries.background[some, None]
                chances *= own
                chances += queries.by_topic[some] @ mixtures.T
                tile += counts[:, some] @ np.log(chances)
            tile[np.diff(counts.indptr) == 0] = tile[:, lengths == 0] = -np.inf
            yield tile

    def _stand_ins(self, words: pa.Array) -> SparseVectors:
        each = np.arange(len(words))
        ones = np.ones(len(words))
        if not self.method.translates:
            return SparseVectors.of(len(words), each, words, ones)
        typed = plain(words)
        parts = [(SparseVectors.of(len(words), each, typed, ones), _ITSELF)]
        parts.append((near_spellings(typed, self.collection.words), _SPELLING))
        if self.translations:
            parts.append((self.translations.look_up(words), 1.0))
        return SparseVectors.summed([part.scaled(weight) for part, weight in parts])


def near_spellings(words: pa.Array, among: pa.Array) -> SparseVectors:
    """For each word, the others with its first letter that are spelled most like it, weighed."""
    starts = [pc.utf8_slice_codeunits(each, 0, 1) for each in (words, among)]
    distinct = starts[0].unique()
    groups = [_members(places(each, distinct), len(distinct)) for each in starts]
    spellable = np.asarray(pc.match_substring_regex(words, rf"^\D{{{_SHORTEST},}}$"))
    typed, known = (each.to_numpy(zero_copy_only=False) for each in (words, among))
    cells = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for rows, columns in zip(*groups, strict=True):
        rows = rows[spellable[rows]] if len(columns) else rows[:0]
        for some in (rows[band] for band in bands(len(rows), len(columns))):
            alike = cdist(typed[some], known[columns], scorer=Indel.normalized_similarity)
            scores, found = best(np.where(alike < 1, alike, 0), _NEAREST)
            near = scores > _NEAR
            weights = ((scores[near] - _NEAR) / (1 - _NEAR)) ** _SHARPNESS
            cells.append((some[np.nonzero(near)[0]], columns[found[near]], weights))
    rows, columns, weights = map(np.concatenate, zip(*cells, strict=True))
    return SparseVectors.of(len(words), rows, among.take(columns), weights)


def _members(numbers: np.ndarray, count: int) -> list[np.ndarray]:
    """The places that hold 0, those that hold 1, and so on."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.searchsorted(numbers[order], np.arange(count)))[1:]
