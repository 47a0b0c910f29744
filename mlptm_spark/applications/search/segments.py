"""A *segment* is some documents of one language, inverted: each word lists those that have it."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import vstack

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.storage import schemas
from mlptm_spark.strings.spans import between_spaces
from mlptm_spark.vectors.ranking import top_k
from mlptm_spark.vectors.words import count_words

MAX_TOPICS = 20  # that a document keeps; the prior stands in for the others
_LEAD_BOOST = 2.0  # extra weight on a document's first words; see `count_words`
_DOCUMENTS_AT_ONCE = 5000  # whose tokens are counted together, which bounds the memory


def word_keys(words: list[str]) -> np.ndarray:
    """(words,): 64-bit hashes, by which a segment finds a word with no table of strings."""
    digests = b"".join(blake2b(word.encode(), digest_size=8).digest() for word in words)
    return np.frombuffer(digests, "<i8")


def segment_rows(
    lang: str, block: pa.RecordBatch, mixtures: np.ndarray, topic_ids: np.ndarray
) -> pa.RecordBatch:
    """Rows of `schemas.INDEX_DOCUMENTS`, from a block's `id`, `title` and `words`."""
    weights, places = top_k(mixtures, MAX_TOPICS)
    kept = weights > 0
    starts = np.r_[0, np.cumsum(kept.sum(axis=1))].astype(np.int32)
    topics = pa.ListArray.from_arrays(starts, topic_ids[places[kept]].astype(np.int32))
    words = block["words"]
    tokens = np.diff(between_spaces(words)[1])
    mixture = [topics, pa.ListArray.from_arrays(starts, weights[kept])]
    columns = [pa.repeat(lang, len(block)), block["id"], block["title"], words, tokens, *mixture]
    return pa.record_batch(columns, schemas.INDEX_DOCUMENTS.names).cast(schemas.INDEX_DOCUMENTS)


@dataclass(frozen=True)
class Segment:
    """Its arrays are the columns of one row, so that Arrow can map them from a file."""

    lang: str
    arrays: pa.RecordBatch

    @classmethod
    def of(cls, lang: str, documents: pa.RecordBatch, topic_ids: np.ndarray) -> Self:
        """From rows of `schemas.INDEX_DOCUMENTS`."""
        texts = documents["words"]
        firsts = range(0, len(texts), _DOCUMENTS_AT_ONCE)
        parts = [count_words(texts[x : x + _DOCUMENTS_AT_ONCE], _LEAD_BOOST) for x in firsts]
        words = pa.concat_arrays([part.columns for part in parts]).unique()
        keys = word_keys(words.to_pylist())
        order = np.argsort(keys)
        words = words.take(order)
        counts = vstack([part.reindexed(words) for part in parts], format="csr")
        postings = counts.tocsc()
        topics = documents["topics"]
        arrays = {
            "ids": documents["id"],
            "titles": documents["title"],
            "texts": texts,
            "lengths": np.float32(counts.sum(axis=1)),
            "topic_starts": np.int32(np.r_[0, np.cumsum(topics.value_lengths())]),
            "topics": np.int32(np.searchsorted(topic_ids, topics.flatten())),
            "topic_weights": documents["weights"].flatten(),
            "words": words,
            "keys": keys[order],
            "starts": np.int64(postings.indptr),
            "rows": np.uint32(postings.indices),
            "counts": postings.data,
        }
        columns = {x: pa.ListArray.from_arrays([0, len(own)], own) for x, own in arrays.items()}
        return cls(lang, pa.record_batch(columns))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def ids(self) -> pa.Array:
        return self.arrays["ids"].values

    @cached_property
    def titles(self) -> pa.Array:
        return self.arrays["titles"].values

    @cached_property
    def texts(self) -> pa.Array:
        return self.arrays["texts"].values

    @cached_property
    def lengths(self) -> np.ndarray:
        """(documents,): the sum of each one's counts."""
        return self._numbers("lengths")

    @cached_property
    def is_searchable(self) -> np.ndarray:
        """(documents,): false for one that has no words."""
        return self.lengths > 0

    @cached_property
    def postings(self) -> tuple[np.ndarray, np.ndarray]:
        """The documents' rows, ascending, and their counts, word after word."""
        return self._numbers("rows"), self._numbers("counts")

    @cached_property
    def mixtures(self) -> tuple[np.ndarray, ...]:
        """Each document's first cell, and each cell's column among the topics, and its weight."""
        return tuple(map(self._numbers, ("topic_starts", "topics", "topic_weights")))

    def spans(self, keys: np.ndarray) -> np.ndarray:
        """(keys, 2): where each word's postings start and end. An absent word has none."""
        own_keys, starts = self._directory
        return _spans(own_keys, starts, keys)

    def rows_with(self, phrase: list[str]) -> np.ndarray:
        """The documents in which these words follow each other."""
        first, end = min(self.spans(word_keys(phrase)).tolist(), key=lambda x: x[1] - x[0])
        rows = self.postings[0][first:end].astype(np.int64)
        texts = pc.binary_join_element_wise("", self.texts.take(rows), "", " ")
        has_phrase = np.asarray(pc.match_substring(texts, f" {' '.join(phrase)} "))
        return np.asarray(rows[has_phrase])

    def words_of(self, row: int) -> tuple[pa.Array, np.ndarray]:
        """One document's distinct words, and their counts."""
        rows, counts = self.postings
        cells = np.flatnonzero(rows == row)
        places = np.searchsorted(self._directory[1], cells, "right") - 1
        return self.arrays["words"].values.take(places), counts[cells]

    @cached_property
    def _directory(self) -> tuple[np.ndarray, np.ndarray]:
        return self._numbers("keys"), self._numbers("starts")

    def _numbers(self, name: str) -> np.ndarray:
        return np.asarray(self.arrays[name].values.to_numpy())


@kernel
def _spans(own_keys: np.ndarray, starts: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """All keys are bisected in step, so that their cache misses overlap."""
    places = np.zeros(len(keys), np.int64)
    remaining = len(own_keys)
    while remaining > 1:
        half = remaining // 2
        for number, key in enumerate(keys):
            places[number] += half * (own_keys[places[number] + half] <= key)
        remaining -= half
    spans = np.zeros((len(keys), 2), np.int64)
    for number, place in enumerate(places):
        if remaining and own_keys[place] == keys[number]:
            spans[number] = starts[place : place + 2]
    return spans
