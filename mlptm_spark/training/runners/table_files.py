"""Parquet files that tasks read and write themselves, far sooner than through Spark's rows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from mlptm_spark.storage.drafts import parquet_bytes
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.outputs import damaged_part


class RowGroup(NamedTuple):
    path: str  # a local one
    number: int

    def read(self, schema: pa.Schema) -> pa.Table:
        with _opened(self.path) as file:
            return file.read_row_group(self.number, schema.names, use_threads=False).cast(schema)


def row_groups(path: str) -> list[RowGroup]:
    with _opened(path) as file:
        return [RowGroup(path, number) for number in range(file.num_row_groups)]


def write_parts(table: Location, place: int, parts: Iterable[pa.Table], schema: pa.Schema) -> None:
    """Write one place's files. Two attempts at the same task write the same files."""
    if place == 0:  # so that a table without rows has a file; a first part replaces it
        _write(table, place, 0, schema.empty_table())
    for number, part in enumerate(parts):
        _write(table, place, number, part.cast(schema))


def _write(table: Location, place: int, number: int, part: pa.Table) -> None:
    unfinished = table / f".{uuid4().hex}"
    unfinished.write(parquet_bytes(part))
    unfinished.move_to(table / f"part-{place:05}-{number:05}.parquet")


@contextmanager
def _opened(path: str) -> Iterator[pq.ParquetFile]:
    try:
        with open(path, "rb") as file:
            yield pq.ParquetFile(file, page_checksum_verification=True)
    except FileNotFoundError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise damaged_part(path, str(error)) from None
