"""The `cluster` job."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from mlptm_spark.applications.collection import read_collections
from mlptm_spark.applications.hierarchies import (
    Stories,
    by_neighbours,
    by_the_paper,
    numbered_stories,
)
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.summaries import counts_and_metrics, document_counts
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import read_answers
from mlptm_spark.evaluation.grading import answers_for
from mlptm_spark.evaluation.metrics import b_cubed
from mlptm_spark.model.encoder import require_mixtures
from mlptm_spark.readers.formats.base import Reading
from mlptm_spark.settings.applications import ClusterSettings
from mlptm_spark.similarity.documents import CLUSTERING, DocumentEmbedder
from mlptm_spark.similarity.linkage import cut
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import Cache, frame_of_batches
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.text.columns import aligned_columns

_WORDS = 8  # that describe a cluster, in each language
_DOCUMENT_WORDS = 20  # that a document puts forward
_SHOWN = 10  # clusters in the manifest
_PROPOSALS = pa.schema(
    [
        ("cluster", pa.int32()),
        ("lang", pa.string()),
        ("word", pa.string()),
        ("weight", pa.float64()),
    ]
)


def cluster(spark: SparkSession, settings: ClusterSettings) -> Manifest:
    """Write each document's cluster and each cluster's words, and return the manifest."""
    model_set = ModelSet.open(spark, [settings.model], settings.input)
    if "topics" in settings.method:
        require_mixtures(model_set.models[0], f"--method {settings.method}")
    gold = read_answers(spark, settings.gold, Reading.of(settings, "event"), settings.input)
    with job_output(spark, settings, "cluster") as draft, Cache() as cache:
        model = cache.share(spark, model_set.models[0])
        ours = settings.method == "auto"
        with draft.timing("read"):
            reading = Reading.of(settings, settings.names_column, keeps_text=not ours)
            collections = list(
                read_collections(spark, settings.input, model, cache, reading).values()
            )
        size = sum(each.counts["documents"] for each in collections)
        if (settings.clusters or 1) > size:
            raise InputError(f"--clusters {settings.clusters} is more than the {size:,} documents.")
        stories = numbered_stories(spark, collections)
        lexicons = settings.lexicon if ours else None
        space = cache.share(spark, model_set.space(lexicons, collections, CLUSTERING))
        with draft.timing("cluster"):
            if ours:
                merges, made = by_neighbours(spark, stories, size, space, cache)
            else:
                merges, made = by_the_paper(stories, size, model.value, settings)
            made = size - settings.clusters if settings.clusters else made
            clusters = _largest_first(cut(merges[:made], size))
        with draft.timing("write"):
            shared = cache.share(spark, clusters)
            members = stories.map(partial(_members, shared))
            draft.write_frame("clusters", frame_of_batches(members, schemas.CLUSTERS))
            proposals = frame_of_batches(stories.map(partial(_propose, shared, space)), _PROPOSALS)
            words = draft.write_frame("cluster_words", _describe(proposals))
        sizes = np.bincount(clusters)
        counts = {
            "languages": {each.lang: each.counts for each in collections},
            "clusters": len(sizes),
            "of_one_document": int((sizes == 1).sum()),
        }
        figures = {}
        if settings.gold:
            events = answers_for(gold, stories.flatMap(_keys).collect(), settings.gold)
            figures = _figures(merges, made, events, settings.gold)
        largest = _largest(words, sizes)
        return draft.finish({"counts": counts, "largest": largest, "metrics": figures})


def _largest_first(clusters: np.ndarray) -> np.ndarray:
    order = np.argsort(-np.bincount(clusters), kind="stable")
    return np.asarray(np.argsort(order)[clusters], np.int32)


def _keys(stories: Stories) -> Iterator[tuple[str, str]]:
    return ((stories.lang, name) for name in stories.block["id"].to_pylist())


def _members(clusters: Broadcast[np.ndarray], stories: Stories) -> pa.RecordBatch:
    block = stories.block
    own = clusters.value[stories.numbers]
    columns = [pa.repeat(stories.lang, len(own)), block["id"], own, block["title"]]
    return pa.record_batch(columns, schema=schemas.CLUSTERS)


def _propose(
    clusters: Broadcast[np.ndarray], space: Broadcast[DocumentEmbedder], stories: Stories
) -> pa.RecordBatch:
    words = space.value.weighted_words(stories.lang, stories.block["words"])
    words = words.unit().strongest(_DOCUMENT_WORDS)
    own = clusters.value[stories.numbers][words.row_of_cell]
    weights = np.float64(words.matrix.data)
    columns = [own, pa.repeat(stories.lang, len(own)), words.name_of_cell, weights]
    return pa.record_batch(columns, schema=_PROPOSALS)


def _describe(proposals: DataFrame) -> DataFrame:
    summed = proposals.groupBy("cluster", "lang", "word").agg(F.sum("weight").alias("weight"))
    order = Window.partitionBy("cluster", "lang").orderBy(F.desc(F.round("weight", 6)), "word")
    ranked = summed.withColumn("rank", F.row_number().over(order))
    return ranked.where(F.col("rank") <= _WORDS).select(*schemas.CLUSTER_WORDS.names)


def _largest(words: DataFrame, sizes: np.ndarray) -> list[Manifest]:
    shown: list[Manifest] = [
        {"cluster": number, "documents": size, "words": {}}
        for number, size in enumerate(sizes[:_SHOWN].tolist())
    ]
    for row in sorted(words.where(F.col("cluster") < _SHOWN).collect()):
        shown[row.cluster]["words"].setdefault(row.lang, []).append(row.word)
    return shown


def _figures(
    merges: np.ndarray, made: int, events: dict[int, list[str]], entries: Sequence[str]
) -> dict[str, float]:
    if several := next((found for found in events.values() if len(set(found)) > 1), None):
        raise InputError(
            f"--gold {', '.join(entries)}: one id has the events {' and '.join(several)}. "
            "Where languages share ids, give LANG=PATH."
        )
    size = len(merges) + 1
    course = b_cubed(merges, size, {number: found[0] for number, found in events.items()})
    true = len({found[0] for found in events.values()})
    return {
        **dict(zip(("precision", "recall", "f1"), course[made].tolist(), strict=True)),
        "f1_at_true_count": float(course[size - true, 2]),
        "f1_at_best_cut": float(course[:, 2].max()),
    }


def summary(result: Manifest) -> str:
    counts = result["counts"]
    rows = []
    for found in result["largest"]:
        label = f"cluster {found['cluster']} ({found['documents']:,})"
        for number, (lang, words) in enumerate(found["words"].items()):
            rows.append(["" if number else label, lang, " ".join(words)])
    totals = document_counts(
        {f"{lang} documents": each for lang, each in counts["languages"].items()}
    )
    totals |= {"clusters": counts["clusters"], "  of one document": counts["of_one_document"]}
    return f"{aligned_columns(rows, numbers=False)}\n\n{counts_and_metrics(totals, result)}"
