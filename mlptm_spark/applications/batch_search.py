"""`search` on Spark: index documents or open an index, and answer a file of queries."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial, reduce
from itertools import product
from operator import add

import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.applications.collection import (
    Collection,
    block_count,
    document_blocks,
    read_collections,
)
from mlptm_spark.applications.document_names import DocumentNames
from mlptm_spark.applications.index_folder import MODEL, StoredIndex
from mlptm_spark.applications.index_updates import kept_frame
from mlptm_spark.applications.index_writing import token_counts
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.search_indexes import counts_by_language, recorded_inputs, saved_rows
from mlptm_spark.applications.search_ranking import ranked_results
from mlptm_spark.applications.trec import TrecNames, run_lines
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import Pair, read_qrels
from mlptm_spark.evaluation.grading import check_answers_exist, hit_ranks, known_ids
from mlptm_spark.evaluation.metrics import retrieval_metrics
from mlptm_spark.model.encoder import MixtureEncoder, require_mixtures
from mlptm_spark.model.lexicon_folder import pivots_of, read_translations
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import SearchSettings
from mlptm_spark.similarity.collection_words import words_table
from mlptm_spark.similarity.query_expansion import QueryExpander
from mlptm_spark.similarity.retrieval import METHODS, Retrieval
from mlptm_spark.similarity.searching import Searcher
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft, job_output
from mlptm_spark.storage.frames import JobScope, frame_of_batches
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.provenance import fingerprint

log = logging.getLogger(__name__)

_LANGUAGE_COLUMNS = {"query_id": "query_lang", "doc_id": "doc_lang"}


def search_in_batch(
    spark: SparkSession, settings: SearchSettings, saved: Output | None
) -> Manifest:
    """`saved` is the opened --index."""
    if saved and str(saved.folder) == str(locate(spark, settings.destination)):
        raise InputError(f"--output {settings.output} would replace the index. Choose another.")
    model_path, lexicons = _model_and_lexicons(spark, settings, saved)
    model_set = ModelSet.open(spark, [model_path], [*settings.queries, *settings.input])
    gold = read_qrels(spark, settings.gold) if settings.gold else []
    with job_output(spark, settings, "search") as draft, JobScope() as scope:
        model = scope.broadcast(spark, require_mixtures(model_set.models[0], "search"))
        queries: list[Collection] = []
        if settings.queries:
            options = ReadOptions.of(settings, queries=True, keeps_text=True)
            queries += read_collections(spark, settings.queries, model, scope, options).values()

        record: Manifest = {"models": model_set.fingerprints}
        with draft.timing("index"):
            if saved:
                documents = _saved_documents(spark, saved, scope)
            else:
                documents = _save_documents(spark, settings, model, draft, scope)
                record["index"] = {"languages": {each.lang: each.counts for each in documents}}
                files = [entry["fingerprint"] for entry in draft.provenance["inputs"]["input"]]
                record["fingerprint"] = fingerprint(files, record["models"])

        counts: Manifest = {"documents": Collection.total_counts(documents)}
        metrics = {}
        if queries:
            with draft.timing("search"):
                method = _method(settings.method, model_set, lexicons, saved, queries, documents)
                ranked = ranked_results(spark, method, queries, documents, settings.top, scope)
                results = draft.write_frame("results", ranked)
            counts["queries"] = Collection.total_counts(queries)
            counts["answered"] = _count_answered(results, counts["queries"]["documents"])
            sides = {"query_id": DocumentNames(queries), "doc_id": DocumentNames(documents)}
            metrics = _write_run(results, sides, gold, settings, draft)
        return draft.finish({**record, "counts": counts, "metrics": metrics})


def _model_and_lexicons(
    spark: SparkSession, settings: SearchSettings, saved: Output | None
) -> tuple[str, list[str]]:
    if saved and saved.folder_kind == "index":
        return (saved.folder / MODEL).uri, []
    if settings.model or not saved:
        return str(settings.model), settings.lexicon
    (model,) = recorded_inputs(spark, saved, "model")
    lexicons = settings.lexicon or [x.folder.uri for x in recorded_inputs(spark, saved, "lexicon")]
    return model.folder.uri, lexicons


def _save_documents(
    spark: SparkSession,
    settings: SearchSettings,
    model: Broadcast[MixtureEncoder],
    draft: Draft,
    scope: JobScope,
) -> list[Collection]:
    """Read --input, and write it as the table `index`."""
    options = ReadOptions.of(settings, for_searching=True)
    read = read_collections(spark, settings.input, model, scope, options)
    documents: list[Collection] = [
        each.with_blocks(scope.persist(each.blocks.mapValues(partial(_saved_rows, model, lang))))
        for lang, each in read.items()
    ]
    rows = spark.sparkContext.union([each.blocks.values() for each in documents])
    draft.write_frame("index", frame_of_batches(rows, schemas.INDEX))
    return documents


def _saved_rows(
    model: Broadcast[MixtureEncoder], lang: str, block: pa.RecordBatch
) -> pa.RecordBatch:
    return saved_rows(model.value, lang, block)


def _saved_documents(spark: SparkSession, saved: Output, scope: JobScope) -> list[Collection]:
    if saved.folder_kind == "search":
        schema = schemas.INDEX
        frame = saved.frame(spark, "index", schema)
        counts = counts_by_language(saved)
    else:
        stored = StoredIndex(saved)
        if not stored.records:
            raise InputError(
                f"{saved.folder} has no documents. Add some with mlptm index --update."
            )
        schema = schemas.INDEX_DOCUMENTS
        frame = kept_frame(spark, stored, stored.removed)
        counts = {}
        for lang, size in saved.manifest["counts"]["documents"].items():
            tokens = sum(each["tokens"] for each in stored.records if each["lang"] == lang)
            read = {"articles": size, "tokens": tokens, "stop_words_and_numbers": 0}
            counts[lang] = {"documents": size, "read": read}
    return [
        Collection(
            lang, scope.persist(document_blocks(frame, lang, block_count(own["read"]), schema)), own
        )
        for lang, own in counts.items()
    ]


def _method(
    name: str,
    model_set: ModelSet,
    lexicons: Sequence[str],
    saved: Output | None,
    queries: Sequence[Collection],
    documents: Sequence[Collection],
) -> Searcher | Retrieval:
    if name == "auto" and saved and saved.folder_kind == "index":
        return StoredIndex(saved).searcher()
    model = require_mixtures(model_set.models[0], "search")
    tokens = {each.lang: token_counts(each.blocks.values()) for each in documents}
    size = sum(each.counts["documents"] for each in documents)
    if name != "auto":
        # Sorted, so that the order of tasks changes nothing.
        return Retrieval(METHODS[name], model, reduce(add, tokens.values()).sorted_by_word())
    by_pair = model_set.lexicons(lexicons, product((each.lang for each in queries), tokens))
    tables = (read_translations(by_pair), pivots_of(by_pair), words_table(tokens))
    mean_length = sum(own.total for own in tokens.values()) / size
    return Searcher(model, QueryExpander(model.vocabulary, *tables), mean_length)


def _count_answered(results: DataFrame, queries: int) -> int:
    answered = results.where("rank = 1").count()
    if not answered:
        raise InputError("No query has a word that the model or the documents know.")
    if answered < queries:
        log.warning("%s queries have no known word, and no results", f"{queries - answered:,}")
    return answered


def _write_run(
    results: DataFrame,
    sides: dict[str, DocumentNames],
    qrels: list[Pair],
    settings: SearchSettings,
    draft: Draft,
) -> dict[str, float]:
    """Write `run.trec`, and return MAP and interpolated precision if there are qrels.

    `sides` is keyed by the column of ids. The qrels may spell an id as it is, or by its TREC name,
    so all are compared by TREC name.
    """
    trec = {column: TrecNames.of(side.names()) for column, side in sides.items()}
    for column, side in sides.items():
        results = side.named(results, _LANGUAGE_COLUMNS[column], column)
        results = results.withColumn(column, trec[column].column(column))
    draft.write_lines("run.trec", run_lines(results, f"mlptm-{settings.method}"))
    if not qrels:
        return {}
    columns = []
    for (column, side), typed in zip(sides.items(), zip(*qrels, strict=True), strict=True):
        respelled = side.respelled(typed)
        wanted = [trec[column].name(respelled.get(name, name)) for name in typed]
        known = known_ids(side.names().map(trec[column].name), wanted)
        columns.append([known.get(name, name) for name in wanted])
        if column == "doc_id":
            check_answers_exist(set(wanted), known, settings.gold)
    gold = sorted(set(zip(*columns, strict=True)))
    hits = hit_ranks(results, "query_id", "doc_id", gold, settings.gold)
    relevant = Counter(query for query, _ in gold)
    return retrieval_metrics(list(hits.values()), [relevant[query] for query in hits])
