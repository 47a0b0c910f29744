"""The `search` job."""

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

from mlptm_spark.applications.collection import (
    block_count,
    document_blocks,
    identities,
    read_collections,
)
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.pairing import ScoringBlock, best_answers
from mlptm_spark.applications.summaries import counts_and_metrics, document_counts
from mlptm_spark.applications.trec import TrecNames, run_lines
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import Pair, read_qrels
from mlptm_spark.evaluation.grading import check_answers_exist, hit_ranks, known_ids
from mlptm_spark.evaluation.metrics import retrieval_figures
from mlptm_spark.model.encoder import MixtureEncoder, require_mixtures
from mlptm_spark.readers.formats.base import Reading
from mlptm_spark.settings.applications import SearchSettings
from mlptm_spark.similarity.documents import encode_counts
from mlptm_spark.similarity.ranking import Ranking
from mlptm_spark.similarity.retrieval import METHODS, Method, Queries, Retrieval, document_words
from mlptm_spark.similarity.sparse_vectors import SparseVectors
from mlptm_spark.similarity.words import WordFrequencies, count_words
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft, job_output
from mlptm_spark.storage.frames import Cache, frame_of_batches
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.provenance import fingerprint

log = logging.getLogger(__name__)

Blocks = RDD[tuple[int, pa.RecordBatch]]


def search(spark: SparkSession, settings: SearchSettings) -> Manifest:
    """Index the documents unless given an index, answer any queries, and return the manifest."""
    model_set = ModelSet.open(spark, [settings.model], [*settings.queries, *settings.input])
    if settings.index and str(locate(spark, settings.index)) == str(locate(spark, settings.output)):
        raise InputError(f"--output {settings.output} would replace the index. Choose another.")
    gold = read_qrels(spark, settings.gold) if settings.gold else []
    with job_output(spark, settings, "search") as draft, Cache() as cache:
        model = cache.share(spark, require_mixtures(model_set.models[0], "search"))
        record: Manifest = {"models": model_set.fingerprints}
        reading = Reading.of(settings, queries=True)
        asked = {}
        if settings.queries:
            asked = read_collections(spark, settings.queries, model, cache, reading)
        with draft.timing("index"):
            if settings.index:
                blocks, index = _open_index(model_set, settings.index)
                cache.keep(blocks)
            else:
                blocks, index = _write_index(spark, model, settings, draft, cache)
                files = [entry["fingerprint"] for entry in draft.origin["inputs"]["input"]]
                record |= {"index": index, "fingerprint": fingerprint(files, record)}
        counts = {"documents": index["counts"]}
        figures = {}
        for lang, queries in asked.items():
            method = METHODS[settings.method]
            translations = {}
            if method.translates and lang != index["lang"]:
                pair = {lang, index["lang"]}
                translations = model_set.translations(settings.lexicon, pair, among=pair)
            with draft.timing("search"):
                documents = cache.keep(blocks.mapValues(partial(_searchable, method)))
                words = documents.map(lambda each: WordFrequencies.of_tokens(each[1].content[0]))
                retrieval = Retrieval(
                    method,
                    model.value,
                    lang,
                    translations.get(lang),
                    words.treeReduce(add).in_order(),
                    index["counts"]["documents"],
                )
                shared = cache.share(spark, retrieval)
                left = cache.keep(queries.blocks.mapValues(partial(_prepared, shared)))
                left.count()
                rankings = best_answers(left, documents, partial(_scores, shared), settings.top)
                results = frame_of_batches(rankings.map(_rows), schemas.RESULTS)
                results = draft.write_frame("results", results)
            answered = _count_answered(results, queries.counts["documents"])
            counts |= {"queries": queries.counts, "answered": answered}
            document_ids = blocks.flatMap(lambda numbered: numbered[1]["id"].to_pylist())
            ids = {"query_id": queries.ids(), "doc_id": document_ids}
            names = {column: TrecNames.of(own) for column, own in ids.items()}
            named = results.withColumns({column: names[column].column(column) for column in ids})
            draft.write_lines("run.trec", run_lines(named, f"mlptm-{settings.method}"))
            figures = _figures(named, gold, ids, names, settings.gold) if gold else {}
        return draft.finish({**record, "counts": counts, "metrics": figures})


