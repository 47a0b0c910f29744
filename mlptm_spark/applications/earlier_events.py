"""`cluster --start-from`: the documents of an earlier output, and the numbers of their events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.applications.collection import (
    BLOCK_COLUMNS,
    Collection,
    ReadCollection,
    collection_of_frame,
)
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import JobScope
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.versions import current_output

_KEYS = ["lang", "id"]
_COLUMNS = pa.schema([*BLOCK_COLUMNS, ("cluster", pa.int32())])
_ROWS = pa.schema([("lang", pa.string()), *BLOCK_COLUMNS])


@dataclass(frozen=True)
class SortedDocuments:
    """Those that the job has to place, and those that keep an earlier event."""

    new: Sequence[ReadCollection]
    earlier: Sequence[ReadCollection] = ()

    @property
    def collections(self) -> list[ReadCollection]:
        return [*self.new, *self.earlier]

    @property
    def new_count(self) -> int:
        return sum(each.counts["documents"] for each in self.new)

    def earlier_events(self) -> np.ndarray:
        """By document number: its earlier event, or -1."""
        parts = [np.full(self.new_count, -1, np.int32)]
        for each in self.earlier:
            parts += each.blocks.values().map(lambda block: np.asarray(block["cluster"])).collect()
        return np.concatenate(parts)


def open_earlier(spark: SparkSession, path: str, model: Encoder, model_path: str) -> Output:
    output = open_output(current_output(locate(spark, path), "cluster"), "cluster")
    model.require_languages(documents_by_language(output), model_path)
    return output


def documents_by_language(output: Output) -> dict[str, int]:
    counts = output.manifest["counts"]
    read = {lang: each["documents"] for lang, each in counts["languages"].items()}
    return dict(counts.get("documents", read))


def with_earlier(
    spark: SparkSession,
    output: Output,
    read: Mapping[str, Collection],
    model: Broadcast[Encoder],
    scope: JobScope,
) -> SortedDocuments:
    """A document that is read again keeps its event, and has its new text."""
    rows = reduce(DataFrame.union, (each.rows() for each in read.values()))
    events = output.frame(spark, "clusters", schemas.CLUSTERS)
    if output.has("documents"):
        stored = output.frame(spark, "documents", schemas.CLUSTER_DOCUMENTS).join(events, _KEYS)
        stored = stored.withColumns({"text": F.lit(None).cast("string"), "values": F.col("names")})
        rows = rows.union(stored.join(rows, _KEYS, "anti").select(*_ROWS.names))
    elif missing := events.join(rows, _KEYS, "anti").count():
        raise InputError(
            f"{output.folder} is from a version that did not store the documents' words. Give its "
            f"documents with --input once more, beside the new ones: {missing:,} are missing."
        )
    rows = scope.persist(rows.join(events.drop("title"), _KEYS, "left"))
    is_new = F.col("cluster").isNull()
    all_tokens = F.sum(F.size(F.split("words", " ")))
    sizes = sorted(rows.groupBy(is_new, "lang").agg(F.count("*"), all_tokens).collect())
    new, earlier = (
        [
            collection_of_frame(
                rows.where(is_new == wanted), lang, size, tokens, _COLUMNS, model, scope
            )
            for are_new, lang, size, tokens in sizes
            if are_new == wanted
        ]
        for wanted in (True, False)
    )
    return SortedDocuments(new, earlier)


def event_numbers(clusters: np.ndarray, earlier_events: np.ndarray) -> np.ndarray:
    """By document. Earlier events keep their numbers, and the others follow, the largest first."""
    sizes = np.bincount(clusters)
    numbers = np.full(len(sizes), -1, np.int32)
    np.maximum.at(numbers, clusters, earlier_events)
    new = np.flatnonzero(numbers < 0)
    first = earlier_events.max() + 1
    numbers[new[np.argsort(-sizes[new], kind="stable")]] = first + np.arange(len(new))
    return np.asarray(numbers[clusters])
