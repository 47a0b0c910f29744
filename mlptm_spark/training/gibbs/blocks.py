"""A replica's share of the corpus: whole groups, as flat arrays."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.diagonals import Grid, equal_partitions, equal_slices
from mlptm_spark.sampling.state import Layout
from mlptm_spark.sampling.thinning import thin

# `language` is a place among the corpus's languages, and `tokens` has word ids.
SIDES = pa.schema(
    [("group_id", pa.string()), ("language", pa.int32()), ("tokens", pa.list_(pa.int32()))]
)


@dataclass(frozen=True)
class TokenBlock:
    """The tokens of one replica. They never change during a run."""

    number: int  # the replica's
    group_ids: pa.Array  # (groups,), in the layout's order
    word_indices: np.ndarray  # int32 (words,): the words that occur in this block, slice by slice
    frequencies: np.ndarray  # int32 (words,): how often each occurs in this block
    grid: Grid  # its rows are positions in `word_indices`; its vocabularies are languages

    @property
    def layout(self) -> Layout:
        return self.grid.layout

    def thinned(self) -> "TokenBlock":
        """A copy with only the tokens that burn-in samples; see `sampling/thinning.py`."""
        layout = thin(self.layout)[1]
        starts = equal_partitions(layout, len(self.grid.partitions))
        frequencies = np.zeros_like(self.frequencies)
        _count_rows(layout.token_rows, frequencies)
        grid = self.grid._replace(layout=layout, partition_starts=starts)
        return replace(self, frequencies=frequencies, grid=grid)

    def sampler_view(
        self, word_rows: WordRows, merges_rows: bool = True
    ) -> tuple[np.ndarray, np.ndarray, Grid]:
        """Translate the block from words and languages to the model's rows and vocabularies.

        Returns the rows of the global counts that the block needs, each one's number of tokens in
        the block, and a grid whose rows are positions among those. Unless it `merges_rows`, words
        that share a row each get their own copy of it.
        """
        vocabularies = word_rows.vocabulary_of_language[self.layout.side_vocabularies]
        layout = self.layout._replace(side_vocabularies=vocabularies)
        rows = word_rows.row_of_index[self.word_indices]
        if not (merges_rows and word_rows.has_shared_rows):
            return rows, self.frequencies, self.grid._replace(layout=layout)
        slices = np.repeat(self.grid.partitions, np.diff(self.grid.slice_starts))
        keys, local_rows = np.unique(slices << 32 | rows, return_inverse=True)
        tokens = np.bincount(local_rows, self.frequencies).astype(self.frequencies.dtype)
        layout = layout._replace(token_rows=local_rows.astype(np.uint32)[layout.token_rows])
        starts = np.searchsorted(keys >> 32, np.arange(len(self.grid.slice_starts)))
        return keys.astype(np.uint32), tokens, Grid(layout, self.grid.partition_starts, starts)


def make_block(
    number: int, sides: pa.Table, language_starts: np.ndarray, word_rows: WordRows, partitions: int
) -> TokenBlock:
    """Make replica `number`'s block from its `SIDES`. `language_starts` is `Vocabulary.starts`.

    A block is sorted, so it depends neither on the corpus's files nor on the number of cores.
    """
    sides = sides.sort_by([("group_id", "ascending"), ("language", "ascending")])
    languages = sides["language"].to_numpy()
    tokens = sides["tokens"].combine_chunks()
    lengths = np.asarray(pc.list_value_length(tokens))
    side_starts = np.r_[0, np.cumsum(lengths, dtype=np.int64)]
    words = np.repeat(language_starts[languages].astype(np.uint32), lengths)
    words += np.asarray(tokens.flatten()).view(np.uint32)
    frequencies = np.zeros(language_starts[-1], np.int32)
    _count_rows(words, frequencies)
    word_indices, slice_starts = _words_by_slice(frequencies, word_rows, partitions)
    local_rows = np.zeros(len(frequencies), np.uint32)
    local_rows[word_indices] = np.arange(len(word_indices))
    _translate(words, local_rows)
    # That puts a side's slices in order, and lets a word's repeats find its row in the CPU cache.
    for start, end in pairwise(side_starts.tolist()):
        words[start:end].sort()
    groups = sides["group_id"].combine_chunks().dictionary_encode()
    group_of_side = np.asarray(groups.indices)
    group_starts = np.searchsorted(group_of_side, np.arange(len(groups.dictionary) + 1))
    layout = Layout(words, side_starts, languages.astype(np.uint32), group_starts)
    grid = Grid(layout, equal_partitions(layout, partitions), slice_starts)
    return TokenBlock(number, groups.dictionary, word_indices, frequencies[word_indices], grid)


def _words_by_slice(
    frequencies: np.ndarray, word_rows: WordRows, slices: int
) -> tuple[np.ndarray, np.ndarray]:
    """The words that occur, and each slice's start among them. A row's words share a slice."""
    words = np.flatnonzero(frequencies).astype(np.int32)
    rows = word_rows.row_of_index[words]
    tokens = np.bincount(rows, frequencies[words]).astype(np.int64)
    slice_of_word = equal_slices(tokens, slices)[rows]
    order = np.argsort(slice_of_word, kind="stable")
    return words[order], np.searchsorted(slice_of_word[order], np.arange(slices + 1))


@kernel
def _count_rows(rows: np.ndarray, frequencies: np.ndarray) -> None:
    for row in rows:
        frequencies[row] += 1


@kernel
def _translate(words: np.ndarray, local_rows: np.ndarray) -> None:
    """`words = local_rows[words]`, without the 64-bit copy that numpy would make."""
    for token, word in enumerate(words):
        words[token] = local_rows[word]