def _write_index(
    spark: SparkSession,
    model: Broadcast[MixtureEncoder],
    settings: SearchSettings,
    draft: Draft,
    cache: Cache,
) -> tuple[Blocks, Manifest]:
    reading = Reading.of(settings)
    ((lang, collection),) = read_collections(spark, settings.input, model, cache, reading).items()
    blocks = cache.keep(collection.blocks.mapValues(partial(_indexed, model, lang)))
    draft.write_frame("index", frame_of_batches(blocks.values(), schemas.INDEX))
    return blocks, {"lang": lang, "counts": collection.counts}


def _open_index(model_set: ModelSet, path: str) -> tuple[Blocks, Manifest]:
    saved = model_set.saved(path, "search")
    if not (index := saved.manifest.get("index")):
        used = saved.manifest["inputs"]["index"][0]["path"]
        raise InputError(f"{path} holds results but no index. They came from the index {used}.")
    number = block_count(index["counts"]["read"])
    documents = saved.frame(model_set.spark, "index", schemas.INDEX)
    return document_blocks(documents, index["lang"], number, schemas.INDEX), index


def _indexed(model: Broadcast[MixtureEncoder], lang: str, block: pa.RecordBatch) -> pa.RecordBatch:
    weights = encode_counts(model.value, lang, count_words(block["words"]))
    starts = np.arange(0, weights.size + 1, weights.shape[1], dtype=np.int32)
    columns = [pa.repeat(lang, len(block)), *block.select(["id", "title", "words"]).columns]
    lists = pa.ListArray.from_arrays(starts, weights.ravel())
    return pa.record_batch([*columns, lists], schema=schemas.INDEX)


def _searchable(method: Method, block: pa.RecordBatch) -> ScoringBlock:
    weights = np.asarray(pc.list_flatten(block["mixture"])).reshape(len(block), -1)
    return ScoringBlock(identities(block), (document_words(block["words"], method), weights))


def _prepared(retrieval: Broadcast[Retrieval], block: pa.RecordBatch) -> ScoringBlock:
    return ScoringBlock(block["id"], retrieval.value.queries(block["words"]))


def _scores(
    retrieval: Broadcast[Retrieval], queries: Queries, documents: tuple[SparseVectors, np.ndarray]
) -> Iterator[np.ndarray]:
    return retrieval.value.scores(queries, *documents)


def _rows(ranked: tuple[pa.Array, Ranking]) -> pa.RecordBatch:
    rows, documents, ranks, scores = ranked[1].cells()
    ids, titles = documents.flatten()
    # trec_eval ignores ranks, and puts equal scores in descending order of id.
    keys = [("query", "ascending"), ("score", "descending"), ("id", "descending")]
    order = pc.sort_indices(pa.table({"query": rows, "score": scores, "id": ids}), keys)
    ids = ids.take(order)
    titles = titles.take(order)
    columns = [ranked[0].take(rows), ids, ranks, np.float64(scores), titles]
    return pa.record_batch(columns, schema=schemas.RESULTS)


def _count_answered(results: DataFrame, queries: int) -> int:
    answered = results.where("rank = 1").count()
    if not answered:
        raise InputError("No query has a word that the model or the documents know.")
    if answered < queries:
        log.warning("%s queries have no known word, and no results", f"{queries - answered:,}")
    return answered


def _figures(
    named_results: DataFrame,
    typed: list[Pair],
    ids: dict[str, RDD[str]],
    names: dict[str, TrecNames],
    entries: Sequence[str],
) -> dict[str, float]:
    """The gold answers may have an id as it is, or by its TREC name."""
    sides = []
    for column, own in zip(ids, zip(*typed, strict=True), strict=True):
        wanted = list(map(names[column].name, own))
        known = known_ids(ids[column].map(names[column].name), wanted)
        sides.append([known.get(name, name) for name in wanted])
        if column == "doc_id":
            check_answers_exist(set(wanted), known, entries)
    gold = sorted(set(zip(*sides, strict=True)))
    hits = hit_ranks(named_results, "query_id", "doc_id", gold, entries)
    relevant = Counter(query for query, _ in gold)
    return retrieval_figures(list(hits.values()), [relevant[query] for query in hits])


def summary(result: Manifest) -> str:
    counts = dict(result["counts"])
    answered = {"queries answered": counts.pop("answered")} if "answered" in counts else {}
    return counts_and_metrics(document_counts(counts) | answered, result)
