"""Ranking blocks of documents for blocks of queries, by each method of `search`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.applications.common.block_ranking import (
    Scorer,
    ScoringBlock,
    joined_blocks,
    rank_blocks,
)
from mlptm_spark.applications.common.collection import BLOCK_DOCUMENTS, Collection
from mlptm_spark.applications.common.embedding import encode_counts
from mlptm_spark.applications.search.index_folder import StoredIndex
from mlptm_spark.applications.search.query_texts import readings
from mlptm_spark.applications.search.retrieval import METHODS, Queries, Retrieval
from mlptm_spark.applications.search.searching import Query, Searcher
from mlptm_spark.applications.search.segments import Segment
from mlptm_spark.engine.batches import Batches, as_batch, summed
from mlptm_spark.engine.runner import Runner, Shared
from mlptm_spark.storage import schemas
from mlptm_spark.vectors.ranking import Ranking
from mlptm_spark.vectors.sparse_vectors import SparseVectors, row_chunks
from mlptm_spark.vectors.words import WordFrequencies, count_words

_BYTES_PER_HIT = 10  # of text that takes as much memory; each segment has hits for each query


def ranked_results(
    runner: Runner, index: StoredIndex, method: str, queries: Sequence[Collection], top: int
) -> Batches:
    """The `results` table: each query's `top` documents."""
    tiles: Scorer
    runner.admit(
        _BYTES_PER_HIT * top * len(index.records) * sum(x.counts["documents"] for x in queries)
    )
    segments = index.distributed_segments(runner)
    if method == "auto":
        searcher = runner.share(index.searcher())
        left = joined_blocks(queries, partial(_expanded_queries, searcher))
        right = segments.map(lambda own: ScoringBlock(_keys(own), own))
        tiles = partial(_candidate_tiles, searcher, top)
    else:
        words = summed(as_batch(index.words), ["word"], "count").sort_by("word")
        counts = np.asarray(words["count"], float)
        tokens = WordFrequencies(words["word"], counts, counts.sum())
        retrieval = runner.share(Retrieval(METHODS[method], index.model, tokens))
        left = joined_blocks(queries, partial(_plain_queries, retrieval))
        right = segments.flat_map(partial(_words_and_mixtures, retrieval))
        tiles = partial(_whole_tiles, retrieval)
    numbered = right.by_place().flat_map(lambda placed: [(placed[0], x) for x in placed[1]])
    rankings = rank_blocks(left, numbered.keep() if left.places > 1 else numbered, tiles, top)
    return rankings.map(_result_rows).keep()


def _keys(segment: Segment) -> pa.StructArray:
    columns = [pa.repeat(segment.lang, len(segment)), segment.ids, segment.titles]
    return pa.StructArray.from_arrays(columns, ["lang", "id", "title"])


def _query_keys(lang: str, block: pa.RecordBatch, searched: list[list[str]]) -> pa.StructArray:
    columns = [pa.repeat(lang, len(block)), block["id"], pa.array(searched, pa.list_(pa.string()))]
    return pa.StructArray.from_arrays(columns, ["lang", "id", "searched"])


def _expanded_queries(searcher: Shared[Searcher], lang: str, block: pa.RecordBatch) -> ScoringBlock:
    """Each query as its readings. One whose language was only detected has `values`."""
    rows = block.select(["text", "values"]).to_pylist()
    queries = [readings(searcher.value, x["text"], None if x["values"] else lang) for x in rows]
    searched = [[query.lang for query in own if query.words] for own in queries]
    return ScoringBlock(_query_keys(lang, block, searched), queries)


def _candidate_tiles(
    shared: Shared[Searcher], top: int, queries: list[list[Query]], segment: Segment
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


def _plain_queries(retrieval: Shared[Retrieval], lang: str, block: pa.RecordBatch) -> ScoringBlock:
    keys = _query_keys(lang, block, [[lang]] * len(block))
    return ScoringBlock(keys, retrieval.value.parse(lang, block["words"]))


def _words_and_mixtures(retrieval: Shared[Retrieval], segment: Segment) -> Iterator[ScoringBlock]:
    """A segment keeps only its documents' heaviest topics, so their mixtures are inferred again."""
    for first in range(0, len(segment), BLOCK_DOCUMENTS):
        rows = np.arange(first, min(first + BLOCK_DOCUMENTS, len(segment)))
        counts = count_words(segment.texts.take(rows))
        mixtures = encode_counts(retrieval.value.model, segment.lang, counts)
        yield ScoringBlock(_keys(segment).take(rows), (counts, mixtures))


def _whole_tiles(
    retrieval: Shared[Retrieval], queries: Queries, documents: tuple[SparseVectors, np.ndarray]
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
