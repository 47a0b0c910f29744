"""Query likelihood: a document's score is the sum of the query words' log-probabilities in it.

P(word | document) = lambda (count + mu P(word | collection)) / (length + mu) + (1 - lambda) P(word
| the document's mixture).

`basic` and `unigram` are equations 24 and 25 of Vulić et al. 2015. The default, `auto`, has the
same form, but expands each query word: its translations and near spellings count as the word. Its
weights were chosen with held-out articles' titles as queries; see docs/accuracy.md.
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
from mlptm_spark.similarity.ranking import top_k
from mlptm_spark.similarity.sparse_vectors import SparseVectors, dense_product, index_in, row_chunks
from mlptm_spark.similarity.translations import Translations
from mlptm_spark.similarity.words import WordFrequencies, count_words, strip_accents

# The weights in a query word's expansion, where the lexicon's translations weigh 1 times their own.
_SAME_SPELLING_WEIGHT = 0.5
_NEAR_SPELLING_WEIGHT = 0.3
# A near spelling's own weight is ((similarity - _MIN_SIMILARITY) / (1 - _MIN_SIMILARITY)) **
# _SIMILARITY_POWER.
_MIN_SIMILARITY = 0.6
_SIMILARITY_POWER = 2.0
_MAX_NEAR_SPELLINGS = 10  # of one word
_MIN_LETTERS = 4  # a shorter word gets no near spellings
_LEAD_BOOST = 2.0  # extra weight on a document's first words; see `count_words`


class Method(NamedTuple):
    """The parameters of one `--method` of `search`."""

    word_weight: float  # lambda: the share of a document's own words; its topics have the rest
    mu: float | None  # Dirichlet smoothing; None for the mean length of a document
    expands_queries: bool = False  # if so, accents are also ignored and first words boosted


METHODS = {
    "auto": Method(0.7, None, expands_queries=True),
    "basic": Method(0.0, 2000),
    "unigram": Method(0.3, 2000),
    "unigram-basic": Method(1.0, 2000),
}


class Queries(NamedTuple):
    """A block of queries, ready to be scored. "Words" are the distinct words of the block."""

    counts: csr_array  # (queries, words), of the words that can be scored
    expansions: SparseVectors  # (words, document words): how much each counts as the query word
    background: np.ndarray  # (words,): each expansion's probability in the whole collection
    by_topic: np.ndarray  # (words, topics): P(word | topic); zeros if the model lacks it


def document_words(texts: pa.Array, method: Method) -> SparseVectors:
    """(documents, words): the counts that queries are matched against.

    A method that translates also boosts a document's first words and ignores accents.
    """
    if not method.expands_queries:
        return count_words(texts)
    counts = count_words(texts, _LEAD_BOOST)
    return counts.times(_one_hot(strip_accents(counts.columns)))


def _one_hot(names: pa.Array) -> SparseVectors:
    """A row for each name, with a 1 in the column of that name."""
    return SparseVectors.of(len(names), np.arange(len(names)), names, np.ones(len(names)))


@dataclass(frozen=True)
class Retrieval:
    """Scores queries in one language against the blocks of one collection."""

    method: Method
    model: MixtureEncoder
    lang: str  # of the queries
    translations: Translations | None
    token_counts: WordFrequencies  # of `document_words`, over all documents
    document_count: int

    def parse(self, texts: pa.Array) -> Queries:
        """Look up and expand the queries' words.

        A word whose probability would be 0 in every document is left out.
        """
        counts = count_words(texts)
        expansions = self._expand(counts.columns)
        frequencies = self.token_counts.counts_of(expansions.columns)
        background = expansions.matrix @ frequencies / self.token_counts.total
        ids = index_in(counts.columns, self.model.vocabulary.words_of(self.lang))
        known = (ids >= 0) & (self.method.word_weight < 1)
        by_topic = np.zeros((len(ids), len(self.model.topic_ids)), np.float32)
        by_topic[known] = self.model.word_probabilities(self.lang, ids[known])
        kept = np.flatnonzero(known | (background * self.method.word_weight > 0))
        return Queries(
            counts.matrix[:, kept],
            expansions.take(kept),
            background[kept].astype(np.float32),
            by_topic[kept],
        )

    def scores(
        self, queries: Queries, words: SparseVectors, mixtures: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Tiles of (queries, documents), for one block's `document_words` and (documents, topics).

        A query or a document with no word gets -inf. A document with no mixture takes the prior's.
        """
        mu = np.float32(self.method.mu or self.token_counts.total / self.document_count)
        lengths = words.matrix.sum(axis=1)
        scales = np.float32(self.method.word_weight) / (lengths + mu)
        prior = np.float32(self.model.prior_mixture)
        mixtures = np.where(mixtures.any(axis=1, keepdims=True), mixtures, prior)
        mixtures *= np.float32(1 - self.method.word_weight)
        expansions = queries.expansions.reindexed(words.columns)
        postings = words.matrix.T.tocsr()
        for chunk in row_chunks(queries.counts.shape[0], len(words)):
            counts = queries.counts[chunk]
            used = np.unique(counts.indices)
            tile = np.zeros((counts.shape[0], len(words)), "f4")
            for batch in (used[part] for part in row_chunks(len(used), len(words))):
                probabilities = dense_product(expansions[batch], postings)  # (words, documents)
                probabilities += mu * queries.background[batch, None]
                probabilities *= scales
                probabilities += queries.by_topic[batch] @ mixtures.T
                tile += counts[:, batch] @ np.log(probabilities)
            tile[np.diff(counts.indptr) == 0] = tile[:, lengths == 0] = -np.inf
            yield tile

    def _expand(self, words: pa.Array) -> SparseVectors:
        """(query words, document words): the weight with which each counts as the query word."""
        if not self.method.expands_queries:
            return _one_hot(words)
        unaccented = strip_accents(words)
        parts = [(_one_hot(unaccented), _SAME_SPELLING_WEIGHT)]
        parts.append((near_spellings(unaccented, self.token_counts.words), _NEAR_SPELLING_WEIGHT))
        if self.translations:
            parts.append((self.translations.look_up(words), 1.0))
        return SparseVectors.summed([part.scaled(weight) for part, weight in parts])


