"""Query likelihood: a document's score is the sum of the query words' log-probabilities in it.

P(word | document) = lambda (count + mu P(word | collection)) / (length + mu) + (1 - lambda) P(word
| the document's mixture).

`basic` and `unigram` are equations 24 and 25 of Vulić et al. 2015. The default method, `auto`, is
in `searching.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.vectors.sparse_vectors import SparseVectors, index_in, row_chunks
from mlptm_spark.vectors.words import WordFrequencies, count_words

_MU = np.float32(2000)
# By `--method`, lambda: the share of a document's own words. Its topics have the rest.
METHODS = {"basic": 0.0, "unigram": 0.3, "unigram-basic": 1.0}


class Queries(NamedTuple):
    """A block of queries, ready to be scored."""

    counts: csr_array  # (queries, words)
    words: pa.Array  # the block's distinct words that can be scored
    background: np.ndarray  # (words,): each one's probability in the whole collection
    by_topic: np.ndarray  # (words, topics): P(word | topic); zeros if the model lacks it


@dataclass(frozen=True)
class Retrieval:
    """Scores queries against the blocks of one collection."""

    word_weight: float  # lambda
    model: MixtureEncoder
    token_counts: WordFrequencies  # over all documents

    def parse(self, lang: str, texts: pa.Array) -> Queries:
        """A word whose probability would be 0 in every document is left out."""
        counts = count_words(texts)
        background = self.token_counts.counts_of(counts.columns) / self.token_counts.total
        ids = index_in(counts.columns, self.model.vocabulary.words_of(lang))
        known = (ids >= 0) & (self.word_weight < 1)
        by_topic = np.zeros((len(ids), len(self.model.topic_ids)), np.float32)
        by_topic[known] = self.model.word_probabilities(lang, ids[known])
        kept = np.flatnonzero(known | (background * self.word_weight > 0))
        return Queries(
            counts.matrix[:, kept],
            counts.columns.take(kept),
            background[kept].astype(np.float32),
            by_topic[kept],
        )

    def scores(
        self, queries: Queries, words: SparseVectors, mixtures: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Tiles of (queries, documents), for one block's word counts and (documents, topics).

        A query or a document with no word gets -inf. A document with no mixture takes the prior's.
        """
        lengths = words.matrix.sum(axis=1)
        scales = np.float32(self.word_weight) / (lengths + _MU)
        prior = np.float32(self.model.prior_mixture)
        mixtures = np.where(mixtures.any(axis=1, keepdims=True), mixtures, prior)
        mixtures *= np.float32(1 - self.word_weight)
        postings = words.reindexed(queries.words).T.tocsr()
        for chunk in row_chunks(queries.counts.shape[0], len(words)):
            counts = queries.counts[chunk]
            used = np.unique(counts.indices)
            tile = np.zeros((counts.shape[0], len(words)), "f4")
            for batch in (used[part] for part in row_chunks(len(used), len(words))):
                probabilities = postings[batch].toarray()  # (words, documents)
                probabilities += _MU * queries.background[batch, None]
                probabilities *= scales
                probabilities += queries.by_topic[batch] @ mixtures.T
                tile += counts[:, batch] @ np.log(probabilities)
            tile[np.diff(counts.indptr) == 0] = tile[:, lengths == 0] = -np.inf
            yield tile
