"""Cross-language LSI's model: a text's TF-IDF, projected on the corpus's singular vectors."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from mlptm_spark.model.encoder import Encoder
from mlptm_spark.model.model_folder import read_tokenizer_and_vocabulary
from mlptm_spark.model.word_weights import read_word_weights
from mlptm_spark.storage.outputs import Output


def inverse_frequencies(doc_counts: np.ndarray, groups: int) -> np.ndarray:
    """A word that every group has keeps a little weight."""
    return np.asarray(np.log((groups + 1) / doc_counts))


def tf_idf(counts: csr_array, idf: np.ndarray) -> csr_array:
    """Rows of length 1, from (documents, words)."""
    weighted = counts.astype(float).log1p() @ diags_array(idf)
    lengths = np.sqrt(weighted.power(2).sum(axis=1))
    return csr_array(diags_array(1 / np.maximum(lengths, 1e-30)) @ weighted, dtype=np.float32)


@dataclass(frozen=True)
class LsiModel(Encoder):
    directions: np.ndarray  # float32 (word indices, topics): the right singular vectors
    singular_values: np.ndarray
    idf: np.ndarray  # by word index

    def encode(self, lang: str, counts: csr_array) -> np.ndarray:
        span = self.vocabulary.span(lang)
        return np.asarray(tf_idf(counts, self.idf[span]) @ self.directions[span])

    def encode_document(self, lang: str, word_ids: np.ndarray) -> np.ndarray:
        """It reads only the document's words, where `encode` goes over the whole vocabulary."""
        words, frequencies = np.unique(word_ids, return_counts=True)
        indices = self.vocabulary.span(lang).start + words.astype(np.int64)
        weights = np.log1p(frequencies) * self.idf[indices]
        return np.asarray(weights @ self.directions[indices] / max(np.linalg.norm(weights), 1e-30))

    def top_words(self, lang: str, top: int) -> list[tuple[np.ndarray, np.ndarray]]:
        by_topic = self.directions[self.vocabulary.span(lang)].T
        best = (np.argsort(-own, kind="stable")[:top] for own in by_topic)
        return [(ids, own[ids].astype(float)) for ids, own in zip(best, by_topic, strict=True)]

    @property
    def topic_shares(self) -> np.ndarray:
        return np.asarray(self.singular_values**2 / (self.singular_values**2).sum())


def read_lsi_model(output: Output) -> LsiModel:
    topics = output.table("topics")
    words = output.table("vocabulary").sort_by([("lang", "ascending"), ("word_id", "ascending")])
    return LsiModel(
        output.manifest["kind"],
        *read_tokenizer_and_vocabulary(output),
        topics["topic"].to_numpy(),
        read_word_weights(output),
        topics["singular_value"].to_numpy(),
        inverse_frequencies(words["doc_count"].to_numpy(), output.manifest["counts"]["groups"]),
    )