def near_spellings(words: pa.Array, among: pa.Array) -> SparseVectors:
    """(words, among): a weight for each word's most similar other spellings, such as cognates.

    Only words with the same first letter are compared. Short words and those with digits get none.
    """
    initials = [pc.utf8_slice_codeunits(each, 0, 1) for each in (words, among)]
    distinct = initials[0].unique()
    groups = [_indices_by_value(index_in(each, distinct), len(distinct)) for each in initials]
    eligible = np.asarray(pc.match_substring_regex(words, rf"^\D{{{_MIN_LETTERS},}}$"))
    asked, known = (each.to_numpy(zero_copy_only=False) for each in (words, among))
    cells = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for rows, columns in zip(*groups, strict=True):
        rows = rows[eligible[rows]] if len(columns) else rows[:0]
        for batch in (rows[chunk] for chunk in row_chunks(len(rows), len(columns))):
            similarities = cdist(asked[batch], known[columns], scorer=Indel.normalized_similarity)
            scores, found = top_k(np.where(similarities < 1, similarities, 0), _MAX_NEAR_SPELLINGS)
            near = scores > _MIN_SIMILARITY
            closeness = (scores[near] - _MIN_SIMILARITY) / (1 - _MIN_SIMILARITY)
            weights = closeness**_SIMILARITY_POWER
            cells.append((batch[np.nonzero(near)[0]], columns[found[near]], weights))
    rows, columns, weights = map(np.concatenate, zip(*cells, strict=True))
    return SparseVectors.of(len(words), rows, among.take(columns), weights)


def _indices_by_value(numbers: np.ndarray, count: int) -> list[np.ndarray]:
    """For each value from 0 to `count - 1`, the indices at which `numbers` has it."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.searchsorted(numbers[order], np.arange(count)))[1:]
