"""The `search` job: rank the documents of one language for queries in another."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from operator import add

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, Broadcast
from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.applications.block_ranking import ScoringBlock, ScoringBlocks, rank_blocks
from mlptm_spark.applications.collection import (
    Collection,
    block_count,
    document_blocks,
    read_collections,
)
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.summaries import counts_and_metrics, document_counts
from mlptm_spark.applications.trec import TrecNames, run_lines
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import Pair, read_qrels
from mlptm_spark.evaluation.grading import check_answers_exist, hit_ranks, known_ids
from mlptm_spark.evaluation.metrics import retrieval_metrics
from mlptm_spark.model.encoder import MixtureEncoder, require_mixtures
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import SearchSettings
from mlptm_spark.similarity.documents import encode_counts
from mlptm_spark.similarity.ranking import Ranking
from mlptm_spark.similarity.retrieval import METHODS, Method, Queries, Retrieval, document_words
from mlptm_spark.similarity.sparse_vectors import SparseVectors
from mlptm_spark.similarity.words import WordFrequencies, count_words
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import JobScope, frame_of_batches
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.provenance import fingerprint

log = logging.getLogger(__name__)

IndexBlocks = RDD[tuple[int, pa.RecordBatch]]  # of `schemas.INDEX`, keyed by block number


def search(spark: SparkSession, settings: SearchSettings) -> Manifest:
    """Index the documents unless given an index, answer any queries, and return the manifest."""
    model_set = ModelSet.open(spark, [settings.model], [*settings.queries, *settings.input])
    if settings.index and str(locate(spark, settings.index)) == str(locate(spark, settings.output)):
        raise InputError(f"--output {settings.output} would replace the index. Choose another.")
    gold = read_qrels(spark, settings.gold) if settings.gold else []
    method = METHODS[settings.method]
    with job_output(spark, settings, "search") as draft, JobScope() as scope:
        model = scope.broadcast(spark, require_mixtures(model_set.models[0], "search"))
        queries = None
        if settings.queries:
            options = ReadOptions.of(settings, queries=True)
            (queries,) = read_collections(spark, settings.queries, model, scope, options).values()

        record: Manifest = {"models": model_set.fingerprints}
        with draft.timing("index"):
            if settings.index:
                blocks, index = _open_index(model_set, settings.index)
                scope.persist(blocks)
            else:
                options = ReadOptions.of(settings)
                (read,) = read_collections(spark, settings.input, model, scope, options).values()
                index_rows = partial(_index_rows, model, read.lang)
                blocks = scope.persist(read.blocks.mapValues(index_rows))
                draft.write_frame("index", frame_of_batches(blocks.values(), schemas.INDEX))
                index = {"lang": read.lang, "counts": read.counts}
                files = [entry["fingerprint"] for entry in draft.provenance["inputs"]["input"]]
                record |= {"index": index, "fingerprint": fingerprint(files, record)}

        counts = {"documents": index["counts"]}
        metrics = {}
        if queries:
            lang = queries.lang
            translations = None
            if method.expands_queries and lang != index["lang"]:
                pair = {lang, index["lang"]}
                translations = model_set.translations(settings.lexicon, pair, among=pair).get(lang)
            with draft.timing("search"):
                documents = scope.persist(blocks.mapValues(partial(_document_block, method)))
                words = _token_counts(documents)
                size = index["counts"]["documents"]
                retrieval = Retrieval(method, model.value, lang, translations, words, size)
                ranked = _rank(spark, retrieval, queries, documents, settings.top, scope)
                results = draft.write_frame("results", ranked)
            answered = _count_answered(results, queries.counts["documents"])
            counts |= {"queries": queries.counts, "answered": answered}

            document_ids = blocks.flatMap(lambda numbered: numbered[1]["id"].to_pylist())
            ids = {"query_id": queries.ids(), "doc_id": document_ids}
            names = {column: TrecNames.of(own) for column, own in ids.items()}
            named = results.withColumns({column: names[column].column(column) for column in ids})
            draft.write_lines("run.trec", run_lines(named, f"mlptm-{settings.method}"))
            metrics = _metrics(named, gold, ids, names, settings.gold) if gold else {}
        return draft.finish({**record, "counts": counts, "metrics": metrics})


def _token_counts(documents: ScoringBlocks) -> WordFrequencies:
    """The whole collection's, for smoothing. Sorted, so that the order of tasks changes nothing."""
    by_block = documents.map(lambda numbered: WordFrequencies.of_tokens(numbered[1].content[0]))
    return by_block.treeReduce(add).sorted_by_word()


