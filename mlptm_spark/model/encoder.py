"""What the applications see of a model: text of a language goes in, and a vector comes out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, eye_array

from mlptm_spark.errors import InputError
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.settings.base import AUTO
from mlptm_spark.text.words.tokenizer import Tokenizer


@dataclass(frozen=True)
class Encoder(ABC):
    """Maps documents to vectors, which are close if their subjects are, whatever the languages.

    A dimension is called a topic, though only a `MixtureEncoder`'s are probabilities. An encoder
    must be picklable, since Spark sends it to the tasks.
    """

    kind: str
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    topic_ids: np.ndarray  # of each dimension

    @abstractmethod
    def encode(self, lang: str, counts: csr_array) -> np.ndarray:
        """Turn counts (documents, word ids) into vectors (documents, topics).

        A document without words gets zeros.
        """

    def encode_document(self, lang: str, word_ids: np.ndarray) -> np.ndarray:
        """One document's vector, from its tokens."""
        cells = (np.ones(len(word_ids)), (np.zeros_like(word_ids), word_ids))
        counts = csr_array(cells, shape=(1, len(self.vocabulary.words_of(lang))))
        return np.asarray(self.encode(lang, counts)[0])

    def top_words(self, lang: str, top: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each topic, the ids of the words that weigh most in it, and their weights."""
        weights = self.encode(lang, eye_array(len(self.vocabulary.words_of(lang)), format="csr")).T
        best = np.argsort(-weights, axis=1, kind="stable")[:, :top]
        return [(words, own[words]) for words, own in zip(best, weights, strict=True)]

    @property
    def topic_shares(self) -> np.ndarray:
        """How much of the training corpus each topic accounts for."""
        return np.full(len(self.topic_ids), 1 / len(self.topic_ids))

    def require_languages(self, languages: Iterable[str], name: str) -> None:
        if missing := sorted(set(languages).difference(self.vocabulary.languages, [AUTO])):
            raise InputError(
                f"The model {name} has no language {', '.join(missing)}. "
                f"It was trained on {', '.join(self.vocabulary.languages)}."
            )


class MixtureEncoder(Encoder):
    """A vector is a mixture of topics, and a topic gives each word a probability."""

    @property
    @abstractmethod
    def prior_mixture(self) -> np.ndarray:
        """The mixture to expect of a document whose words are not known."""

    def tokens_by_document(self, mixtures: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(documents, topics): how many of each document's tokens each topic explains."""
        return np.asarray(mixtures * lengths[:, None])

    @abstractmethod
    def word_probabilities(self, lang: str, word_ids: np.ndarray) -> np.ndarray:
        """P(word | topic), as (words, topics)."""

    def token_probabilities(self, lang: str, counts: csr_array, mixtures: np.ndarray) -> np.ndarray:
        """For each cell of `counts` (documents, word ids), its word's under its row's mixture."""
        rows = zip(np.split(counts.indices, counts.indptr[1:-1]), mixtures, strict=True)
        return np.concatenate([self.word_probabilities(lang, ids) @ own for ids, own in rows])

    @abstractmethod
    def topic_counts(self, lang: str, word_ids: np.ndarray) -> csr_array:
        """How much of each word's training text each topic accounts for, as (words, topics)."""

    @abstractmethod
    def log_likelihood(self, lang: str, word_ids: np.ndarray, mixture: np.ndarray) -> float:
        """The log-probability of a document's tokens, given its mixture and their language."""

    @abstractmethod
    def restricted_to(self, shared: Vocabulary) -> Self:
        """The model with just these words, and their ids, in the languages that they cover."""


def require_mixtures(model: Encoder, purpose: str) -> MixtureEncoder:
    """Return the model if it is a `MixtureEncoder`, and otherwise raise.

    `purpose`, such as `--method js`, tells the user what needs one.
    """
    if not isinstance(model, MixtureEncoder):
        raise InputError(
            f"{purpose} needs topics that give words probabilities, which a model of the kind "
            f"{model.kind} does not have. Train another kind, such as bilda."
        )
    return model
