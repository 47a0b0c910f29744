"""The mapping from a model's words to the rows and vocabularies that a sampler counts by."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.jit.simd import padded
from mlptm_spark.model.vocabulary import Vocabulary

_BATCH_CELLS = 1 << 20  # `bincount` copies its input, so it gets this many cells at a time


@dataclass(frozen=True)
class WordRows:
    """Counts are stored by word index. A sampler sees them by row, and rows form vocabularies.

    Usually a word's row is its index, and each language is a vocabulary. MixLDA has one vocabulary,
    in which equal strings of different languages share a row.
    """

    row_of_index: np.ndarray  # uint32 (words of all languages,)
    vocabulary_of_language: np.ndarray  # uint32 (languages,)
    starts: np.ndarray  # (vocabularies + 1,): each vocabulary's first row

    @classmethod
    def of(cls, vocabulary: Vocabulary, one_vocabulary: bool) -> Self:
        if not one_vocabulary:
            return cls.by_language(vocabulary.starts)
        distinct = vocabulary.words.dictionary_encode()
        rows = np.asarray(distinct.indices, np.uint32)
        vocabularies = np.zeros(len(vocabulary.languages), np.uint32)
        return cls(rows, vocabularies, np.array([0, len(distinct.dictionary)]))

    @classmethod
    def by_language(cls, starts: np.ndarray) -> Self:
        """The usual mapping. `starts` is `Vocabulary.starts`."""
        languages = np.arange(len(starts) - 1, dtype=np.uint32)
        return cls(np.arange(starts[-1], dtype=np.uint32), languages, starts)

    @property
    def sizes(self) -> np.ndarray:
        """The number of rows in each vocabulary."""
        return np.diff(self.starts)

    @property
    def has_shared_rows(self) -> bool:
        """Whether a word's row may differ from its index."""
        return bool(self.starts[-1] < len(self.row_of_index))

    def merge(self, counts: csr_array) -> csr_array:
        """Turn counts by word index into counts by row, summing the words that share a row."""
        if not self.has_shared_rows:
            return counts
        words = len(self.row_of_index)
        cells = (self.row_of_index.astype(np.int32), np.arange(words, dtype=np.int32))
        return csr_array((np.ones(words, counts.dtype), cells)) @ counts

    def data_slices(self, merged: csr_array) -> list[slice]:
        """Where each vocabulary's counts lie in a merged matrix's `data`."""
        bounds = merged.indptr[self.starts]
        return [slice(*bounds[number : number + 2]) for number in range(len(self.sizes))]

    def totals(self, merged: csr_array) -> np.ndarray:
        """The tokens in each vocabulary and topic: float64 (vocabularies, padded topics)."""
        sums = np.zeros((len(self.sizes), padded(merged.shape[1])))
        for total, bounds in zip(sums, self.data_slices(merged), strict=True):
            for first in range(bounds.start, bounds.stop, _BATCH_CELLS):
                batch = slice(first, min(first + _BATCH_CELLS, bounds.stop))
                total += np.bincount(merged.indices[batch], merged.data[batch], len(total))
        return sums
