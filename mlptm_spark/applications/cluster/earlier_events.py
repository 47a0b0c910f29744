"""`cluster --start-from`: the documents of an earlier output, and the numbers of their events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.applications.common.collection import (
    BLOCK_COLUMNS,
    BLOCK_DOCUMENTS,
    Collection,
    collection_of_rows,
)
from mlptm_spark.applications.common.known_ids import key_column
from mlptm_spark.engine.batches import (
    by_key,
    joined,
    key_numbers,
    only,
    read_batches,
    rows_of,
    summed,
    with_columns,
)
from mlptm_spark.engine.runner import Runner, Shared, union
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.storage import schemas
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.versions import current_output

_KEYS = ["lang", "id"]
_COLUMNS = pa.schema([*BLOCK_COLUMNS, ("cluster", pa.int32())])
_ROWS = pa.schema([("lang", pa.string()), ("is_stored", pa.bool_()), *BLOCK_COLUMNS])
_SIZES = pa.schema(
    {"is_new": pa.bool_(), "lang": pa.string(), "documents": pa.int64(), "tokens": pa.int64()}
)


@dataclass(frozen=True)
class SortedDocuments:
    """Those that the job has to place, and those that keep an earlier event."""

    new: Sequence[Collection]
    earlier: Sequence[Collection] = ()

    @property
    def collections(self) -> list[Collection]:
        return [*self.new, *self.earlier]

    @property
    def new_count(self) -> int:
        return sum(each.counts["documents"] for each in self.new)

    def earlier_events(self) -> np.ndarray:
        """By document number: its earlier event, or -1."""
        parts = [np.full(self.new_count, -1, np.int32)]
        for each in self.earlier:
            parts += each.each_block(lambda _, block: np.asarray(block["cluster"])).collect()
        return np.concatenate(parts)


def open_earlier(spark: Session, path: str, model: Encoder, model_path: str) -> Output:
    output = open_output(current_output(locate(spark, path), "cluster"), "cluster")
    model.require_languages(output.manifest["counts"]["documents"], model_path)
    return output


def with_earlier(
    runner: Runner, output: Output, read: Mapping[str, Collection], model: Shared[Encoder]
) -> SortedDocuments:
    """A document that is read again keeps its event, and has its new text."""
    rows = union(each.rows() for each in read.values())
    rows = rows.map(lambda own: with_columns(own, is_stored=np.zeros(len(own), bool)))
    if output.has("documents"):
        stored = read_batches(runner, output, "documents", schemas.CLUSTER_DOCUMENTS)
        rows = rows.union(stored.map(_as_rows))
    before = sum(output.manifest["counts"]["documents"].values())
    places = sum(each.blocks.places for each in read.values()) + before // BLOCK_DOCUMENTS
    events = read_batches(runner, output, "clusters", schemas.CLUSTERS)
    both = by_key(rows, _ROWS, _KEYS, places).zip(by_key(events, schemas.CLUSTERS, _KEYS, places))
    rows = both.map(_with_events).keep()
    sizes = joined(rows.map(_sizes).collect(), _SIZES)
    totals = sorted(rows_of(summed(sizes, _SIZES.names[:2], *_SIZES.names[2:]), *_SIZES.names))
    if missing := before - sum(size for is_new, _, size, _ in totals if not is_new):
        raise InputError(
            f"{output.folder} is from a version that did not store the documents' words. Give its "
            f"documents with --input once more, beside the new ones: {missing:,} are missing."
        )
    found: dict[bool, list[Collection]] = {True: [], False: []}
    for is_new, lang, size, tokens in totals:
        own = rows.map(partial(only, is_new=is_new))
        found[is_new].append(collection_of_rows(own, lang, size, tokens, _COLUMNS, model))
    return SortedDocuments(found[True], found[False])


def _as_rows(stored: pa.RecordBatch) -> pa.RecordBatch:
    nothing = pa.nulls(len(stored), pa.string())
    rows = with_columns(stored, values=stored["names"], text=nothing, title=nothing)
    return with_columns(rows, is_stored=np.ones(len(rows), bool))


def _with_events(both: tuple[pa.RecordBatch, ...]) -> pa.RecordBatch:
    """Of the rows with one key the first counts, which is the one that was just read."""
    rows, events = both
    rows = rows.take(np.unique(key_numbers(rows, *_KEYS), return_index=True)[1])
    own = events.take(pc.index_in(key_column(rows), key_column(events)))
    titles = pc.if_else(rows["is_stored"], own["title"], rows["title"])
    return with_columns(rows, title=titles, cluster=own["cluster"], is_new=own["cluster"].is_null())


def _sizes(rows: pa.RecordBatch) -> pa.RecordBatch:
    tokens = np.asarray(pc.count_substring(rows["words"], " "), np.int64) + 1
    counts = with_columns(rows, documents=np.ones(len(rows), np.int64), tokens=tokens)
    return summed(counts, _SIZES.names[:2], *_SIZES.names[2:])


def event_numbers(clusters: np.ndarray, earlier_events: np.ndarray) -> np.ndarray:
    """By document. Earlier events keep their numbers, and the others follow, the largest first."""
    sizes = np.bincount(clusters)
    numbers = np.full(len(sizes), -1, np.int32)
    np.maximum.at(numbers, clusters, earlier_events)
    new = np.flatnonzero(numbers < 0)
    first = earlier_events.max() + 1
    numbers[new[np.argsort(-sizes[new], kind="stable")]] = first + np.arange(len(new))
    return np.asarray(numbers[clusters])
