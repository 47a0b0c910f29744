"""Arrow batches to and from DataFrames. They pass as bytes, which is far quicker than rows."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from mlptm_spark.engine.runner import Value
from mlptm_spark.engine.runs import in_runs
from mlptm_spark.engine.spark.failures import carried_to_driver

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


def batches_of_frame(frame: DataFrame, schema: pa.Schema) -> RDD[pa.RecordBatch]:
    """The frame has the schema's columns."""

    def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        own = (pa.record_batch(batch.columns, schema=schema) for batch in batches if len(batch))
        for run in in_runs(own, lambda batch: batch.nbytes, _JOINED_BYTES):
            content = pa.concat_batches(run).serialize().to_pybytes()
            yield pa.record_batch([[content]], schema=_PACKED)

    packed = (
        frame.select(*schema.names)
        .mapInArrow(partial(held_back, pack), from_arrow_schema(_PACKED))
        .rdd
    )
    return packed.map(lambda row: pa.ipc.read_record_batch(pa.py_buffer(row[0]), schema))


def frame_of_batches(batches: RDD[pa.RecordBatch], schema: pa.Schema) -> DataFrame:
    def unpack(packed: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for content in (content for batch in packed for content in batch[0]):
            yield pa.ipc.read_record_batch(pa.py_buffer(content.as_py()), schema)

    rows = batches.map(lambda x: (x.select(schema.names).cast(schema).serialize().to_pybytes(),))
    return rows.toDF(from_arrow_schema(_PACKED)).mapInArrow(unpack, from_arrow_schema(schema))
