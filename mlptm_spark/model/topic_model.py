"""The model that LDA and its relatives give, and inference with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.jit.simd import padded
from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.fold_in import MAX_STEPS, fold_in_all, mixed_counts, word_probabilities
from mlptm_spark.sampling.state import CsrArrays, csr_arrays
from mlptm_spark.vectors.largest_cells import best_by_row


@dataclass(frozen=True)
class TopicModel(MixtureEncoder):
    """Topics as counts of words, with Dirichlet priors. Columns follow `topic_ids`."""

    counts: csr_array  # float64 (word indices, topics)
    alpha: np.ndarray  # (topics,): the prior on a document's mixture
    beta: dict[str, float]  # by language: the prior on a topic's words
    one_vocabulary: bool = False  # whether equal strings are one word, whatever their language
    inference_steps: int = MAX_STEPS  # at most

    @cached_property
    def tokens_by_topic(self) -> np.ndarray:
        """How many training tokens each topic holds."""
        return np.asarray(self.counts.sum(axis=0))

    @property
    def topic_shares(self) -> np.ndarray:
        return np.asarray(self.tokens_by_topic / self.tokens_by_topic.sum())

    @property
    def prior_mixture(self) -> np.ndarray:
        return np.asarray(self.alpha / self.alpha.sum())

    def encode_document(self, lang: str, word_ids: np.ndarray) -> np.ndarray:
        if not len(word_ids):
            return self.prior_mixture.astype(np.float32)
        words, frequencies = np.unique(word_ids, return_counts=True)
        starts = np.array([0, len(words)])
        return np.asarray(
            self._mixtures(lang, (frequencies, words, starts), self.inference_steps)[0]
        )

    def encode(self, lang: str, counts: csr_array, steps: int | None = None) -> np.ndarray:
        steps = self.inference_steps if steps is None else steps
        return self._mixtures(lang, csr_arrays(counts.sorted_indices()), steps)

    def _mixtures(self, lang: str, counts: CsrArrays, steps: int) -> np.ndarray:
        frequencies, words, starts = counts
        rows = self.word_rows.row_of_index[self.vocabulary.span(lang)][words]
        documents = (frequencies.astype(np.int64), rows, starts.astype(np.int64))
        cells = csr_arrays(self._row_counts)
        return fold_in_all(documents, cells, self.beta[lang], self._scales[lang], self.alpha, steps)

    def tokens_by_document(self, mixtures: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        alpha = self.alpha.astype(np.float32)
        return np.asarray(np.maximum(mixtures * (lengths[:, None] + alpha.sum()) - alpha, 0))

    def word_probabilities(self, lang: str, word_ids: np.ndarray) -> np.ndarray:
        return self._probabilities(lang, word_ids)[:, : len(self.alpha)]

    def token_probabilities(self, lang: str, counts: csr_array, mixtures: np.ndarray) -> np.ndarray:
        rows = self.word_rows.row_of_index[self.vocabulary.span(lang)][counts.indices]
        shares = np.maximum(mixtures @ self._language_shares[lang], 1e-30)
        scaled = mixtures * self._scales[lang][: len(self.alpha)] / shares[:, None]
        cells = csr_arrays(self._row_counts)
        return mixed_counts(cells, rows, counts.indptr.astype(np.int64), self.beta[lang], scaled)

    def topic_counts(self, lang: str, word_ids: np.ndarray) -> csr_array:
        return self._row_counts[self.word_rows.row_of_index[self.vocabulary.span(lang)][word_ids]]

    def log_likelihood(self, lang: str, word_ids: np.ndarray, mixture: np.ndarray) -> float:
        """The log-probability of a document's tokens, given its mixture and their language."""
        words, frequencies = np.unique(word_ids, return_counts=True)
        probabilities = self.word_probabilities(lang, words) @ mixture
        return float(frequencies @ np.log(probabilities / (self._language_shares[lang] @ mixture)))

    def top_words(self, lang: str, top: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each topic, the ids of its most frequent words and their shares of its tokens."""
        by_topic = self.counts[self.vocabulary.span(lang)].tocsc()
        best = best_by_row(by_topic.data, by_topic.indptr[: len(self.alpha) + 1], top)
        totals = by_topic.sum(axis=0)
        return [(by_topic.indices[x], by_topic.data[x] / totals[k]) for k, x in enumerate(best)]

    def restricted_to(self, shared: Vocabulary) -> Self:
        own = self.vocabulary
        if own.has_same_ids(shared):
            return self
        words = {x: (shared if x in shared.languages else own).words_of(x) for x in own.languages}
        ids = {x: np.asarray(pc.index_in(words[x], own.words_of(x))) for x in words}
        counts = self.counts[np.concatenate([own.span(x).start + ids[x] for x in words])]
        return replace(self, vocabulary=Vocabulary.from_words(words), counts=counts)

    @cached_property
    def vocabulary_totals(self) -> np.ndarray:
        """The number of tokens in each vocabulary and topic, as (vocabularies, topics)."""
        return self.word_rows.totals(self._row_counts)[:, : len(self.alpha)]

    @cached_property
    def word_rows(self) -> WordRows:
        """The mapping from words to the rows and vocabularies that a sampler counts by."""
        return WordRows.of(self.vocabulary, self.one_vocabulary)

    @cached_property
    def _row_counts(self) -> csr_array:
        """The counts as (rows, topics). They differ from `counts` only in MixLDA."""
        return self.word_rows.merge(self.counts)

    @cached_property
    def _scales(self) -> dict[str, np.ndarray]:
        """By language, float32 (width,): 1 over P(word | topic)'s denominator; 0 in the padding."""
        topic_count = len(self.alpha)
        scales = {}
        for number, lang in enumerate(self.vocabulary.languages):
            v = self.word_rows.vocabulary_of_language[number]
            scales[lang] = np.zeros(padded(topic_count), np.float32)
            totals = self.vocabulary_totals[v]
            scales[lang][:topic_count] = 1 / (totals + self.word_rows.sizes[v] * self.beta[lang])
        return scales

    @cached_property
    def _language_shares(self) -> dict[str, np.ndarray]:
        """How much of each topic falls on a language's words: all of it, except in MixLDA."""
        shares = {}
        for lang, scales in self._scales.items():
            rows = self.word_rows.row_of_index[self.vocabulary.span(lang)]
            words_per_row = np.bincount(rows, minlength=self._row_counts.shape[0]).astype(float)
            mass = words_per_row @ self._row_counts + len(rows) * self.beta[lang]
            shares[lang] = mass * scales[: len(mass)]
        return shares

    def _probabilities(self, lang: str, words: np.ndarray) -> np.ndarray:
        """P(word | topic) for these word ids, as float32 (words, width)."""
        rows = self.word_rows.row_of_index[self.vocabulary.span(lang)][words]
        cells = csr_arrays(self._row_counts)
        return word_probabilities(cells, rows, self.beta[lang], self._scales[lang])
