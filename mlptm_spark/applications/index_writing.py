"""Writing an index's segments and their cache, and deleting the files that no longer count."""

import re
import secrets
from collections.abc import Sequence
from functools import partial
from operator import add

import numpy as np
import pyarrow as pa
from pyspark import RDD, Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.applications.collection import Collection
from mlptm_spark.applications.index_folder import (
    CACHE,
    MODEL,
    SegmentRecord,
    cache_file,
    read_cache,
    write_cache,
)
from mlptm_spark.applications.search_indexes import indexed_rows
from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.similarity.words import WordFrequencies, count_words
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft, manifest_bytes
from mlptm_spark.storage.frames import frame_of_batches
from mlptm_spark.storage.locations import Location, is_local
from mlptm_spark.storage.manifests import MANIFEST
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.sharing import shareable

CHANGING_TABLES = ("documents", "words", "removed")  # each update writes a subfolder of these
_SUBFOLDER = re.compile(r"\d{6,}-[0-9a-f]{8}")
# Tables of a model that follow its corpus's groups, and that reading new text does not need.
_TABLES_OF_GROUPS = ("doc_topics", "doc_pivots", "alignments", "withheld_scores")


def subfolder_name(generation: int) -> str:
    """Two attempts at one update never share a name, so a file's name stands for its content."""
    return f"{generation:06}-{secrets.token_hex(4)}"


def copy_model(model: Output, draft: Draft) -> None:
    files = model.manifest["files"]
    tables = {name.partition("/")[0] for name in files if "/" in name}.difference(_TABLES_OF_GROUPS)
    kept = {name: size for name, size in files.items() if name.partition("/")[0] in tables}
    for table in tables:
        model.files_of(table)  # raises if one is damaged
    for name in kept:
        (draft.folder / MODEL / name).write((model.folder / name).read())
    (draft.folder / MODEL / MANIFEST).write(
        manifest_bytes(shareable(model.manifest) | {"files": kept})
    )


def document_frame(model: Broadcast[MixtureEncoder], collection: Collection) -> DataFrame:
    """A collection as rows of `documents`."""
    lang = collection.lang
    rows = collection.blocks.values().map(lambda block: indexed_rows(model.value, lang, block))
    return frame_of_batches(rows, schemas.INDEX_DOCUMENTS)


def token_counts(blocks: RDD[pa.RecordBatch]) -> WordFrequencies:
    """Of the blocks' column `words`. There must be a block."""
    counts = blocks.map(lambda block: WordFrequencies.of_tokens(count_words(block["words"])))
    return counts.treeReduce(add)


def write_segments(
    draft: Draft, subfolder: str, lang: str, documents: DataFrame, count: int
) -> list[SegmentRecord]:
    """Write one language's documents as up to `count` segments."""
    table = f"documents/{subfolder}/{lang}"
    written = draft.write_frame(
        table, documents.repartition(count, "id").sortWithinPartitions("id")
    )
    sizes = written.groupBy(F.col("_metadata.file_name")).agg(F.count("*"), F.sum("tokens"))
    return [
        SegmentRecord(file=f"{table}/{name}", lang=lang, documents=size, tokens=tokens, removed=0)
        for name, size, tokens in sorted(sizes.collect())
    ]


def complete_cache(
    spark: SparkSession, folder: Location, segments: Sequence[SegmentRecord], topic_ids: np.ndarray
) -> None:
    """Only a local file can be mapped into memory, so an index elsewhere gets no cache."""
    if not is_local(folder.uri):
        return
    if missing := [x for x in segments if read_cache(cache_file(folder, x)) is None]:
        tasks = spark.sparkContext.parallelize(missing, len(missing))
        tasks.foreach(partial(write_cache, folder, topic_ids))


def delete_leftovers(index: Output) -> None:
    """All that the manifest does not list. The caller holds the index's claim."""
    folder = index.folder
    needed = {str(folder / name) for name in index.manifest["files"]}
    for subfolder in (x for table in CHANGING_TABLES for x in (folder / table).children()):
        if not _SUBFOLDER.fullmatch(subfolder.name):
            continue
        files = list(subfolder.files())
        unneeded = [file for file in files if str(file) not in needed]
        for leftover in [subfolder] if len(unneeded) == len(files) else unneeded:
            leftover.delete()
    caches = {cache_file(folder, record).name for record in index.manifest["segments"]}
    for file in (folder / CACHE).children("part-"):
        if file.name not in caches:
            file.delete()
