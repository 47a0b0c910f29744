"""The `cluster` job: group documents of any languages into events."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from mlptm_spark.applications.collection import read_collections
from mlptm_spark.applications.dendrograms import (
    NumberedBlock,
    by_average_linkage,
    by_complete_linkage,
    number_documents,
)
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.summaries import counts_and_metrics, document_counts
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import read_answers
from mlptm_spark.evaluation.grading import answers_for
from mlptm_spark.evaluation.metrics import b_cubed
from mlptm_spark.model.encoder import require_mixtures
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import ClusterSettings
from mlptm_spark.similarity.documents import CLUSTERING, DocumentEmbedder
from mlptm_spark.similarity.linkage import cluster_labels
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import JobScope, frame_of_batches
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.text.terminal_tables import aligned_columns

_CLUSTER_WORDS = 8  # that describe a cluster, in each language
_DOCUMENT_WORDS = 20  # how many of its top TF-IDF words a document offers to describe its cluster
_LISTED_CLUSTERS = 10  # the largest, whose words the manifest has
_KEYWORDS = pa.schema(
    {"cluster": pa.int32(), "lang": pa.string(), "word": pa.string(), "weight": pa.float64()}
)


def cluster(spark: SparkSession, settings: ClusterSettings) -> Manifest:
    """Write each document's cluster and each cluster's words, and return the manifest."""
    model_set = ModelSet.open(spark, [settings.model], settings.input)
    if "topics" in settings.method:
        require_mixtures(model_set.models[0], f"--method {settings.method}")
    event_options = ReadOptions.of(settings, "event")
    gold = read_answers(spark, settings.gold, event_options, settings.input, model_set.languages)
    is_auto = settings.method == "auto"
    with job_output(spark, settings, "cluster") as draft, JobScope() as scope:
        model = scope.broadcast(spark, model_set.models[0])
        with draft.timing("read"):
            options = ReadOptions.of(settings, settings.names_column, keeps_text=not is_auto)
            collections = [*read_collections(spark, settings.input, model, scope, options).values()]
        size = sum(each.counts["documents"] for each in collections)
        if (settings.clusters or 1) > size:
            raise InputError(f"--clusters {settings.clusters} is more than the {size:,} documents.")
        blocks = number_documents(spark, collections)
        lexicons = settings.lexicon if is_auto else None
        embedder = scope.broadcast(spark, model_set.embedder(lexicons, collections, CLUSTERING))

        with draft.timing("cluster"):
            if is_auto:
                merges, best_cut = by_average_linkage(spark, blocks, size, embedder, scope)
            else:
                merges, best_cut = by_complete_linkage(
                    blocks, size, model.value, settings.method, bool(settings.names_column)
                )
            merge_count = size - settings.clusters if settings.clusters else best_cut
            clusters = _largest_first(cluster_labels(merges[:merge_count], size))

        with draft.timing("write"):
            shared = scope.broadcast(spark, clusters)
            members = blocks.map(partial(_cluster_rows, shared))
            draft.write_frame("clusters", frame_of_batches(members, schemas.CLUSTERS))
            keywords = frame_of_batches(blocks.map(partial(_keywords, shared, embedder)), _KEYWORDS)
            words = draft.write_frame("cluster_words", _top_words(keywords))

        sizes = np.bincount(clusters)
        counts = {
            "languages": {each.lang: each.counts for each in collections},
            "clusters": len(sizes),
            "of_one_document": int((sizes == 1).sum()),
        }
        metrics = {}
        if settings.gold:
            events = answers_for(gold, blocks.flatMap(_keys).collect(), settings.gold)
            metrics = _metrics(merges, merge_count, events, settings.gold)
        largest = _largest(words, sizes)
        return draft.finish({"counts": counts, "largest": largest, "metrics": metrics})


def _largest_first(clusters: np.ndarray) -> np.ndarray:
    """Renumber each document's cluster so that cluster 0 is the largest."""
    order = np.argsort(-np.bincount(clusters), kind="stable")
    return np.asarray(np.argsort(order)[clusters], np.int32)


