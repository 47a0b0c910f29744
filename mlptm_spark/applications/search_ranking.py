"""Ranking blocks of documents for blocks of queries, by each method of `search`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.applications.block_ranking import (
    Scorer,
    ScoringBlock,
    joined_blocks,
    rank_blocks,
)
from mlptm_spark.applications.collection import Collection
from mlptm_spark.applications.search_indexes import indexed_rows, whole_mixtures
from mlptm_spark.similarity.query_texts import readings
from mlptm_spark.similarity.ranking import Ranking
from mlptm_spark.similarity.retrieval import Queries, Retrieval
from mlptm_spark.similarity.searching import Query, Searcher
from mlptm_spark.similarity.segments import Segment
from mlptm_spark.similarity.sparse_vectors import SparseVectors, row_chunks
from mlptm_spark.similarity.words import count_words
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import JobScope, frame_of_batches


def ranked_results(
    spark: SparkSession,
    method: Searcher | Retrieval,
    queries: Sequence[Collection],
    documents: Sequence[Collection],
    top: int,
    scope: JobScope,
) -> DataFrame:
    """The `results` table: each query's `top` documents."""
    tiles: Scorer
    if isinstance(method, Searcher):
        searcher = scope.broadcast(spark, method)
        left = joined_blocks(queries, partial(_expanded_queries, searcher))
        right = joined_blocks(documents, partial(_segment, searcher))
        tiles = partial(_candidate_tiles, searcher, top)
    else:
        retrieval = scope.broadcast(spark, method)
        left = joined_blocks(queries, partial(_plain_queries, retrieval))
        right = joined_blocks(documents, partial(_words_and_mixtures, retrieval))
        tiles = partial(_whole_tiles, retrieval)
    scope.persist(left).count()  # parse once, before a task for each block of documents needs them
    if left.getNumPartitions() > 1:
        scope.persist(right).count()
    return frame_of_batches(rank_blocks(left, right, tiles, top).map(_result_rows), schemas.RESULTS)


def _keys(lang: str, block: pa.RecordBatch) -> pa.StructArray:
    columns = [pa.repeat(lang, len(block)), block["id"], block["title"]]
    return pa.StructArray.from_arrays(columns, ["lang", "id", "title"])


def _query_keys(lang: str, block: pa.RecordBatch, searched: list[list[str]]) -> pa.StructArray:
    columns = [pa.repeat(lang, len(block)), block["id"], pa.array(searched, pa.list_(pa.string()))]
    return pa.StructArray.from_arrays(columns, ["lang", "id", "searched"])


def _expanded_queries(
    searcher: Broadcast[Searcher], lang: str, block: pa.RecordBatch
) -> ScoringBlock:
    """Each query as its readings. One whose language was only detected has `values`."""
    rows = block.select(["text", "values"]).to_pylist()
    queries = [readings(searcher.value, x["text"], None if x["values"] else lang) for x in rows]
    searched = [[query.lang for query in own if query.words] for own in queries]
    return ScoringBlock(_query_keys(lang, block, searched), queries)


def _segment(searcher: Broadcast[Searcher], lang: str, block: pa.RecordBatch) -> ScoringBlock:
    model = searcher.value.model
    segment = Segment.of(lang, indexed_rows(model, lang, block), model.topic_ids)
    return ScoringBlock(_keys(lang, block), segment)


def _candidate_tiles(
    shared: Broadcast[Searcher], top: int, queries: list[list[Query]], segment: Segment
) -> Iterator[np.ndarray]:
    searcher = shared.value
    for chunk in row_chunks(len(queries), len(segment)):
        tile = np.full((len(queries[chunk]), len(segment)), -np.inf, np.float32)
        for scores, own in zip(tile, queries[chunk], strict=True):
            for query in own:
                by_topic = searcher.word_probabilities(query)
                rows, found = searcher.candidates(query, by_topic, segment, top)
                scores[rows] = np.maximum(scores[rows], found)
        yield tile


def _plain_queries(
    retrieval: Broadcast[Retrieval], lang: str, block: pa.RecordBatch
) -> ScoringBlock:
    keys = _query_keys(lang, block, [[lang]] * len(block))
    return ScoringBlock(keys, retrieval.value.parse(lang, block["words"]))


def _words_and_mixtures(
    retrieval: Broadcast[Retrieval], lang: str, block: pa.RecordBatch
) -> ScoringBlock:
    mixtures = whole_mixtures(retrieval.value.model, lang, block)
    return ScoringBlock(_keys(lang, block), (count_words(block["words"]), mixtures))


def _whole_tiles(
    retrieval: Broadcast[Retrieval], queries: Queries, documents: tuple[SparseVectors, np.ndarray]
) -> Iterator[np.ndarray]:
    return retrieval.value.scores(queries, *documents)


def _result_rows(ranked: tuple[pa.Array, Ranking]) -> pa.RecordBatch:
    rows, documents, ranks, scores = ranked[1].flattened()
    # Break ties as trec_eval does, which ignores ranks: in descending order of id.
    keys = [("query", "ascending"), ("score", "descending"), ("id", "descending")]
    ties = pa.table({"query": rows, "score": scores, "id": documents.field("id")})
    langs, ids, titles = documents.take(pc.sort_indices(ties, keys)).flatten()
    query_langs, query_ids, searched = ranked[0].take(rows).flatten()
    columns = [query_ids, ids, ranks, np.float64(scores), titles, query_langs, langs, searched]
    return pa.record_batch(columns, schema=schemas.RESULTS)
