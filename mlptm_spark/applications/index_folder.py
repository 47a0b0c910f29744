"""Reading the folder of an index, without Spark.

Each file of the table `documents` is one segment, and never changes. An update adds files, replaces
the manifest, which says what counts, and deletes the rest.

`_cache` holds each segment's inverted form.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypedDict, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.errors import InputError
from mlptm_spark.kinds import model_at
from mlptm_spark.model.encoder import MixtureEncoder, require_mixtures
from mlptm_spark.similarity.query_expansion import QueryExpander
from mlptm_spark.similarity.searching import Searcher
from mlptm_spark.similarity.segments import Segment
from mlptm_spark.storage import schemas
from mlptm_spark.storage.locations import Location, is_local
from mlptm_spark.storage.manifests import COPY_AGAIN
from mlptm_spark.storage.outputs import Output, open_output, read_parts
from mlptm_spark.storage.versions import current_output

log = logging.getLogger(__name__)

Result = TypeVar("Result")

MODEL = "model"
CACHE = "_cache"
_CACHE_VERSION = 2  # of `Segment.arrays`


class SegmentRecord(TypedDict):
    """An entry of the manifest's `segments`."""

    file: str
    lang: str
    documents: int  # the removed ones included
    tokens: int
    removed: int  # above 0 only during an update, and in what earlier releases wrote


def with_searchable(folder: Location, use: Callable[[Output], Result]) -> Result:
    """Use an index. If an update deletes its files meanwhile, start again with the updated one."""
    output = _open_searchable(folder)
    while True:
        try:
            return use(output)
        except Exception:
            failed, output = output, _open_searchable(folder)
            if output.manifest["files"] == failed.manifest["files"]:
                raise


def _open_searchable(folder: Location) -> Output:
    """An index, or an output of `search` that holds one. A refresh folder stands for its own."""
    current = current_output(folder, "index")
    output = open_output(current if current.exists() else current_output(folder, "search"))
    if output.folder_kind not in ("index", "search"):
        raise InputError(f"{output.folder} holds a {output.folder_kind}, where an index is needed.")
    if output.folder_kind == "search" and not output.manifest.get("index"):
        used = output.manifest["inputs"]["index"][0]["path"]
        raise InputError(f"{folder} holds results but no index. They came from the index {used}.")
    return output


@dataclass(frozen=True)
class StoredIndex:
    output: Output

    @property
    def records(self) -> list[SegmentRecord]:
        return list(self.output.manifest["segments"])

    @cached_property
    def model(self) -> MixtureEncoder:
        return require_mixtures(model_at(self.output.folder / MODEL)[0], "index")

    @cached_property
    def removed(self) -> pa.Table:
        return self.output.table("removed")

    def searcher(self) -> Searcher:
        tables = (self.output.table("translations"), self.output.manifest["pivots"])
        expander = QueryExpander(self.model.vocabulary, *tables, self.output.table("words"))
        documents = sum(record["documents"] for record in self.records)
        tokens = sum(record["tokens"] for record in self.records)
        return Searcher(self.model, expander, tokens / max(1, documents))

    def segments(self) -> list[Segment]:
        cached = [read_cache(cache_file(self.output.folder, record)) for record in self.records]
        if missing := sum(arrays is None for arrays in cached):
            log.warning(
                "%s of %s segments of %s have no cache, so opening it is slow. On a local disk, "
                "mlptm index --update makes the cache.",
                *(missing, len(cached), self.output.folder),
            )
        segments = []
        for record, arrays in zip(self.records, cached, strict=True):
            if arrays is None:
                if fault := self.output.fault_of(record["file"]):
                    raise InputError(f"{fault}. {COPY_AGAIN}")
                arrays = _inverted(self.output.folder, record, self.model.topic_ids).arrays
            own = self.removed.filter(pc.field("segment") == segment_name(record))
            segments.append(Segment(record["lang"], arrays, own["id"].combine_chunks()))
        return segments


def segment_name(record: SegmentRecord) -> str:
    """Spark gives each file that it writes a name of its own."""
    return record["file"].rpartition("/")[2]


def cache_file(folder: Location, record: SegmentRecord) -> Location:
    return folder / CACHE / f"{segment_name(record).partition('.')[0]}.{_CACHE_VERSION}.arrow"


def read_cache(file: Location) -> pa.RecordBatch | None:
    """Mapped into memory. None if it is missing, cut short, or not on this machine."""
    if is_local(file.uri):
        with suppress(OSError, pa.ArrowException):
            return pa.ipc.open_file(pa.memory_map(str(file))).get_batch(0)
    return None


def write_cache(folder: Location, topic_ids: np.ndarray, record: SegmentRecord) -> None:
    """For an index on a local disk."""
    arrays = _inverted(folder, record, topic_ids).arrays
    file = Path(str(cache_file(folder, record)))
    file.parent.mkdir(exist_ok=True)
    unfinished = file.with_suffix(f".{os.getpid()}")
    with pa.ipc.new_file(unfinished, arrays.schema) as writer:
        writer.write_batch(arrays)
    unfinished.replace(file)


def _inverted(folder: Location, record: SegmentRecord, topic_ids: np.ndarray) -> Segment:
    table = read_parts([folder / record["file"]]).cast(schemas.INDEX_DOCUMENTS)
    return Segment.of(record["lang"], pa.concat_batches(table.to_batches()), topic_ids)
