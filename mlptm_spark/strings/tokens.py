"""Texts as numbers of their distinct words, so that each word is looked at only once."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.strings.keys import KeyNumbers, first_places, string_keys
from mlptm_spark.strings.spans import Spans, between_spaces


class Tokens(NamedTuple):
    words: pa.Array
    codes: np.ndarray  # int32 (tokens,): places in `words`
    starts: np.ndarray  # int32 (texts + 1,): each text's first token

    @classmethod
    def split(cls, texts: pa.Array) -> Self:
        """At ASCII white space. The words are distinct, in the order in which they first come."""
        return cls.of_spans(*between_spaces(texts))

    @classmethod
    def of_spans(cls, spans: Spans, starts: np.ndarray) -> Self:
        numbers = KeyNumbers()
        codes = numbers.add(string_keys(*spans))
        return cls(spans.take(first_places(codes, numbers.size)).strings(), codes, starts)

    @classmethod
    def of_lists(cls, lists: pa.ListArray, size: int) -> Self:
        """From lists of codes below `size`, whose words do not matter."""
        starts = np.r_[0, np.cumsum(lists.value_lengths())].astype(np.int32)
        return cls(pa.nulls(size), np.array(lists.flatten(), np.int32), starts)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def replaced(self, by_word: "Tokens") -> "Tokens":
        """Each token becomes the tokens of the text that `by_word` has for its word."""
        lists = (by_word.codes, by_word.starts)
        return Tokens(by_word.words, *_replace(self.codes, self.starts, *lists))

    def renumbered(self, codes: np.ndarray, words: pa.Array) -> "Tokens":
        """With the code among these `words` that each of ours has. A token with -1 is left out."""
        return Tokens(words, *_renumber(self.codes, self.starts, np.array(codes, np.int32)))

    def where(self, is_kept: np.ndarray) -> "Tokens":
        """With the tokens of some words only."""
        return self.renumbered(np.where(is_kept, np.arange(len(is_kept)), -1), self.words)

    def emptied(self, is_emptied: np.ndarray) -> "Tokens":
        """Without the tokens of some texts."""
        if not is_emptied.any():
            return self
        starts = np.r_[0, np.cumsum(self.lengths * ~is_emptied)].astype(np.int32)
        return Tokens(self.words, self.codes[np.repeat(~is_emptied, self.lengths)], starts)

    def merged(self, firsts: np.ndarray) -> "Tokens":
        """Runs of texts as one each. `firsts` (runs + 1,) has each run's first text."""
        return self._replace(starts=self.starts[firsts])

    def joined(self) -> pa.Array:
        """Each text's words, with a space between them."""
        return Spans.of(self.words).joined(self.codes, self.starts)

    def lists(self) -> pa.ListArray:
        return pa.ListArray.from_arrays(self.starts, self.codes)

    def counts(self, by_position: np.ndarray | None = None) -> csr_array:
        """float32 (texts, words), whose rows have their words in the order of their first tokens.

        A text's first tokens weigh as `by_position` says, and all others 1.
        """
        weights = np.array([] if by_position is None else by_position, np.float32)
        cells = _count(self.codes, self.starts, len(self.words), weights)
        return csr_array(cells, shape=(len(self.starts) - 1, len(self.words)))


def is_among(words: pa.Array, listed: frozenset[str]) -> np.ndarray:
    return np.asarray(pc.is_in(words, _as_array(listed)))


@lru_cache(256)
def _as_array(words: frozenset[str]) -> pa.Array:
    return pa.array(words, pa.string())


@kernel
def _replace(
    codes: np.ndarray, starts: np.ndarray, listed: np.ndarray, list_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    size = 0
    for code in codes:
        size += list_starts[np.uint32(code + 1)] - list_starts[np.uint32(code)]
    new_codes = np.empty(size, np.int32)
    new_starts = np.zeros(len(starts), np.int32)
    size = 0
    for text in range(len(starts) - 1):
        for code in codes[starts[text] : starts[text + 1]]:
            at = np.uint64(list_starts[np.uint32(code)])
            while at < np.uint64(list_starts[np.uint32(code + 1)]):
                new_codes[np.uint64(size)] = listed[at]
                size += 1
                at += np.uint64(1)
        new_starts[text + 1] = size
    return new_codes, new_starts


@kernel
def _renumber(
    codes: np.ndarray, starts: np.ndarray, new_of_code: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    new_codes = np.empty(len(codes) + 1, np.int32)
    new_starts = np.zeros(len(starts), np.int32)
    size = 0
    for text in range(len(starts) - 1):
        for code in codes[starts[text] : starts[text + 1]]:
            new_codes[np.uint64(size)] = new = new_of_code[np.uint32(code)]
            size += new >= 0
        new_starts[text + 1] = size
    return new_codes[:size], new_starts


@kernel
def _count(
    codes: np.ndarray, starts: np.ndarray, width: int, by_position: np.ndarray
) -> tuple[np.ndarray, ...]:
    sums = np.zeros(width, np.float32)
    values = np.empty(len(codes), np.float32)
    columns = np.empty(len(codes) + 1, np.int32)
    row_starts = np.zeros(len(starts), np.int32)
    size = 0
    for text in range(len(starts) - 1):
        for position, code in enumerate(codes[starts[text] : starts[text + 1]]):
            columns[np.uint64(size)] = code
            size += sums[np.uint32(code)] == 0
            weight = by_position[position] if position < len(by_position) else np.float32(1)
            sums[np.uint32(code)] += weight
        for cell in range(np.uint64(row_starts[text]), np.uint64(size)):
            values[cell] = sums[np.uint32(columns[cell])]
            sums[np.uint32(columns[cell])] = 0
        row_starts[text + 1] = size
    return values[:size].copy(), columns[:size].copy(), row_starts
