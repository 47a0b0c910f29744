"""One language's documents, in blocks that a task can hold."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from operator import add
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.readers.articles import read_articles
from mlptm_spark.readers.formats.base import Reading
from mlptm_spark.similarity.words import WordFrequencies, count_words
from mlptm_spark.storage.frames import Cache, partition_tables

log = logging.getLogger(__name__)

BLOCK_DOCUMENTS = 10_000
BLOCK_TOKENS = 3_000_000
AnyEncoder = TypeVar("AnyEncoder", bound=Encoder)

_FEW = 3
_COLUMNS = pa.schema(
    [
        *((name, pa.string()) for name in ("id", "title", "words", "text")),
        ("values", pa.list_(pa.string())),
    ]
)


@dataclass(frozen=True)
class Collection:
    lang: str
    blocks: RDD[tuple[int, pa.RecordBatch]]  # by number; none is empty
    sizes: dict[int, int]  # of the blocks, in their order
    frequencies: WordFrequencies  # of documents
    counts: dict[str, Any]  # for the manifest

    def ids(self) -> RDD[str]:
        return self.blocks.flatMap(lambda numbered: numbered[1]["id"].to_pylist())


class _Survey(NamedTuple):
    sizes: dict[int, int]
    frequencies: WordFrequencies
    unknown: int  # documents with no word that the model knows
    examples: list[str]
    with_values: int  # documents that have something in the extra column

    def __add__(self, other: Self) -> "_Survey":  # type: ignore[override]
        return _Survey(
            self.sizes | other.sizes,
            self.frequencies + other.frequencies,
            self.unknown + other.unknown,
            sorted(self.examples + other.examples)[:1],
            self.with_values + other.with_values,
        )


def read_collections(
    spark: SparkSession,
    inputs: Mapping[str, Sequence[str]],
    model: Broadcast[AnyEncoder],
    cache: Cache,
    reading: Reading,
    larger: int = 1,
) -> dict[str, Collection]:
    """Read text as the training text was, but keep numbers. Blocks may be some times `larger`."""
    tokenizer = replace(model.value.tokenizer, keeps_numbers=True)
    articles = read_articles(spark, inputs, tokenizer, cache, reading)
    collections = {}
    for lang, read in articles.counts.items():
        blocks = cache.keep(
            document_blocks(articles.frame, lang, block_count(read, larger), _COLUMNS)
        )
        survey = blocks.map(partial(_survey, model, lang)).treeReduce(add)
        _check_known(survey, lang, inputs[lang], read["articles"])
        counts = {
            "documents": read["articles"],
            "without_known_words": survey.unknown,
            "read": dict(read),
            **articles.notes,
        }
        if reading.column:
            counts["without_column"] = read["articles"] - survey.with_values
            _check_column(survey, reading.column, inputs[lang], read["articles"])
        sizes = dict(sorted(survey.sizes.items()))
        collections[lang] = Collection(lang, blocks, sizes, survey.frequencies, counts)
    return collections


def block_count(read: Mapping[str, int], larger: int = 1) -> int:
    tokens = read["tokens"] - read["stop_words_and_numbers"]
    return ceil(max(read["articles"] / BLOCK_DOCUMENTS, tokens / BLOCK_TOKENS) / larger)


def document_blocks(
    documents: DataFrame, lang: str, number: int, columns: pa.Schema
) -> RDD[tuple[int, pa.RecordBatch]]:
    """In the order of a hash, so that any run of a block is a fair sample, whatever the files were.

    The hash takes in the language: otherwise counterparts that share an id would share a place.
    """
    placed = documents.where(F.col("lang") == lang).repartition(number, "lang", "id")
    ordered = placed.sortWithinPartitions(F.xxhash64("lang", "id"), "id")
    return partition_tables(ordered.select(*columns.names), columns)


def identities(block: pa.RecordBatch) -> pa.StructArray:
    return block.select(["id", "title"]).to_struct_array()


def _survey(
    model: Broadcast[AnyEncoder], lang: str, numbered: tuple[int, pa.RecordBatch]
) -> _Survey:
    number, block = numbered
    counts = count_words(block["words"])
    known = np.diff(counts.over(model.value.vocabulary.of(lang)).indptr)
    unknown = block["id"].filter(known == 0)
    examples = [pc.min(unknown).as_py()] if len(unknown) else []
    with_values = np.count_nonzero(block["values"].value_lengths())
    frequencies = WordFrequencies.of_documents(counts)
    return _Survey({number: len(block)}, frequencies, len(unknown), examples, int(with_values))


def _check_column(survey: _Survey, column: str, paths: Sequence[str], documents: int) -> None:
    if not survey.with_values:
        raise InputError(f"{', '.join(paths)}: no document has anything in a column {column}.")
    if missing := documents - survey.with_values:
        log.warning("%s of %s documents have no %s", f"{missing:,}", f"{documents:,}", column)


def _check_known(survey: _Survey, lang: str, paths: Sequence[str], documents: int) -> None:
    # A lone query may well be a name that no topic has.
    if survey.unknown == documents and (documents > _FEW or not len(survey.frequencies.words)):
        raise InputError(
            f"{lang}={', '.join(paths)}: none of the {documents:,} documents has a word that the "
            "model knows. Check the language and the text column."
        )
    if survey.unknown:
        log.warning(
            "%s of %s %s documents, such as %r, have no word that the model knows",
            *(f"{survey.unknown:,}", f"{documents:,}", lang, survey.examples[0]),
        )
