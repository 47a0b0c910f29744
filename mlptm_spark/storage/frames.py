"""Arrow schemas and batches on Spark's DataFrames."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast
    from pyspark.sql import Column, DataFrame, DataFrameWriter, SparkSession
    from pyspark.sql.types import StructType

Value = TypeVar("Value")
Kept = TypeVar("Kept", bound="DataFrame | RDD[Any]")

TEXT_BATCH_BYTES = 16 << 20  # working on a batch of text takes up to 20 times its size
_ROWS_PER_BATCH = 500_000
# Batches pass between frames and RDDs as bytes, since rows would make an object of every value.
_PACKED = pa.schema([("batch", pa.binary())])


def spark_schema(schema: pa.Schema) -> StructType:
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(schema)


def language_index(languages: Sequence[str]) -> Column:
    """The column `language`: the place of `lang` in the list, from 0."""
    from pyspark.sql import functions as F

    # Spark 3.5's F.array_position takes no column.
    place = F.call_function("array_position", F.array(*map(F.lit, languages)), F.col("lang"))
    return (place - 1).cast("int").alias("language")


def map_batches(
    frame: DataFrame,
    convert: Callable[[pa.RecordBatch], pa.RecordBatch],
    schema: pa.Schema,
    joined_bytes: int = 0,
) -> DataFrame:
    """Apply a function to each Arrow batch, in the tasks.

    Batches are first joined up to `joined_bytes`. That pays where the work follows a batch's
    distinct words, since those grow far more slowly than its text.
    """

    def convert_all(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with_rows = (batch for batch in batches if batch.num_rows)
        if not joined_bytes:
            return map(convert, with_rows)
        return convert_joined(with_rows, convert, joined_bytes)

    return frame.mapInArrow(convert_all, spark_schema(schema))


def convert_joined(
    batches: Iterable[pa.RecordBatch],
    convert: Callable[[pa.RecordBatch], pa.RecordBatch],
    limit: int,
) -> Iterator[pa.RecordBatch]:
    """Convert batches joined up to `limit` bytes, and yield a slice of a result for each one read.

    A result that is written at once fills the JVM's connection in both directions. On some Linux
    kernels, such a TCP connection never moves again.
    """
    waiting: list[pa.RecordBatch] = []
    slices: Iterator[pa.RecordBatch] = iter(())
    size = 0
    for batch in batches:
        if waiting and size + batch.nbytes > limit:
            yield from slices
            result = convert(pa.concat_batches(waiting))
            rows = len(result) // len(waiting) + 1
            slices = iter([result[first : first + rows] for first in range(0, len(result), rows)])
            waiting = []
            size = 0
        waiting.append(batch)
        size += batch.nbytes
        yield from islice(slices, 1)
    yield from slices
    if waiting:
        yield convert(pa.concat_batches(waiting))


def batch_rdd(frame: DataFrame, schema: pa.Schema) -> RDD[pa.RecordBatch]:
    """The frame's Arrow batches. None is empty."""

    def pack(batch: pa.RecordBatch) -> pa.RecordBatch:
        content = pa.record_batch(batch.columns, schema=schema).serialize().to_pybytes()
        return pa.record_batch([[content]], schema=_PACKED)

    packed = map_batches(frame, pack, _PACKED).rdd
    return packed.map(lambda row: pa.ipc.read_record_batch(pa.py_buffer(row[0]), schema))


def partition_batches(frame: DataFrame, schema: pa.Schema) -> RDD[tuple[int, pa.RecordBatch]]:
    """Each partition that has rows, as its number and one batch."""

    def gather(number: int, own: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
        if batches := list(own):
            yield number, pa.concat_batches(batches)

    return batch_rdd(frame, schema).mapPartitionsWithIndex(gather)


def frame_of_batches(batches: RDD[pa.RecordBatch], schema: pa.Schema) -> DataFrame:
    def unpack(packed: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for content in (content for batch in packed for content in batch[0]):
            yield pa.ipc.read_record_batch(pa.py_buffer(content.as_py()), schema)

    rows = batches.map(lambda batch: (batch.serialize().to_pybytes(),))
    return rows.toDF(spark_schema(_PACKED)).mapInArrow(unpack, spark_schema(schema))


def frame_of_table(spark: SparkSession, table: pa.Table) -> DataFrame:
    """For a table that the driver holds. Spark 3.5 takes no Arrow table itself."""
    batches = table.to_batches(_ROWS_PER_BATCH)
    return frame_of_batches(
        spark.sparkContext.parallelize(batches, max(1, len(batches))), table.schema
    )


def writer_of(frame: DataFrame) -> DataFrameWriter:
    """For a folder of a draft, which the job has emptied.

    Spark would refuse one that is still listed, as it may be after a write that failed: that
    write's tasks outlive it, and some object stores keep empty folders for a while.
    """
    return frame.write.mode("overwrite")


def batch_of_rows(rows: Iterable[tuple[object, ...]], schema: pa.Schema) -> pa.RecordBatch:
    columns = list(zip(*rows, strict=True)) or [()] * len(schema)
    return pa.record_batch(columns, schema=schema)


class JobScope(ExitStack):
    """Persists and broadcasts data for one job, and frees it all when the `with` block ends."""

    def __init__(self, on_disk: bool = False) -> None:
        """`on_disk` leaves the JVM's memory to the Python tasks, at little cost in time."""
        super().__init__()
        self._on_disk = on_disk

    def persist(self, data: Kept) -> Kept:
        from pyspark import StorageLevel

        self.callback(data.unpersist)
        data.persist(
            StorageLevel.DISK_ONLY if self._on_disk else StorageLevel.MEMORY_AND_DISK_DESER
        )
        return data

    def broadcast(self, spark: SparkSession, value: Value) -> Broadcast[Value]:
        shared = spark.sparkContext.broadcast(value)
        self.callback(shared.destroy)
        return shared
