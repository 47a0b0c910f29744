"""A language's words in blocks, as vectors over aligned groups or over topics."""

from collections.abc import Iterable, Iterator
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.applications.block_ranking import ScoringBlock, ScoringBlocks
from mlptm_spark.applications.collection import BLOCK_TOKENS
from mlptm_spark.corpus.withholding import TRAIN
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.similarity import context_sampling
from mlptm_spark.similarity.lexicon import damped_occurrences, occurrences
from mlptm_spark.similarity.sparse_vectors import SparseVectors, index_in
from mlptm_spark.similarity.word_measures import BLOCK_WORDS, word_id_blocks
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import partition_batches
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import open_output

# A side is a group's article in one language. Lengths are in tokens.
_SIDES = pa.schema(
    {
        "group_id": pa.string(),
        "tokens": pa.list_(pa.int32()),
        "counterpart_length": pa.int32(),
        "draw": pa.float64(),  # the group's, for `context_sampling`
    }
)
Cells = tuple[np.ndarray, pa.DictionaryArray, np.ndarray]  # each cell's word id, context, weight


class WordVectors(NamedTuple):
    """Those of one language."""

    blocks: ScoringBlocks
    rates: np.ndarray  # by the model's word id: the share of its groups that the word's vector has


def occurrence_vectors(
    spark: SparkSession,
    path: str,
    model: Broadcast[Encoder],
    languages: tuple[str, str],
    damped: bool,
) -> list[WordVectors]:
    """For each language, blocks of unit vectors of (words, contexts), under the model's word ids.

    A context is a training group, of the corpus at `path`, that has both languages. If `damped`,
    each group's lead is a further context (see `damped_occurrences`), and a large corpus is
    sampled (see `context_sampling`).
    """
    corpus = open_output(locate(spark, path), "corpus")
    if missing := set(languages).difference(corpus.manifest["languages"]):
        raise InputError(f"The corpus {path} has no language {', '.join(sorted(missing))}.")
    words = corpus.table("vocabulary")
    vocabulary = Vocabulary.from_table(words, languages)
    documents = corpus.frame(spark, "documents", schemas.DOCUMENTS)
    documents = documents.where(F.col("split") == TRAIN)
    filled = documents.where(F.size("tokens") > 0)
    draw = (F.pmod(F.xxhash64("group_id"), F.lit(2**32)) / 2**32).alias("draw")
    vectors = []
    for lang, other in (languages, languages[::-1]):
        lengths = filled.where(F.col("lang") == other).select(
            "group_id", F.size("tokens").alias("counterpart_length"), draw
        )
        sides = filled.where(F.col("lang") == lang).join(lengths, "group_id")
        known = model.value.vocabulary.words_of(lang)
        model_ids = index_in(vocabulary.words_of(lang), known)
        own_words = words.filter(pc.equal(words["lang"], lang)).sort_by("word_id")
        group_counts = np.asarray(own_words["doc_count"])
        rates = np.ones(len(group_counts))
        if damped and group_counts.sum() > context_sampling.MAX_CELLS:
            paired = group_counts * _paired_share(documents, lang, other)
            rates = context_sampling.sampling_rates(paired)
        tokens = corpus.manifest["counts"]["languages"][lang]["kept"]["tokens"]
        parts = -(-tokens // BLOCK_TOKENS)
        sampled_parts = int(parts * np.average(rates, weights=group_counts))
        blocks = max(sampled_parts // 4, ceil(len(known) / BLOCK_WORDS))
        ordered = sides.repartition(parts, "group_id").sortWithinPartitions("group_id")
        # Transpose from (groups, words) to (words, groups), by a shuffle.
        split = partial(_split_by_word, model_ids, rates, blocks, damped)
        pieces = partition_batches(ordered.select(*_SIDES.names), _SIDES).flatMap(split)
        by_model_id = rates[index_in(known, vocabulary.words_of(lang))]  # others have no vector
        vectors.append(
            WordVectors(pieces.groupByKey(blocks, int).mapValues(_join_pieces), by_model_id)
        )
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


def topic_vectors(spark: SparkSession, model: Broadcast[Encoder], lang: str) -> WordVectors:
    """Blocks of unit vectors of (words, topics): the square roots of each word's topic counts."""
    words = np.arange(len(model.value.vocabulary.words_of(lang)))
    blocks = id_blocks(spark, model, lang, words).mapValues(partial(_topic_vectors, model))
    return WordVectors(blocks, np.ones(len(words)))


def select_words(words: np.ndarray, block: ScoringBlock) -> Iterator[ScoringBlock]:
    """The block with only these word ids, or nothing if it has none of them."""
    if len(rows := np.flatnonzero(np.isin(block.row_keys, words))):
        yield ScoringBlock(block.row_keys.take(rows), block.content.take(rows))


def _topic_vectors(model: Broadcast[Encoder], block: ScoringBlock) -> ScoringBlock:
    encoder = require_mixtures(model.value, "lexicon without --corpus")
    counts = SparseVectors(pa.array(encoder.topic_ids), encoder.topic_counts(*block.content))
    return block._replace(content=counts.with_values(np.sqrt(counts.matrix.data)).normalized())


def _paired_share(documents: DataFrame, lang: str, other: str) -> float:
    """The share of a language's documents that have a counterpart in the other."""
    own, others = (documents.where(F.col("lang") == x).select("group_id") for x in (lang, other))
    return own.join(others, "group_id", "semi").count() / max(1, own.count())


def _split_by_word(
    model_ids: np.ndarray,
    rates: np.ndarray,
    blocks: int,
    damped: bool,
    numbered: tuple[int, pa.RecordBatch],
) -> Iterator[tuple[int, tuple[int, Cells]]]:
    """Count one partition's sides. For each block of words, yield its number and its cells.

    `model_ids` maps the corpus's word ids to the model's, or to -1, and `rates` to their sampling
    rates. A word's block is its id modulo `blocks`.
    """
    number, sides = numbered
    tokens = sides["tokens"]
    others = np.asarray(sides["counterpart_length"])
    counts = damped_occurrences(tokens, others) if damped else occurrences(tokens)
    names = pa.concat_arrays(
        [pc.binary_join_element_wise(part, sides["group_id"], " ") for part in ("all", "opening")]
    )
    contexts = counts.row_of_cell
    corpus_ids = np.asarray(counts.name_of_cell)
    is_sampled = np.asarray(sides["draw"])[contexts % len(sides)] < rates[corpus_ids]
    words = np.where(is_sampled, model_ids[corpus_ids], -1)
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
