"""A language's words in blocks, as vectors over aligned groups or over topics."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, Broadcast
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from mlptm_spark.applications.collection import BLOCK_TOKENS
from mlptm_spark.applications.pairing import ScoringBlock
from mlptm_spark.corpus.withholding import TRAIN
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.similarity.lexicon import damped_occurrences, occurrences
from mlptm_spark.similarity.sparse_vectors import SparseVectors, places
from mlptm_spark.similarity.word_measures import BLOCK_WORDS, word_id_blocks
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import partition_tables
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import open_output

_SIDES = pa.schema(
    [("group_id", pa.string()), ("tokens", pa.list_(pa.int32())), ("other", pa.int32())]
)
Cells = tuple[np.ndarray, pa.DictionaryArray, np.ndarray]  # words, groups, weights


def occurrence_vectors(
    spark: SparkSession,
    path: str,
    model: Broadcast[Encoder],
    languages: tuple[str, str],
    damped: bool,
) -> list[RDD[tuple[int, ScoringBlock]]]:
    """For both languages, over the training groups that have both. The ids are the model's."""
    corpus = open_output(locate(spark, path), "corpus")
    if missing := set(languages).difference(corpus.manifest["languages"]):
        raise InputError(f"The corpus {path} has no language {', '.join(sorted(missing))}.")
    words = corpus.table("vocabulary")
    vocabulary = Vocabulary.from_table(words, languages)
    documents = corpus.frame(spark, "documents", schemas.DOCUMENTS)
    documents = documents.where((F.col("split") == TRAIN) & (F.size("tokens") > 0))
    vectors = []
    for lang, other in (languages, languages[::-1]):
        lengths = documents.where(F.col("lang") == other).select(
            "group_id", F.size("tokens").alias("other")
        )
        sides = documents.where(F.col("lang") == lang).join(lengths, "group_id")
        known = model.value.vocabulary.of(lang)
        tokens = corpus.manifest["counts"]["languages"][lang]["kept"]["tokens"]
        parts = -(-tokens // BLOCK_TOKENS)
        blocks = max(parts // 4, -(-len(known) // BLOCK_WORDS))
        ordered = sides.repartition(parts, "group_id").sortWithinPartitions("group_id")
        deal = partial(_deal, places(vocabulary.of(lang), known), blocks, damped)
        dealt = partition_tables(ordered.select(*_SIDES.names), _SIDES).flatMap(deal)
        vectors.append(dealt.groupByKey(blocks, int).mapValues(_gather))
    return vectors


def id_blocks(
    spark: SparkSession, model: Broadcast[Encoder], lang: str, words: np.ndarray
) -> RDD[tuple[int, ScoringBlock]]:
    blocks = [
        ScoringBlock(pa.array(ids), (lang, ids)) for ids in word_id_blocks(model.value, words)
    ]
    return spark.sparkContext.parallelize(enumerate(blocks), len(blocks))


def topic_vectors(
    spark: SparkSession, model: Broadcast[Encoder], lang: str
) -> RDD[tuple[int, ScoringBlock]]:
    words = np.arange(len(model.value.vocabulary.of(lang)))
    return id_blocks(spark, model, lang, words).mapValues(partial(_by_topic, model))


def only(words: np.ndarray, block: ScoringBlock) -> Iterator[ScoringBlock]:
    if len(rows := np.flatnonzero(np.isin(block.ids, words))):
        yield ScoringBlock(block.ids.take(rows), block.content.take(rows))


def _by_topic(model: Broadcast[Encoder], block: ScoringBlock) -> ScoringBlock:
    encoder = require_mixtures(model.value, "lexicon without --corpus")
    counts = SparseVectors(pa.array(encoder.topic_ids), encoder.word_weights(*block.content))
    return ScoringBlock(block.ids, counts.holding(np.sqrt(counts.matrix.data)).unit())


def _deal(
    ids: np.ndarray, blocks: int, damped: bool, numbered: tuple[int, pa.RecordBatch]
) -> Iterator[tuple[int, tuple[int, Cells]]]:
    """Some groups' cells, dealt to the blocks of their words."""
    number, sides = numbered
    tokens = sides["tokens"]
    others = np.asarray(sides["other"])
    counts = damped_occurrences(tokens, others) if damped else occurrences(tokens)
    names = pa.concat_arrays(
        [pc.binary_join_element_wise(part, sides["group_id"], " ") for part in ("all", "opening")]
    )
    groups = counts.row_of_cell
    words = ids[counts.name_of_cell]
    weights = counts.matrix.data
    homes = np.where(words < 0, -1, words % blocks)
    for block in np.unique(homes[homes >= 0]).tolist():
        here = np.flatnonzero(homes == block)
        named = pa.DictionaryArray.from_arrays(groups[here], names)
        yield block, (number, (words[here], named, weights[here].astype(np.float32)))


def _gather(parts: Iterable[tuple[int, Cells]]) -> ScoringBlock:
    words, groups, weights = zip(
        *(cells for _, cells in sorted(parts, key=lambda part: part[0])), strict=True
    )
    ids, rows = np.unique(np.concatenate(words), return_inverse=True)
    found = SparseVectors.of(
        len(ids), rows, pa.concat_arrays(list(groups)), np.concatenate(weights)
    )
    return ScoringBlock(pa.array(ids), found.unit())
