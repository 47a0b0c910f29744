"""A document as one vector for all languages: its words, their translations and its topics.

The weights were chosen on held-out training articles; see docs/accuracy.md.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.model.encoder import Encoder, MixtureEncoder
from mlptm_spark.similarity.sparse_vectors import SparseVectors
from mlptm_spark.similarity.translations import Translations
from mlptm_spark.similarity.words import WordFrequencies, count_words, plain, stems

BACKGROUND = 100  # documents that the training corpus counts for, beside a collection's own


@dataclass(frozen=True)
class FeatureWeights:
    translation: float = 1.0  # beside the word itself
    stem: float = 0.7
    topics: float = 0.1  # their share of a similarity
    stress: float = 1.0  # on a text's opening
    rarity: float = 1.25  # the power of the inverse document frequency
    shared: float = 0.0  # added to the weight of a word that languages share, as they do names
    stranded: float = 1.0  # the weight of a word that is neither shared nor translated
    most_terms: int = 300
    most_topics: int = 20


MATCHING = FeatureWeights()
CLUSTERING = FeatureWeights(translation=0.8, topics=0.06, stress=0.5, rarity=1.5, shared=0.5)
CLASSIFYING = FeatureWeights(stem=1.0, topics=0.4, rarity=0.5, stranded=0.1, most_topics=100)


@dataclass(frozen=True)
class DocumentEmbedder:
    models: Sequence[Encoder]
    frequencies: Mapping[str, WordFrequencies]  # of documents, by language
    translations: Mapping[str, Translations]  # by the language that they start from
    feature_weights: FeatureWeights

    def embed(self, lang: str, texts: pa.Array) -> SparseVectors:
        words = self.weighted_words(lang, texts)
        terms = words.through(self._meanings(lang, words.columns))
        topics = topic_rows(self.models, lang, texts)
        if all(isinstance(model, MixtureEncoder) for model in self.models):
            topics = topics.holding(np.sqrt(topics.matrix.data))
            topics = topics.strongest(self.feature_weights.most_topics * len(self.models))
        terms = terms.strongest(self.feature_weights.most_terms)
        return SparseVectors.beside(
            [terms.unit(1 - self.feature_weights.topics), topics.unit(self.feature_weights.topics)]
        )

    def weighted_words(self, lang: str, texts: pa.Array) -> SparseVectors:
        """TF-IDF."""
        counts = count_words(texts, self.feature_weights.stress)
        frequencies = self.frequencies[lang]
        rarity = np.log((frequencies.total + 1) / (frequencies.of(counts.columns) + 0.5))
        weights = rarity**self.feature_weights.rarity * self._reach(lang, counts.columns)
        return counts.holding(np.log1p(counts.matrix.data) * weights[counts.matrix.indices])

    def _reach(self, lang: str, words: pa.Array) -> np.ndarray:
        """What each word is worth, by how well it carries into another language."""
        rates = {x: tally.of(words) / tally.total for x, tally in self.frequencies.items()}
        own = rates.pop(lang)
        shared = np.zeros(len(words))
        for other in rates.values():
            evenness = np.minimum(own, other) / (np.maximum(own, other) + 1e-12)
            shared = np.maximum(shared, np.sqrt(evenness))
        weights = 1 + self.feature_weights.shared * shared
        stranded = self.feature_weights.stranded
        if stranded < 1 and lang in self.translations:
            translated = self.translations[lang].look_up(words).matrix.sum(axis=1)
            weights *= stranded + (1 - stranded) * np.clip(translated, shared, 1)
        return weights

    def _meanings(self, lang: str, words: pa.Array) -> SparseVectors:
        """A row of terms for each word. A term is a plain word of any language, or a stem."""
        rows = np.arange(len(words))
        names = plain(words)
        weights = np.ones(len(words))
        if lang in self.translations:
            found = self.translations[lang].look_up(words)
            rows = np.r_[rows, found.row_of_cell]
            names = pa.concat_arrays([names, found.name_of_cell])
            weights = np.r_[weights, self.feature_weights.translation * found.matrix.data]
        whole, cut = (
            SparseVectors.of(len(words), rows, each, weights) for each in (names, stems(names))
        )
        return SparseVectors.beside([whole, cut.scaled(self.feature_weights.stem)]).unit()


def encode_counts(model: Encoder, lang: str, counts: SparseVectors) -> np.ndarray:
    """Each text's vector by the model; all zero where the model knows none of its words."""
    return model.encode(lang, counts.over(model.vocabulary.of(lang)))


def topic_rows(models: Sequence[Encoder], lang: str, texts: pa.Array) -> SparseVectors:
    """The models' mixtures, joined. With a space inside, the columns' names are no term's."""
    counts = count_words(texts)
    names = [f"topic {n}.{topic}" for n, model in enumerate(models) for topic in model.topic_ids]
    weights = np.hstack([encode_counts(model, lang, counts) for model in models])
    return SparseVectors(pa.array(names), csr_array(weights))