def _keys(block: NumberedBlock) -> Iterator[tuple[str, str]]:
    return ((block.lang, identifier) for identifier in block.documents["id"].to_pylist())


def _cluster_rows(clusters: Broadcast[np.ndarray], block: NumberedBlock) -> pa.RecordBatch:
    documents = block.documents
    own = clusters.value[block.numbers]
    columns = [pa.repeat(block.lang, len(own)), documents["id"], own, documents["title"]]
    return pa.record_batch(columns, schema=schemas.CLUSTERS)


def _keywords(
    clusters: Broadcast[np.ndarray], embedder: Broadcast[DocumentEmbedder], block: NumberedBlock
) -> pa.RecordBatch:
    """Each document's words of highest TF-IDF, with its cluster, as rows of `_KEYWORDS`."""
    words = embedder.value.tf_idf(block.lang, block.documents["words"])
    words = words.normalized().keep_largest(_DOCUMENT_WORDS)
    own = clusters.value[block.numbers][words.row_of_cell]
    weights = np.float64(words.matrix.data)
    columns = [own, pa.repeat(block.lang, len(own)), words.name_of_cell, weights]
    return pa.record_batch(columns, schema=_KEYWORDS)


def _top_words(keywords: DataFrame) -> DataFrame:
    """The `cluster_words` table: for each cluster and language, the words of most summed weight."""
    summed = keywords.groupBy("cluster", "lang", "word").agg(F.sum("weight").alias("weight"))
    order = Window.partitionBy("cluster", "lang").orderBy(F.desc(F.round("weight", 6)), "word")
    ranked = summed.withColumn("rank", F.row_number().over(order))
    return ranked.where(F.col("rank") <= _CLUSTER_WORDS).select(*schemas.CLUSTER_WORDS.names)


def _largest(words: DataFrame, sizes: np.ndarray) -> list[Manifest]:
    """The largest clusters' sizes and words, for the manifest."""
    listed: list[Manifest] = [
        {"cluster": number, "documents": size, "words": {}}
        for number, size in enumerate(sizes[:_LISTED_CLUSTERS].tolist())
    ]
    for row in sorted(words.where(F.col("cluster") < _LISTED_CLUSTERS).collect()):
        listed[row.cluster]["words"].setdefault(row.lang, []).append(row.word)
    return listed


def _metrics(
    merges: np.ndarray, merge_count: int, events: dict[int, list[str]], gold_paths: Sequence[str]
) -> dict[str, float]:
    """B-cubed at the chosen cut, and F1 at two others. `events` is keyed by document number."""
    if several := next((each for each in events.values() if len(set(each)) > 1), None):
        raise InputError(
            f"--gold {', '.join(gold_paths)}: one id has the events {' and '.join(several)}. "
            "Where languages share ids, give LANG=PATH."
        )
    size = len(merges) + 1
    by_cut = b_cubed(merges, size, {number: each[0] for number, each in events.items()})
    true_count = len({each[0] for each in events.values()})
    return {
        **dict(zip(("precision", "recall", "f1"), by_cut[merge_count].tolist(), strict=True)),
        "f1_at_true_count": float(by_cut[size - true_count, 2]),
        "f1_at_best_cut": float(by_cut[:, 2].max()),
    }


def summary(result: Manifest) -> str:
    counts = result["counts"]
    rows = []
    for each in result["largest"]:
        label = f"cluster {each['cluster']} ({each['documents']:,})"
        for number, (lang, words) in enumerate(each["words"].items()):
            rows.append(["" if number else label, lang, " ".join(words)])
    by_language = {f"{lang} documents": each for lang, each in counts["languages"].items()}
    totals = document_counts(by_language)
    totals |= {"clusters": counts["clusters"], "  of one document": counts["of_one_document"]}
    return f"{aligned_columns(rows, numbers=False)}\n\n{counts_and_metrics(totals, result)}"
