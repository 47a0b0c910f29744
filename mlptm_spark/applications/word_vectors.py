"""A language's words in blocks, as vectors over aligned groups or over topics."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from mlptm_spark.applications.block_ranking import ScoringBlock, ScoringBlocks
from mlptm_spark.applications.collection import BLOCK_TOKENS
from mlptm_spark.corpus.withholding import TRAIN
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.similarity.lexicon import damped_occurrences, occurrences
from mlptm_spark.similarity.sparse_vectors import SparseVectors, index_in
from mlptm_spark.similarity.word_measures import BLOCK_WORDS, word_id_blocks
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import partition_batches
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import open_output

# A side is a group's article in one language. Lengths are in tokens.
_SIDES = pa.schema(
    {"group_id": pa.string(), "tokens": pa.list_(pa.int32()), "counterpart_length": pa.int32()}
)
Cells = tuple[np.ndarray, pa.DictionaryArray, np.ndarray]  # each cell's word id, context, weight


def occurrence_vectors(
    spark: SparkSession,
    path: str,
    model: Broadcast[Encoder],
    languages: tuple[str, str],
    damped: bool,
) -> list[ScoringBlocks]:
    """For each language, blocks of unit vectors of (words, contexts), under the model's word ids.

    A context is a training group, of the corpus at `path`, that has both languages. If `damped`,
    each group's lead is a further context; see `damped_occurrences`.
    """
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
            "group_id", F.size("tokens").alias("counterpart_length")
        )
        sides = documents.where(F.col("lang") == lang).join(lengths, "group_id")
        known = model.value.vocabulary.words_of(lang)
        tokens = corpus.manifest["counts"]["languages"][lang]["kept"]["tokens"]
        parts = -(-tokens // BLOCK_TOKENS)
        blocks = max(parts // 4, -(-len(known) // BLOCK_WORDS))
        ordered = sides.repartition(parts, "group_id").sortWithinPartitions("group_id")
        # Transpose from (groups, words) to (words, groups), by a shuffle.
        split = partial(_split_by_word, index_in(vocabulary.words_of(lang), known), blocks, damped)
        pieces = partition_batches(ordered.select(*_SIDES.names), _SIDES).flatMap(split)
        vectors.append(pieces.groupByKey(blocks, int).mapValues(_join_pieces))
    return vectors


def id_blocks(
    spark: SparkSession, model: Broadcast[Encoder], lang: str, words: np.ndarray
) -> ScoringBlocks:
    """Blocks that hold only the language and word ids.

    A task looks their topics up in the model.
    """
    blocks = [
        ScoringBlock(pa.array(ids), (lang, ids)) for ids in word_id_blocks(model.value, words)
    ]
    return spark.sparkContext.parallelize(enumerate(blocks), len(blocks))


def topic_vectors(spark: SparkSession, model: Broadcast[Encoder], lang: str) -> ScoringBlocks:
    """Blocks of unit vectors of (words, topics): the square roots of each word's topic counts."""
    words = np.arange(len(model.value.vocabulary.words_of(lang)))
    return id_blocks(spark, model, lang, words).mapValues(partial(_topic_vectors, model))


def select_words(words: np.ndarray, block: ScoringBlock) -> Iterator[ScoringBlock]:
    """The block with only these word ids, or nothing if it has none of them."""
    if len(rows := np.flatnonzero(np.isin(block.row_keys, words))):
        yield ScoringBlock(block.row_keys.take(rows), block.content.take(rows))


def _topic_vectors(model: Broadcast[Encoder], block: ScoringBlock) -> ScoringBlock:
    encoder = require_mixtures(model.value, "lexicon without --corpus")
    counts = SparseVectors(pa.array(encoder.topic_ids), encoder.topic_counts(*block.content))
    return block._replace(content=counts.with_values(np.sqrt(counts.matrix.data)).normalized())


def _split_by_word(
    model_ids: np.ndarray, blocks: int, damped: bool, numbered: tuple[int, pa.RecordBatch]
) -> Iterator[tuple[int, tuple[int, Cells]]]:
    """Count one partition's sides. For each block of words, yield its number and its cells.

    `model_ids` maps the corpus's word ids to the model's, or to -1. A word's block is its id modulo
    `blocks`.
    """
    number, sides = numbered
    tokens = sides["tokens"]
    others = np.asarray(sides["counterpart_length"])
    counts = damped_occurrences(tokens, others) if damped else occurrences(tokens)
    names = pa.concat_arrays(
        [pc.binary_join_element_wise(part, sides["group_id"], " ") for part in ("all", "opening")]
    )
    contexts = counts.row_of_cell
    words = model_ids[counts.name_of_cell]
    weights = counts.matrix.data
    block_of_cell = np.where(words < 0, -1, words % blocks)
    for block in np.unique(block_of_cell[block_of_cell >= 0]).tolist():
        cells = np.flatnonzero(block_of_cell == block)
        named = pa.DictionaryArray.from_arrays(contexts[cells], names)
        yield block, (number, (words[cells], named, weights[cells].astype(np.float32)))


def _join_pieces(parts: Iterable[tuple[int, Cells]]) -> ScoringBlock:
    """One block's vectors from all partitions' cells, in their order so that each run is alike."""
    words, contexts, weights = zip(
        *(cells for _, cells in sorted(parts, key=lambda part: part[0])), strict=True
    )
    ids, rows = np.unique(np.concatenate(words), return_inverse=True)
    names = pa.concat_arrays(list(contexts))
    vectors = SparseVectors.of(len(ids), rows, names, np.concatenate(weights))
    return ScoringBlock(pa.array(ids), vectors.normalized())
