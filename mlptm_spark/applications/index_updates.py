"""`index --update`: add, replace and remove documents, and then replace the manifest."""

import logging
from collections import Counter
from collections.abc import Mapping
from functools import reduce

import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.applications.collection import Collection, collections_of, read_for_model
from mlptm_spark.applications.index_folder import SegmentRecord, StoredIndex, segment_name
from mlptm_spark.applications.index_writing import (
    CHANGING_TABLES,
    complete_cache,
    delete_leftovers,
    document_frame,
    subfolder_name,
    token_counts,
    write_segments,
)
from mlptm_spark.applications.known_ids import with_settled_ids
from mlptm_spark.applications.segment_merging import (
    kept_documents,
    segment_count,
    segments_to_merge,
)
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.readers.document_lists import read_document_list
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import IndexSettings
from mlptm_spark.settings.base import AUTO
from mlptm_spark.similarity.collection_words import words_table
from mlptm_spark.similarity.words import WordFrequencies
from mlptm_spark.storage import schemas
from mlptm_spark.storage.claims import claimed
from mlptm_spark.storage.drafts import Draft, finish_replacing_manifest
from mlptm_spark.storage.frames import JobScope, frame_of_table, partition_batches
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.provenance import fingerprint, provenance
from mlptm_spark.storage.swapping import finish_swap
from mlptm_spark.storage.versions import VERSIONS, Versions

log = logging.getLogger(__name__)

_KEYS = pa.schema([("lang", pa.string()), ("id", pa.string())])
_WORDS = pa.schema([("words", pa.string())])


def update_index(spark: SparkSession, settings: IndexSettings) -> Manifest:
    """Return the new manifest. With nothing to change, it only completes the cache."""
    folder = locate(spark, settings.destination)
    if Versions.find(folder) or (
        folder.parent.parent.name == VERSIONS and Versions.find(folder.parent.parent.parent)
    ):
        raise InputError(f"{folder} is kept by refresh, whose versions never change. Copy it.")
    if not folder.exists():
        raise InputError(f"{folder}: no such folder. To make an index, give --output.")
    with claimed(folder) as claim, JobScope() as scope:
        finish_swap(folder)
        finish_replacing_manifest(folder)
        stored = StoredIndex(open_output(folder, "index"))
        stored.model.require_languages(settings.input, str(folder))
        delete_leftovers(stored.output)
        manifest = _Update(spark, settings, stored, Draft(folder, "index", claim), scope).run()
        delete_leftovers(Output(folder, manifest))
        return manifest


def kept_frame(spark: SparkSession, stored: StoredIndex, removed: pa.Table) -> DataFrame:
    """The index's documents that are not `removed`."""
    documents = _with_segments(spark, stored.output, stored.records)
    return documents.join(frame_of_table(spark, removed), removed.schema.names, "anti")


def documents_by_language(segments: list[SegmentRecord]) -> dict[str, int]:
    counts = Counter[str]()
    for segment in segments:
        counts[segment["lang"]] += kept_documents(segment)
    return dict(sorted(counts.items()))


