"""What an induced lexicon says a word may mean in other languages."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack

from mlptm_spark.similarity.sparse_vectors import SparseVectors, places
from mlptm_spark.similarity.words import plain

_LONGEST_ENDING = 2
_SHORTEST_ROOT = 5


@dataclass(frozen=True)
class Translations:
    words: pa.Array  # the most frequent first
    meanings: SparseVectors  # a row for each word; the columns are plain words

    @classmethod
    def of(cls, words: pa.Array, pairs: pa.Table) -> Self:
        """From a language's vocabulary, and columns `source_word`, `target_word` and `weight`."""
        words = words.filter(pc.is_in(words, pairs["source_word"].combine_chunks()))
        targets = plain(pairs["target_word"].combine_chunks())
        rows = places(pairs["source_word"], words)
        return cls(words, SparseVectors.of(len(words), rows, targets, pairs["weight"].to_numpy()))

    def look_up(self, words: pa.Array) -> SparseVectors:
        """A row for each word. An unknown one takes that of a known word with another ending."""
        found = places(words, self.words)
        known = plain(self.words)
        typed = plain(words)
        cuts = range(_LONGEST_ENDING + 1)
        for roots, known_roots in product(
            [_root(typed, cut) for cut in cuts], [_root(known, cut).fill_null("") for cut in cuts]
        ):
            found = np.where(found < 0, places(roots, known_roots), found)
        matrix = self.meanings.matrix
        padded = vstack([matrix, csr_array((1, matrix.shape[1]), dtype=np.float32)], format="csr")
        return SparseVectors(self.meanings.columns, padded[found])


def _root(words: pa.Array, cut: int) -> pa.Array:
    if not cut:
        return words
    long_enough = pc.greater_equal(pc.utf8_length(words), _SHORTEST_ROOT + cut)
    return pc.if_else(long_enough, pc.utf8_slice_codeunits(words, 0, -cut), None)
