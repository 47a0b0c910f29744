"""Texts as counts of words, and what words have in common across languages."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.similarity.sparse_vectors import SparseVectors, places

STEM = 5  # letters
_OPENING = 30  # words, over which the stress on a text's start fades to a third


def count_words(texts: pa.Array, stress: float = 0.0) -> SparseVectors:
    """From texts whose words are joined by spaces. The first word counts `1 + stress` times."""
    lists = pc.split_pattern(pc.if_else(pc.equal(texts, ""), None, texts), " ")
    rows = np.asarray(pc.list_parent_indices(lists))
    positions = np.arange(len(rows)) - np.asarray(lists.offsets)[rows]
    weights = 1 + stress * np.exp(np.float32(positions) / -_OPENING)
    return SparseVectors.of(len(texts), rows, lists.flatten(), weights)


def plain(words: pa.Array) -> pa.Array:
    """Without accents, which languages put on the same name differently."""
    return pc.replace_substring_regex(pc.utf8_normalize(words, "NFD"), "[\u0300-\u036f]", "")


def stems(plain_words: pa.Array) -> pa.Array:
    """A word's first letters, which its other forms and its cognates often share."""
    return pc.binary_join_element_wise(pc.utf8_slice_codeunits(plain_words, 0, STEM), "", " ")


@dataclass(frozen=True)
class WordFrequencies:
    """A number for each word, out of a total."""

    words: pa.Array
    counts: np.ndarray
    total: float

    @classmethod
    def of_documents(cls, counts: SparseVectors) -> Self:
        found = np.bincount(counts.matrix.indices, minlength=len(counts.columns))
        return cls(counts.columns, found, len(counts))

    @classmethod
    def of_tokens(cls, counts: SparseVectors) -> Self:
        found = np.bincount(counts.matrix.indices, counts.matrix.data, len(counts.columns))
        return cls(counts.columns, found, found.sum())

    def __add__(self, other: Self) -> "WordFrequencies":
        distinct = pa.concat_arrays([self.words, other.words]).dictionary_encode()
        counts = np.bincount(distinct.indices, np.concatenate([self.counts, other.counts]))
        return WordFrequencies(distinct.dictionary, counts, self.total + other.total)

    def out_of(self, total: float) -> "WordFrequencies":
        return WordFrequencies(self.words, self.counts * (total / self.total), total)

    def in_order(self) -> "WordFrequencies":
        order = pc.sort_indices(self.words)
        return WordFrequencies(self.words.take(order), self.counts[order], self.total)

    def of(self, words: pa.Array) -> np.ndarray:
        return np.asarray(np.r_[self.counts, 0][places(words, self.words)])
