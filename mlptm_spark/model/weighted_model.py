"""The model of JointLDA, MuTo and PCLSA, in which a topic is one distribution for all languages."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.jit.simd import padded
from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.topic_tables import read_topic_model, write_topic_model
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.model.word_weights import read_word_weights, write_word_weights
from mlptm_spark.sampling.fold_in import fold_in
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.provenance import fingerprint


@dataclass(frozen=True)
class WeightedModel(TopicModel):
    """`counts` say where the training tokens went, and `weights` what a topic gives each word."""

    weights: np.ndarray = field(kw_only=True)  # float32 (word indices, topics)

    def encode_document(self, lang: str, word_ids: np.ndarray) -> np.ndarray:
        return self._mixture(lang, *np.unique(word_ids, return_counts=True), self.inference_steps)

    def encode(self, lang: str, counts: csr_array, steps: int | None = None) -> np.ndarray:
        counts = counts.sorted_indices().astype(np.int64)
        mixtures = np.zeros((counts.shape[0], len(self.alpha)), np.float32)
        for row, (first, end) in enumerate(pairwise(counts.indptr)):
            if first < end:
                words = (counts.indices[first:end], counts.data[first:end])
                mixtures[row] = self._mixture(lang, *words, steps or self.inference_steps)
        return mixtures

    def word_probabilities(self, lang: str, word_ids: np.ndarray) -> np.ndarray:
        """Given that the word is of this language."""
        return np.asarray(self._weights_of(lang, word_ids) / self._language_shares[lang])

    token_probabilities = MixtureEncoder.token_probabilities

    def log_likelihood(self, lang: str, word_ids: np.ndarray, mixture: np.ndarray) -> float:
        words, frequencies = np.unique(word_ids, return_counts=True)
        probabilities = self._weights_of(lang, words) @ mixture
        return float(frequencies @ np.log(probabilities / (self._language_shares[lang] @ mixture)))

    def restricted_to(self, shared: Vocabulary) -> Self:
        restricted = super().restricted_to(shared)
        if restricted is self:
            return self
        own = self.vocabulary
        kept = restricted.vocabulary
        ids = {x: np.asarray(pc.index_in(kept.words_of(x), own.words_of(x))) for x in own.languages}
        return replace(restricted, weights=np.vstack([self._weights_of(*x) for x in ids.items()]))

    @cached_property
    def _language_shares(self) -> dict[str, np.ndarray]:
        spans = {lang: self.vocabulary.span(lang) for lang in self.vocabulary.languages}
        return {lang: self.weights[span].sum(axis=0, dtype=float) for lang, span in spans.items()}

    def _weights_of(self, lang: str, word_ids: np.ndarray) -> np.ndarray:
        return np.asarray(self.weights[self.vocabulary.span(lang)][word_ids])

    def _mixture(
        self, lang: str, words: np.ndarray, frequencies: np.ndarray, steps: int
    ) -> np.ndarray:
        """A word that all topics give one weight, as MuTo's unmatched ones, would only slow it."""
        weights = self._weights_of(lang, words)
        tells = np.ptp(weights, axis=1) > 0
        padded_weights = np.zeros((tells.sum(), padded(len(self.alpha))), np.float32)
        padded_weights[:, : len(self.alpha)] = weights[tells]
        return fold_in(padded_weights, frequencies[tells], self.alpha, steps)


def write_weighted_model(model: TopicModel, weights: np.ndarray, draft: Draft) -> Manifest:
    record = write_topic_model(model, draft)
    digest = write_word_weights(weights, model.vocabulary, draft)
    return record | {"fingerprint": fingerprint(record["fingerprint"], digest)}


def read_weighted_model(output: Output) -> WeightedModel:
    return WeightedModel(**vars(read_topic_model(output)), weights=read_word_weights(output))
