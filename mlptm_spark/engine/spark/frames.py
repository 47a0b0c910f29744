"""Arrow batches to and from DataFrames. They pass as bytes, which is far quicker than rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from mlptm_spark.engine.runner import Dataset, Runner, Value
from mlptm_spark.engine.runs import in_runs
from mlptm_spark.engine.spark.failures import carried_to_driver

if TYPE_CHECKING:  # a client of Spark Connect may lack it
    from pyspark import RDD

_PACKED = pa.schema([("batch", pa.binary())])
_JOINED_BYTES = 8 << 20
_HELD_RESULTS = 48


def held_back(read: Callable[[Any], Iterable[Value]], rows: Iterable[Any]) -> Iterator[Value]:
    """`read`'s large results for a partition, once it has taken all the rows of a usual one.

    A result that is written while rows still come fills the JVM's connection in both directions.
    On some Linux kernels, such a TCP connection never moves again.
    """
    with carried_to_driver():
        for run in in_runs(read(rows), lambda _: 1, _HELD_RESULTS):
            yield from run


def in_large_batches(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Spark's, whose first columns are the schema's."""
    own = (pa.record_batch(x.columns[: len(schema)], schema=schema) for x in batches if len(x))
    return map(pa.concat_batches, in_runs(own, lambda batch: batch.nbytes, _JOINED_BYTES))


def batches_of_frame(frame: DataFrame, schema: pa.Schema) -> RDD[pa.RecordBatch]:
    """The frame has the schema's columns."""

    def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in in_large_batches(batches, schema):
            yield pa.record_batch([[batch.serialize().to_pybytes()]], schema=_PACKED)

    packed = (
        frame.select(*schema.names)
        .mapInArrow(partial(held_back, pack), from_arrow_schema(_PACKED))
        .rdd
    )
    return packed.map(lambda row: pa.ipc.read_record_batch(pa.py_buffer(row[0]), schema))


def json_row(names: Iterable[str]) -> Column:
    """These columns as a JSON object."""
    cells = F.struct(*map(column, names))
    return F.to_json(cells, {"ignoreNullFields": "false", "timeZone": "UTC"}).cast("binary")


def column(name: str) -> Column:
    """A name may have dots and backticks."""
    return F.col("`" + name.replace("`", "``") + "`")


def json_rows_of(runner: Runner, frame: DataFrame, names: Iterable[str]) -> Dataset[list[bytes]]:
    batches = runner.from_frame(frame.select(json_row(names).alias("batch")), _PACKED)
    return batches.map(lambda batch: list(batch[0].to_pylist()))


def frame_of_batches(batches: RDD[pa.RecordBatch], schema: pa.Schema) -> DataFrame:
    def unpack(packed: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for content in (content for batch in packed for content in batch[0]):
            yield pa.ipc.read_record_batch(pa.py_buffer(content.as_py()), schema)

    rows = batches.map(lambda x: (x.select(schema.names).cast(schema).serialize().to_pybytes(),))
    return rows.toDF(from_arrow_schema(_PACKED)).mapInArrow(unpack, from_arrow_schema(schema))
