"""Texts as counts of words, and what words have in common across languages."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.strings.spans import Spans
from mlptm_spark.strings.tokens import Tokens
from mlptm_spark.vectors.sparse_vectors import SparseVectors, index_in

_ACCENT = re.compile("[\u0300-\u036f]")
_STEM_LETTERS = 5
_LEAD_DECAY = 30  # words, over which the boost of a text's start falls to 1/e
_BOOSTED_TOKENS = 20 * _LEAD_DECAY  # a later one's boost would be lost in rounding


def count_words(texts: pa.Array, lead_boost: float = 0.0) -> SparseVectors:
    """(texts, words): weighted counts, from texts whose tokens are joined by single spaces.

    A text's first token counts `1 + lead_boost`, and the boost decays exponentially from there.
    """
    tokens = Tokens.split(texts)
    positions = np.arange(_BOOSTED_TOKENS if lead_boost else 0, dtype=np.float32)
    return SparseVectors(
        tokens.words, tokens.counts(1 + lead_boost * np.exp(positions / -_LEAD_DECAY))
    )


def strip_accents(words: pa.Array) -> pa.Array:
    """Remove accents, since languages put different ones on the same name."""
    may_have = pc.invert(pc.string_is_ascii(words))
    apart = pc.utf8_normalize(words.filter(may_have), "NFD")
    return pc.replace_with_mask(
        words, may_have, pc.replace_substring_regex(apart, _ACCENT.pattern, "")
    )


def without_accents(word: str) -> str:
    """`strip_accents` for one word."""
    return _ACCENT.sub("", unicodedata.normalize("NFD", word))


def prefix_stems(unaccented: pa.Array) -> pa.Array:
    """Each word's first letters, which its other forms and its cognates often share.

    A space follows them, so that a stem never shares a column with a whole word.
    """
    prefixes = pc.utf8_slice_codeunits(unaccented, 0, _STEM_LETTERS)
    return pc.binary_join_element_wise(prefixes, "", " ")


@dataclass(frozen=True)
class WordFrequencies:
    """In how many documents each word occurs, or how many tokens it has."""

    words: pa.Array
    counts: np.ndarray  # (words,)
    total: float  # documents, or tokens

    @classmethod
    def of_documents(cls, counts: SparseVectors) -> Self:
        """Document frequencies, from counts of (documents, words)."""
        frequencies = np.bincount(counts.matrix.indices, minlength=len(counts.columns))
        return cls(counts.columns, frequencies, len(counts))

    @classmethod
    def of_tokens(cls, counts: SparseVectors) -> Self:
        """Token counts, from counts of (documents, words)."""
        frequencies = np.bincount(counts.matrix.indices, counts.matrix.data, len(counts.columns))
        return cls(counts.columns, frequencies, frequencies.sum())

    def __add__(self, other: Self) -> "WordFrequencies":
        return WordFrequencies.summed([self, other])

    @classmethod
    def summed(cls, parts: Sequence[Self]) -> Self:
        words = pa.concat_arrays([part.words for part in parts])
        distinct = Tokens.of_spans(Spans.of(words), np.array([0, len(words)], np.int32))
        counts = np.bincount(distinct.codes, np.concatenate([part.counts for part in parts]))
        return cls(distinct.words, counts, sum(part.total for part in parts))

    def __neg__(self) -> "WordFrequencies":
        return WordFrequencies(self.words, -self.counts, -self.total)

    def scaled_to(self, total: float) -> "WordFrequencies":
        """The same relative frequencies, as if counted in this many documents or tokens."""
        return WordFrequencies(self.words, self.counts * (total / self.total), total)

    def sorted_by_word(self) -> "WordFrequencies":
        order = pc.sort_indices(self.words)
        return WordFrequencies(self.words.take(order), self.counts[order], self.total)

    def counts_of(self, words: pa.Array) -> np.ndarray:
        """(words,): each one's count, or 0 if it is not listed."""
        return np.asarray(np.r_[self.counts, 0][index_in(words, self.words)])
