"""Parquet files that tasks read and write themselves, far sooner than through Spark's rows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from mlptm_spark.engine.runner import Value
from mlptm_spark.storage.drafts import parquet_bytes
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.outputs import damaged_part
from mlptm_spark.storage.upgrades import upgraded_table


class RowGroup(NamedTuple):
    path: str  # a local one
    number: int

    def read(self, schema: pa.Schema) -> pa.Table:
        with _opened(self.path) as file:
            names = [name for name in schema.names if name in file.schema_arrow.names]
            rows = file.read_row_group(self.number, names, use_threads=False)
        return upgraded_table(rows, schema)


def row_groups(files: Iterable[Location]) -> list[RowGroup]:
    groups = []
    for path in map(str, files):
        with _opened(path) as file:
            groups += [RowGroup(path, number) for number in range(file.num_row_groups)]
    return groups


def write_place(
    table: Location,
    parts: Callable[[Value], Iterable[pa.Table]],
    schema: pa.Schema,
    placed: tuple[int, Iterable[Value]],
) -> None:
    """Write one place's files. Two attempts at the same task write the same files."""
    place, values = placed
    if place == 0:  # so that a table without rows has a file; a first part replaces it
        _write(table, place, 0, schema.empty_table())
    for number, part in enumerate(part for value in values for part in parts(value)):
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
