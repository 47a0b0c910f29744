"""`index --update`: add, replace and remove documents, and then replace the manifest."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.applications.common.collection import (
    Collection,
    collections_of,
    keys_of,
    read_for_model,
)
from mlptm_spark.applications.common.document_names import Key
from mlptm_spark.applications.common.known_ids import key_array, with_keys, with_settled_ids
from mlptm_spark.applications.search.collection_words import token_counts, words_table
from mlptm_spark.applications.search.index_folder import StoredIndex
from mlptm_spark.applications.search.index_writing import (
    CHANGING_TABLES,
    complete_cache,
    delete_leftovers,
    indexed_rows,
    subfolder_name,
    write_segments,
)
from mlptm_spark.applications.search.opening import stored_index
from mlptm_spark.applications.search.segment_merging import segment_count, segments_to_merge
from mlptm_spark.engine.batches import Batches, counted, only
from mlptm_spark.engine.runner import Runner, Shared, union
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.readers.articles import Articles
from mlptm_spark.readers.document_lists import read_document_list
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import IndexSettings
from mlptm_spark.settings.base import AUTO
from mlptm_spark.storage.claims import claimed
from mlptm_spark.storage.drafts import Draft, finish_replacing_manifest
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.provenance import fingerprint, provenance
from mlptm_spark.storage.swapping import finish_swap
from mlptm_spark.storage.versions import VERSIONS, Versions
from mlptm_spark.text.languages.detection import UNDETERMINED

log = logging.getLogger(__name__)


def update_index(runner: Runner, settings: IndexSettings) -> Manifest:
    """Return the new manifest. With nothing to change, it only completes the cache."""
    spark = runner.spark
    folder = locate(spark, settings.destination)
    if Versions.find(folder) or (
        folder.parent.parent.name == VERSIONS and Versions.find(folder.parent.parent.parent)
    ):
        raise InputError(f"{folder} is kept by refresh, whose versions never change. Copy it.")
    if not folder.exists():
        raise InputError(f"{folder}: no such folder. To make an index, give --output.")
    with claimed(folder) as claim:
        finish_swap(folder)
        finish_replacing_manifest(folder)
        output = open_output(folder, "index")
        index = stored_index(output)
        index.model.require_languages(settings.input, str(folder))
        delete_leftovers(output)
        recorded = provenance(spark, settings)
        model = runner.share(index.model)
        added, listed = _changes(runner, settings, index, model)
        index, counts = _with_removed(runner, index, added, listed)
        change = {**recorded, "counts": counts, "read": {x: y.counts for x, y in added.items()}}
        if not added and not index.removed:
            complete_cache(runner, index)
            return output.manifest | {"last_update": change}
        draft = Draft(folder, "index", claim)
        subfolder = subfolder_name(output.manifest["generation"] + 1)
        index = _rewritten(runner, draft, subfolder, index, model, added)
        complete_cache(runner, index)
        manifest = _publish(draft, subfolder, output.manifest, index, change)
        delete_leftovers(Output(folder, manifest))
        return manifest


def _changes(
    runner: Runner, settings: IndexSettings, index: StoredIndex, model: Shared[MixtureEncoder]
) -> tuple[dict[str, Collection], set[Key]]:
    """The documents to add, by language, and those to remove."""
    listed = read_document_list(runner.spark, settings.remove, index.model.vocabulary.languages)
    if not settings.input:
        return {}, listed
    options = ReadOptions.of(settings, may_keep_none=True, for_searching=True)
    articles = read_for_model(runner, settings.input, index.model, options)
    added = collections_of(articles, settings.input, model)
    if index.records:
        kept = _kept_rows(runner, index)
        added = with_settled_ids(added, kept, settings.known_ids)
        if AUTO in settings.input and settings.known_ids != "add":
            listed |= _emptied(articles, kept)
    return added, listed


def _kept_rows(runner: Runner, index: StoredIndex) -> Batches:
    return index.rows(runner, index.records).map(partial(only, is_removed=False))


def _emptied(articles: Articles, kept: Batches) -> set[Key]:
    """The documents that rows without a letter replace. Nothing tells such a row's language."""
    blank = articles.pages.flat_map(
        lambda x: only(x, lang=UNDETERMINED)["id"].to_pylist()
    ).collect()
    if not blank:
        return set()
    ids = kept.runner.share(pa.array(blank, pa.string()))
    rows = kept.map(lambda batch: batch.filter(pc.is_in(batch["id"], ids.value)))
    found = set(counted(rows, "lang", "id"))
    for identifier, count in Counter(identifier for _, identifier in sorted(found)).items():
        if count > 1:
            raise InputError(
                f"The document {identifier!r} has no text, and the index has that id in {count} "
                "languages. Give the table a column lang."
            )
    return found