class _Update:
    def __init__(
        self,
        spark: SparkSession,
        settings: IndexSettings,
        stored: StoredIndex,
        draft: Draft,
        scope: JobScope,
    ) -> None:
        self._spark = spark
        self._settings = settings
        self._stored = stored
        self._draft = draft
        self._scope = scope
        self._earlier = stored.output.manifest
        self._subfolder = subfolder_name(self._earlier["generation"] + 1)

    def run(self) -> Manifest:
        spark = self._spark
        settings = self._settings
        stored = self._stored
        recorded = provenance(spark, settings)
        listed = read_document_list(spark, settings.remove, stored.model.vocabulary.languages)
        model = self._scope.broadcast(spark, stored.model)
        added: Mapping[str, Collection] = {}
        if settings.input:
            options = ReadOptions.of(settings, may_keep_none=True, for_searching=True)
            articles = read_for_model(spark, settings.input, stored.model, self._scope, options)
            added = read = collections_of(articles, settings.input, model, self._scope)
            if stored.records:
                kept = kept_frame(spark, stored, stored.removed)
                added = with_settled_ids(read, kept, settings.known_ids)
                if AUTO in settings.input and settings.known_ids != "add":
                    listed |= _emptied(articles.blank_ids, kept)
        leaving, counts = self._leaving(added, listed)
        change = {**recorded, "counts": counts, "read": {x: y.counts for x, y in added.items()}}
        if not added and not len(leaving) and not len(stored.removed):
            complete_cache(spark, self._draft.folder, stored.records, stored.model.topic_ids)
            return self._earlier | {"last_update": change}

        removed = pa.concat_tables([stored.removed, leaving])
        segments, tokens = self._write_documents(model, added, removed)
        self._write("removed", schemas.INDEX_REMOVED.empty_table())
        self._write("words", words_table(tokens, stored.output.table("words")))
        complete_cache(spark, self._draft.folder, segments, stored.model.topic_ids)
        return self._publish(segments, change)

    def _leaving(
        self, added: Mapping[str, Collection], listed: set[tuple[str, str]]
    ) -> tuple[pa.Table, dict[str, int]]:
        """The new rows of `removed`, and how many documents each kind of change concerns."""
        spark = self._spark
        rows = [{"lang": lang, "id": identifier} for lang, identifier in sorted(listed)]
        keys = frame_of_table(spark, pa.Table.from_pylist(rows, _KEYS))
        frames = [keys.withColumn("is_added", F.lit(False))]
        frames += [each.keys().withColumn("is_added", F.lit(True)) for each in added.values()]
        changed = reduce(DataFrame.union, frames).groupBy(*_KEYS.names).agg(F.max("is_added"))
        found = []
        if self._stored.records and (added or listed):
            kept = kept_frame(spark, self._stored, self._stored.removed)
            found = sorted(
                kept.select(*_KEYS.names, "segment").join(changed, _KEYS.names).collect()
            )
        replaced = sum(row[3] for row in found)
        if absent := sorted(listed.difference((row.lang, row.id) for row in found)):
            log.warning(
                "%s of the %s documents to remove, such as %s %r, are not in the index",
                *(f"{len(absent):,}", f"{len(listed):,}", *absent[0]),
            )
        counts = {
            "added": sum(each.counts["documents"] for each in added.values()) - replaced,
            "replaced": replaced,
            "removed": len(found) - replaced,
            "not_found": len(absent),
        }
        return pa.Table.from_pylist([row.asDict() for row in found], schemas.INDEX_REMOVED), counts

    def _write_documents(
        self, model: Broadcast[MixtureEncoder], added: Mapping[str, Collection], removed: pa.Table
    ) -> tuple[list[SegmentRecord], dict[str, WordFrequencies]]:
        """Returns all the segments that then count, and each language's change in token counts."""
        by_segment = Counter(removed["segment"].to_pylist())
        earlier = [x.copy() for x in self._stored.records]
        for segment in earlier:
            segment["removed"] = by_segment[segment_name(segment)]
        gone = frame_of_table(self._spark, removed)
        segments = []
        tokens = {}
        for lang in sorted({*added, *(segment["lang"] for segment in earlier)}):
            own = [segment for segment in earlier if segment["lang"] == lang]
            documents = added[lang].counts["documents"] if lang in added else 0
            merged = segments_to_merge(own, documents)
            segments += [segment for segment in own if segment not in merged]
            frames = []
            changes = []
            if lang in added:
                frames.append(document_frame(model, added[lang]))
                changes.append(token_counts(added[lang].blocks.values()))
            size = sum(x.total for x in changes) + sum(segment["tokens"] for segment in merged)
            if merged:
                old = _with_segments(self._spark, self._stored.output, merged)
                frames.append(
                    old.join(gone, gone.columns, "anti").select(*schemas.INDEX_DOCUMENTS.names)
                )
            if any(segment["removed"] for segment in merged):
                dropped = old.join(gone, gone.columns, "semi").select("words")
                changes.append(-token_counts(partition_batches(dropped, _WORDS).values()))
            if changes:
                tokens[lang] = sum(changes[1:], changes[0])
            if documents := documents + sum(map(kept_documents, merged)):
                frame = reduce(DataFrame.union, frames)
                count = segment_count(documents, int(size))
                segments += write_segments(self._draft, self._subfolder, lang, frame, count)
        return segments, tokens

    def _write(self, name: str, table: pa.Table) -> None:
        self._draft.write_table(f"{name}/{self._subfolder}", table)

    def _publish(self, segments: list[SegmentRecord], change: Manifest) -> Manifest:
        earlier = {key: x for key, x in self._earlier.items() if key != "superseded"}
        names = [name for name in earlier["files"] if name.partition("/")[0] not in CHANGING_TABLES]
        names += [segment["file"] for segment in segments]
        names += [f"{table}/{self._subfolder}/part-00000.parquet" for table in ("words", "removed")]
        contents = {
            "fingerprint": fingerprint(earlier["fingerprint"], change["inputs"]),
            "generation": earlier["generation"] + 1,
            "segments": segments,
            "counts": earlier["counts"] | {"documents": documents_by_language(segments)},
            "last_update": change,
        }
        return self._draft.amend(earlier, contents, names)


def _emptied(blank_ids: DataFrame, kept: DataFrame) -> set[tuple[str, str]]:
    """The documents that rows without a text replace. Nothing tells such a row's language."""
    found = {(x.lang, x.id) for x in kept.join(blank_ids, "id").select("lang", "id").collect()}
    for identifier, count in Counter(identifier for _, identifier in sorted(found)).items():
        if count > 1:
            raise InputError(
                f"The document {identifier!r} has no text, and the index has that id in {count} "
                "languages. Give the table a column lang."
            )
    return found


def _with_segments(spark: SparkSession, index: Output, segments: list[SegmentRecord]) -> DataFrame:
    """The documents of these segments, with the further column `segment`."""
    files = {segment["file"]: index.manifest["files"][segment["file"]] for segment in segments}
    part = Output(index.folder, index.manifest | {"files": files})
    documents = part.frame(spark, "documents", schemas.INDEX_DOCUMENTS)
    return documents.withColumn("segment", F.col("_metadata.file_name"))
