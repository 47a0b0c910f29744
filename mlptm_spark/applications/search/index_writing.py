"""Writing an index, its segments and their cache, and deleting the files that no longer count."""

import os
import re
import secrets
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import add
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.applications.common.collection import Collection
from mlptm_spark.applications.common.model_set import ModelSet
from mlptm_spark.applications.search.collection_words import token_counts, words_table
from mlptm_spark.applications.search.index_folder import (
    MODEL,
    SegmentRecord,
    StoredIndex,
    cache_file,
    inverted,
)
from mlptm_spark.applications.search.segment_merging import segment_count
from mlptm_spark.applications.search.segments import segment_rows
from mlptm_spark.engine.batches import Batches, by_key, write_batches
from mlptm_spark.engine.runner import Runner, Shared
from mlptm_spark.model.encoder import MixtureEncoder, require_mixtures
from mlptm_spark.model.lexicon_folder import LexiconsByPair, pivots_of, read_translations
from mlptm_spark.storage import schemas
from mlptm_spark.storage.claims import claimed
from mlptm_spark.storage.drafts import Draft, manifest_bytes
from mlptm_spark.storage.locations import Location, is_local
from mlptm_spark.storage.manifests import MANIFEST, Manifest
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.sharing import shareable
from mlptm_spark.storage.swapping import CACHE

CHANGING_TABLES = ("documents", "words", "removed")  # in subfolders, one for each update
_SUBFOLDER = re.compile(r"\d{6,}-[0-9a-f]{8}")
# Tables of a model that follow its corpus's groups, and that reading new text does not need.
_NOT_COPIED = (*schemas.TABLES_OF_GROUPS, schemas.STORED_FACTS, schemas.OWN_LEXICON)


def subfolder_name(generation: int) -> str:
    """Two attempts at one update never share a name, so a file's name stands for its content."""
    return f"{generation:06}-{secrets.token_hex(4)}"


def write_index(
    runner: Runner,
    draft: Draft,
    model_set: ModelSet,
    lexicons: LexiconsByPair,
    collections: Sequence[Collection],
) -> StoredIndex:
    """All tables of a new index."""
    model = require_mixtures(model_set.models[0], "index")
    _copy_model(model_set.outputs[0], draft)
    draft.write_table("translations", translations := read_translations(lexicons))
    subfolder = subfolder_name(1)
    shared = runner.share(model)
    tokens = {each.lang: each.rows().map(token_counts).reduce(add) for each in collections}
    records = []
    with ThreadPoolExecutor(1) as beside:
        listing = beside.submit(words_table, tokens)
        for each in collections:
            count = segment_count(each.counts["documents"], int(tokens[each.lang].total))
            rows = indexed_rows(shared, each)
            records += write_segments(draft, subfolder, each.lang, rows, count)
    draft.write_table(f"words/{subfolder}", words := listing.result())
    tables = (words, translations, pivots_of(lexicons))
    stored = StoredIndex(draft.folder, model, model_set.outputs[0], records, *tables)
    complete_cache(runner, stored)
    return stored


def index_record(index: StoredIndex, draft: Draft) -> Manifest:
    """The manifest's entries for a new index."""
    return {
        "models": [index.model_output.manifest["fingerprint"]],
        "fingerprint": draft.provenance_fingerprint,
        "languages": list(index.model.vocabulary.languages),
        "pivots": index.pivots,
        "generation": 1,
        "segments": index.records,
    }


def _copy_model(model: Output, draft: Draft) -> None:
    files = model.manifest["files"]
    tables = {name.partition("/")[0] for name in files if "/" in name}.difference(_NOT_COPIED)
    kept = {name: size for name, size in files.items() if name.partition("/")[0] in tables}
    for table in tables:
        model.files_of(table)  # raises if one is damaged
    for name in kept:
        (draft.folder / MODEL / name).write((model.folder / name).read())
    (draft.folder / MODEL / MANIFEST).write(
        manifest_bytes(shareable(model.manifest) | {"files": kept})
    )


def indexed_rows(model: Shared[MixtureEncoder], collection: Collection) -> Batches:
    """A collection as rows of `documents`."""

    def rows(lang: str, block: pa.RecordBatch) -> pa.RecordBatch:
        mixtures = model.value.encode(lang, model.value.vocabulary.counts(lang, block["words"]))
        return segment_rows(lang, block, mixtures, model.value.topic_ids)

    return collection.each_block(rows)


def write_segments(
    draft: Draft, subfolder: str, lang: str, documents: Batches, count: int
) -> list[SegmentRecord]:
    """Write one language's documents as up to `count` segments."""
    table = f"documents/{subfolder}/{lang}"
    segments = by_key(documents, schemas.INDEX_DOCUMENTS, ["id"], count)
    segments = segments.map(lambda rows: rows.sort_by("id")).keep()
    write_batches(draft, table, segments, schemas.INDEX_DOCUMENTS)
    sizes = segments.map(lambda rows: (len(rows), pc.sum(rows["tokens"]).as_py())).collect()
    # A file's name starts with part-PLACE.
    names = {int(file.name.split("-")[1]): file.name for file in (draft.folder / table).files()}
    return [
        SegmentRecord(file=f"{table}/{names[place]}", lang=lang, documents=size, tokens=tokens)
        for place, (size, tokens) in enumerate(sizes)
        if size
    ]


def complete_cache(runner: Runner, index: StoredIndex) -> None:
    """Only a local file can be mapped into memory, so an index elsewhere gets no cache."""
    if is_local(index.folder.uri) and (missing := index.uncached()):
        files = {record["file"]: Path(str(cache_file(index.folder, record))) for record in missing}
        index.rows(runner, missing).map(
            partial(_write_cache, files, index.model.topic_ids)
        ).collect()


def _write_cache(files: dict[str, Path], topic_ids: np.ndarray, rows: pa.RecordBatch) -> None:
    for segment in inverted(topic_ids, rows):
        file = files[rows["file"][0].as_py()]
        file.parent.mkdir(exist_ok=True)
        unfinished = file.with_suffix(f".{os.getpid()}")
        with pa.ipc.new_file(unfinished, segment.arrays.schema) as writer:
            writer.write_batch(segment.arrays)
        unfinished.replace(file)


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
    caches = {cache_file(folder, record).name for record in index.manifest.get("segments", [])}
    for file in (folder / CACHE).children("part-"):
        if file.name not in caches:
            file.delete()


def tidy_published(folder: Location) -> None:
    """An index that was replaced may have left files that its manifest did not list."""
    with claimed(folder):
        delete_leftovers(open_output(folder))
