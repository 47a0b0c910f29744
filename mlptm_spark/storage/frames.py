"""Arrow schemas and batches on Spark's DataFrames."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

if TYPE_CHECKING:
    from pyspark import Broadcast
    from pyspark.sql import Column, DataFrame, SparkSession
    from pyspark.sql.types import StructType

Value = TypeVar("Value")


def spark_schema(schema: pa.Schema) -> StructType:
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(schema)


def language_number(languages: Sequence[str]) -> Column:
    """The column `language`: the place of `lang` in the list, from 0."""
    from pyspark.sql import functions as F

    place = F.array_position(F.array(*map(F.lit, languages)), F.col("lang"))
    return (place - 1).cast("int").alias("language")


def map_batches(
    frame: DataFrame, convert: Callable[[pa.RecordBatch], pa.RecordBatch], schema: pa.Schema
) -> DataFrame:
    """Apply a function to each Arrow batch, in the tasks."""

    def convert_all(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (convert(batch) for batch in batches if batch.num_rows)

    return frame.mapInArrow(convert_all, spark_schema(schema))


def batch_of_rows(rows: Iterable[tuple[object, ...]], schema: pa.Schema) -> pa.RecordBatch:
    columns = list(zip(*rows, strict=True)) or [()] * len(schema)
    return pa.record_batch(columns, schema=schema)


class Cache(ExitStack):
    """Frames and broadcasts kept for one job, so that a shared session does not fill up."""

    def keep(self, frame: DataFrame) -> DataFrame:
        self.callback(frame.unpersist)
        return frame.persist()

    def share(self, spark: SparkSession, value: Value) -> Broadcast[Value]:
        shared = spark.sparkContext.broadcast(value)
        self.callback(shared.destroy)
        return shared
