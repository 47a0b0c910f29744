"""A partition's share of the corpus: whole groups, as flat arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import Column, DataFrame

from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.state import Layout
from mlptm_spark.sampling.thinning import thin
from mlptm_spark.storage.frames import partition_batches

_SIDES = pa.schema(
    [("group_id", pa.string()), ("language", pa.int32()), ("tokens", pa.list_(pa.int32()))]
)


@dataclass(frozen=True)
class TokenBlock:
    """The tokens of one partition. They never change during a run."""

    number: int  # the partition's
    group_ids: pa.Array  # (groups,), in the layout's order
    word_indices: np.ndarray  # int32 (words,): the words that occur in this block, ascending
    frequencies: np.ndarray  # int32 (words,): how often each occurs in this block
    layout: Layout  # its rows are positions in `word_indices`; its vocabularies are languages

    def thinned(self) -> "TokenBlock":
        """A copy with only the tokens that burn-in samples; see `sampling/thinning.py`.

        `frequencies` stays as it is.
        """
        return replace(self, layout=thin(self.layout)[1])

    def sampler_view(self, word_rows: WordRows) -> tuple[np.ndarray, np.ndarray, Layout]:
        """Translate the block from words and languages to the model's rows and vocabularies.

        Returns the rows of the global counts that the block needs, each one's number of tokens in
        the block, and a layout whose rows are positions among those.
        """
        vocabularies = word_rows.vocabulary_of_language[self.layout.side_vocabularies]
        rows = word_rows.row_of_index[self.word_indices]
        layout = self.layout._replace(side_vocabularies=vocabularies)
        if (rows[1:] > rows[:-1]).all():
            return rows, self.frequencies, layout
        rows, local_rows = np.unique(rows, return_inverse=True)
        tokens = np.bincount(local_rows, self.frequencies).astype(self.frequencies.dtype)
        token_rows = local_rows.astype(np.uint32)[layout.token_rows]
        return rows, tokens, layout._replace(token_rows=token_rows)


def load_blocks(
    sides: DataFrame, language_starts: np.ndarray, partitions: int, key: Column
) -> RDD[TokenBlock]:
    """Repartition the `sides` by `key`, and make one block of each partition.

    `sides` has the columns `group_id`, `language` (a number) and `tokens` (word ids).
    `language_starts` is `Vocabulary.starts`. A block is sorted, so it depends neither on the
    corpus's files nor on the number of cores.
    """
    tables = partition_batches(sides.repartition(partitions, key), _SIDES)
    return tables.mapPartitionsWithIndex(partial(_block, language_starts))


def _block(
    language_starts: np.ndarray, number: int, numbered: Iterable[tuple[int, pa.RecordBatch]]
) -> list[TokenBlock]:
    batches = [batch for _, batch in numbered]
    return [make_block(number, pa.Table.from_batches(batches, _SIDES), language_starts)]


def make_block(number: int, sides: pa.Table, language_starts: np.ndarray) -> TokenBlock:
    """Make partition `number`'s block from its sides, which `load_blocks` describes."""
    sides = sides.sort_by([("group_id", "ascending"), ("language", "ascending")])
    languages = sides["language"].to_numpy()
    tokens = sides["tokens"].combine_chunks()
    lengths = np.asarray(pc.list_value_length(tokens))
    side_starts = np.r_[0, np.cumsum(lengths, dtype=np.int64)]
    words = np.repeat(language_starts[languages].astype(np.int32), lengths)
    words += np.asarray(tokens.flatten())
    # Sort each side, so that the repeats of a word find its row in the CPU cache.
    for side in range(len(sides)):
        words[side_starts[side] : side_starts[side + 1]].sort()
    frequencies = np.zeros(language_starts[-1], np.int32)
    np.add.at(frequencies, words, np.int32(1))
    occurs = frequencies > 0
    local_rows = np.cumsum(occurs, dtype=np.uint32) - occurs
    groups = sides["group_id"].combine_chunks().dictionary_encode()
    group_of_side = np.asarray(groups.indices)
    group_starts = np.searchsorted(group_of_side, np.arange(len(groups.dictionary) + 1))
    layout = Layout(local_rows[words], side_starts, languages.astype(np.uint32), group_starts)
    word_indices = np.flatnonzero(occurs).astype(np.int32)
    return TokenBlock(number, groups.dictionary, word_indices, frequencies[occurs], layout)