def _rank(
    spark: SparkSession,
    retrieval: Retrieval,
    queries: Collection,
    documents: ScoringBlocks,
    top: int,
    scope: JobScope,
) -> DataFrame:
    """The `results` table: each query's `top` documents."""
    shared = scope.broadcast(spark, retrieval)
    parsed = scope.persist(queries.blocks.mapValues(partial(_query_block, shared)))
    parsed.count()  # parse once, before a task for each block of documents needs them
    rankings = rank_blocks(parsed, documents, partial(_scores, shared), top)
    return frame_of_batches(rankings.map(_result_rows), schemas.RESULTS)


def _open_index(model_set: ModelSet, path: str) -> tuple[IndexBlocks, Manifest]:
    """A saved index's blocks, and its record in the manifest: `lang` and `counts`."""
    saved = model_set.open_saved(path, "search")
    if not (index := saved.manifest.get("index")):
        used = saved.manifest["inputs"]["index"][0]["path"]
        raise InputError(f"{path} holds results but no index. They came from the index {used}.")
    count = block_count(index["counts"]["read"])
    documents = saved.frame(model_set.spark, "index", schemas.INDEX)
    return document_blocks(documents, index["lang"], count, schemas.INDEX), index


def _index_rows(
    model: Broadcast[MixtureEncoder], lang: str, block: pa.RecordBatch
) -> pa.RecordBatch:
    """A block of the index: each document's tokens and its whole mixture."""
    mixtures = encode_counts(model.value, lang, count_words(block["words"]))
    starts = np.arange(0, mixtures.size + 1, mixtures.shape[1], dtype=np.int32)
    columns = [pa.repeat(lang, len(block)), *block.select(["id", "title", "words"]).columns]
    lists = pa.ListArray.from_arrays(starts, mixtures.ravel())
    return pa.record_batch([*columns, lists], schema=schemas.INDEX)


def _document_block(method: Method, block: pa.RecordBatch) -> ScoringBlock:
    """A block of the index as the word counts and mixtures that `Retrieval.scores` takes."""
    mixtures = np.asarray(pc.list_flatten(block["mixture"])).reshape(len(block), -1)
    ids = block.select(["id", "title"]).to_struct_array()
    return ScoringBlock(ids, (document_words(block["words"], method), mixtures))


def _query_block(retrieval: Broadcast[Retrieval], block: pa.RecordBatch) -> ScoringBlock:
    return ScoringBlock(block["id"], retrieval.value.parse(block["words"]))


def _scores(
    retrieval: Broadcast[Retrieval], queries: Queries, documents: tuple[SparseVectors, np.ndarray]
) -> Iterator[np.ndarray]:
    return retrieval.value.scores(queries, *documents)


def _result_rows(ranked: tuple[pa.Array, Ranking]) -> pa.RecordBatch:
    rows, documents, ranks, scores = ranked[1].flattened()
    ids, titles = documents.flatten()
    # Break ties as trec_eval does, which ignores ranks: in descending order of id.
    keys = [("query", "ascending"), ("score", "descending"), ("id", "descending")]
    order = pc.sort_indices(pa.table({"query": rows, "score": scores, "id": ids}), keys)
    columns = [ranked[0].take(rows), ids.take(order), ranks, np.float64(scores), titles.take(order)]
    return pa.record_batch(columns, schema=schemas.RESULTS)


def _count_answered(results: DataFrame, queries: int) -> int:
    answered = results.where("rank = 1").count()
    if not answered:
        raise InputError("No query has a word that the model or the documents know.")
    if answered < queries:
        log.warning("%s queries have no known word, and no results", f"{queries - answered:,}")
    return answered


def _metrics(
    named_results: DataFrame,
    qrels: list[Pair],
    ids: dict[str, RDD[str]],
    names: dict[str, TrecNames],
    gold_paths: Sequence[str],
) -> dict[str, float]:
    """MAP and interpolated precision. `ids` and `names` are keyed by `query_id` and `doc_id`.

    The qrels may spell an id as it is, or by its TREC name, so all are compared by TREC name.
    """
    columns = []
    for column, own in zip(ids, zip(*qrels, strict=True), strict=True):
        wanted = list(map(names[column].name, own))
        known = known_ids(ids[column].map(names[column].name), wanted)
        columns.append([known.get(name, name) for name in wanted])
        if column == "doc_id":
            check_answers_exist(set(wanted), known, gold_paths)
    gold = sorted(set(zip(*columns, strict=True)))
    hits = hit_ranks(named_results, "query_id", "doc_id", gold, gold_paths)
    relevant = Counter(query for query, _ in gold)
    return retrieval_metrics(list(hits.values()), [relevant[query] for query in hits])


def summary(result: Manifest) -> str:
    counts = dict(result["counts"])
    answered = {"queries answered": counts.pop("answered")} if "answered" in counts else {}
    return counts_and_metrics(document_counts(counts) | answered, result)
