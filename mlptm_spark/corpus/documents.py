"""Writing a corpus's documents as word ids, with a digest that no order of the rows changes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from mlptm_spark.corpus.selection import CountsByLanguage
from mlptm_spark.engine.batches import Batches, batch_of_rows, hashes, only, rows_of, write_batches
from mlptm_spark.engine.runner import Shared
from mlptm_spark.jit.compiler import kernel
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.text.words.tokenizer import Tokenizer

_NAMES = ("group_id", "split", "lang", "id", "title")
# The primes of the hash XXH64.
_P1, _P2, _P3, _P5 = np.array(
    [0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x27D4EB2F165667C5], np.uint64
)

Totals = dict[tuple[str, str], list[int]]  # by language and split; see `_totals`


def write_documents(
    draft: Draft, documents: Batches, shared: Shared[tuple[Vocabulary, Tokenizer]]
) -> tuple[CountsByLanguage, list[Any]]:
    """Returns what was written, and its digest."""
    encoded = documents.map(partial(_encoded, shared)).keep()
    write_batches(draft, "documents", encoded, schemas.DOCUMENTS)
    # Under earlier rules, the same text must give the fingerprint that it gave without lines.
    lists = ["tokens", "test_tokens", *["line_lengths"] * (shared.value[1].rules > 3)]
    totals: Totals = {}
    for key, (*counts, digest) in encoded.flat_map(partial(_totals, lists)).collect():
        *earlier, other = totals.get(key, [0] * 4)
        totals[key] = [*map(add, earlier, counts), digest ^ other]
    written: CountsByLanguage = defaultdict(Counter)
    for (lang, split), (tokens, withheld, empty, _) in totals.items():
        written[lang].update({split: tokens, "withheld": withheld, "empty": empty})
    return written, sorted((*key, *own) for key, own in totals.items())


def _encoded(shared: Shared[tuple[Vocabulary, Tokenizer]], batch: pa.RecordBatch) -> pa.RecordBatch:
    vocabulary, tokenizer = shared.value
    if not len(batch):
        return batch_of_rows([], schemas.DOCUMENTS)
    langs, words, line_lengths = batch.select(["lang", "words", "line_lengths"]).columns
    tokens, line_lengths = vocabulary.to_word_ids_in_lines(langs, words, line_lengths, tokenizer)
    withheld = vocabulary.to_word_ids(langs, batch["test_words"], tokenizer)
    columns = [*batch.select(_NAMES).columns, tokens, withheld, line_lengths]
    return pa.record_batch(columns, schema=schemas.DOCUMENTS)


def _totals(lists: list[str], batch: pa.RecordBatch) -> Iterator[tuple[tuple[str, str], list[int]]]:
    """The tokens, the withheld tokens, the empty documents, and the documents' hashes joined."""
    for lang, split in set(rows_of(batch, "lang", "split")):
        own = only(batch, lang=lang, split=split)
        lengths, withheld = (np.asarray(own[name].value_lengths()) for name in lists[:2])
        digest = np.bitwise_xor.reduce(row_hashes(own, _NAMES, lists))
        yield (lang, split), [*map(int, (lengths.sum(), withheld.sum(), sum(lengths == 0), digest))]


def row_hashes(batch: pa.RecordBatch, texts: Sequence[str], lists: Sequence[str]) -> np.ndarray:
    """`hashes`, continued over columns of lists of int32 as Spark SQL does."""
    found = hashes(batch, *texts)
    for name in lists:
        lengths = np.asarray(batch[name].value_lengths().fill_null(0), np.int64)
        _hash_on(found.view(np.uint64), np.asarray(batch[name].flatten()).view(np.uint32), lengths)
    return found


@kernel
def _hash_on(seeds: np.ndarray, numbers: np.ndarray, lengths: np.ndarray) -> None:
    """XXH64 of each number's four bytes, seeded by the hash before it."""
    first = 0
    for row, length in enumerate(lengths):
        value = seeds[row]
        for number in numbers[first : first + length]:
            value = (value + _P5 + np.uint64(4)) ^ (np.uint64(number) * _P1)
            value = ((value << np.uint64(23)) | (value >> np.uint64(41))) * _P2 + _P3
            value = (value ^ (value >> np.uint64(33))) * _P2
            value = (value ^ (value >> np.uint64(29))) * _P3
            value ^= value >> np.uint64(32)
        seeds[row] = value
        first += length