def _with_removed(
    runner: Runner, index: StoredIndex, added: Mapping[str, Collection], listed: set[Key]
) -> tuple[StoredIndex, dict[str, int]]:
    """With the replaced and the listed documents `removed`, and how many each change concerns."""
    new = set(keys_of(added.values())) if added else set()
    found: list[tuple[Any, ...]] = []
    if index.records and (new or listed):
        rows = with_keys(_kept_rows(runner, index), runner.share(key_array(new | listed)))
        found = list(counted(rows, "lang", "id", "file"))
    removed = defaultdict(list, {file: list(ids) for file, ids in index.removed.items()})
    for _, identifier, file in found:
        removed[file].append(identifier)
    replaced = sum(row[:2] in new for row in found)
    if absent := sorted(listed.difference(row[:2] for row in found)):
        log.warning(
            "%s of the %s documents to remove, such as %s %r, are not in the index",
            *(f"{len(absent):,}", f"{len(listed):,}", *absent[0]),
        )
    counts = {
        "added": len(new) - replaced,
        "replaced": replaced,
        "removed": len(found) - replaced,
        "not_found": len(absent),
    }
    return replace(index, removed=dict(removed)), counts


def _rewritten(
    runner: Runner,
    draft: Draft,
    subfolder: str,
    index: StoredIndex,
    model: Shared[MixtureEncoder],
    added: Mapping[str, Collection],
) -> StoredIndex:
    """Write the new segments and the table `words`."""
    removed = Counter({file: len(ids) for file, ids in index.removed.items()})
    records = []
    tokens = {}
    for lang in sorted({*added, *(record["lang"] for record in index.records)}):
        own = [record for record in index.records if record["lang"] == lang]
        documents = added[lang].counts["documents"] if lang in added else 0
        merged = segments_to_merge(own, documents, removed)
        records += [record for record in own if record not in merged]
        rows = []
        changes = []
        if lang in added:
            rows.append(indexed_rows(model, added[lang]))
            changes.append(added[lang].rows().map(token_counts).reduce(add))
        size = sum(x.total for x in changes) + sum(record["tokens"] for record in merged)
        if merged:
            old = index.rows(runner, merged)
            rows.append(old.map(partial(only, is_removed=False)))
            changes.append(-old.map(partial(only, is_removed=True)).map(token_counts).reduce(add))
        if changes:
            tokens[lang] = reduce(add, changes)
        if documents := documents + sum(x["documents"] - removed[x["file"]] for x in merged):
            count = segment_count(documents, int(size))
            records += write_segments(draft, subfolder, lang, union(rows), count)
    draft.write_table(f"words/{subfolder}", words := words_table(tokens, index.words))
    return replace(index, records=records, words=words, removed={})


def _publish(
    draft: Draft, subfolder: str, earlier: Manifest, index: StoredIndex, change: Manifest
) -> Manifest:
    names = [name for name in earlier["files"] if name.partition("/")[0] not in CHANGING_TABLES]
    names += [record["file"] for record in index.records]
    contents = {
        "fingerprint": fingerprint(earlier["fingerprint"], change["inputs"]),
        "generation": earlier["generation"] + 1,
        "segments": index.records,
        "counts": earlier["counts"] | {"documents": index.documents_by_language()},
        "last_update": change,
    }
    return draft.amend(earlier, contents, [*names, f"words/{subfolder}/part-00000.parquet"])
