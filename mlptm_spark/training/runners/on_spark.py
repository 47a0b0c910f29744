"""Running the tasks on Spark. A place is a partition of an RDD, and a message is shuffled."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from operator import itemgetter
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import RDD, StorageLevel
from pyspark.errors.exceptions.captured import CapturedException
from pyspark.resource import ResourceProfile, ResourceProfileBuilder, TaskResourceRequests
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.deployment.cluster import (
    Cluster,
    await_executors,
    is_dynamic,
    is_standalone,
    lost_executors,
)
from mlptm_spark.model.matrix_parts import PART_CELLS
from mlptm_spark.storage.frames import frame_of_batches, partition_batches, writer_of
from mlptm_spark.storage.locations import Location, is_local
from mlptm_spark.storage.outputs import Output
from mlptm_spark.training.runners.base import Dataset, Other, Route, Runner, Shared, Value
from mlptm_spark.training.runners.table_files import row_groups, write_parts

_LOST_VALUE = "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND"  # Spark's name for that class of error
_MAX_UNFROZEN_OBJECTS = 20_000  # far more than a task leaves behind
_BYTES_PER_READING_TASK = 64 << 20


class SparkRunner(Runner):
    def __init__(self, spark: SparkSession, cluster: Cluster) -> None:
        self.spark = spark
        self.executors = cluster.executors
        self.cores = cluster.cores
        self._is_local = cluster.is_local
        self._profiles: dict[int, ResourceProfile] = {}
        self._lost = lost_executors(spark)

    def await_executors(self, wanted: int) -> None:
        await_executors(self.spark, min(wanted, self.executors))

    def is_executor_loss(self, error: Exception) -> bool:
        if not isinstance(error, Py4JJavaError | CapturedException):
            return False
        if self.spark.sparkContext._jsc.sc().isStopped():
            return False
        earlier = self._lost
        self._lost = lost_executors(self.spark)
        # A task may miss a value before the driver has missed its executor.
        return bool(self._lost - earlier) or _LOST_VALUE in _error_classes(error)

    def distribute(self, values: Sequence[Value]) -> Dataset[Value]:
        return _Rdd(self, self.spark.sparkContext.parallelize(values, len(values)))

    def share(self, value: Value, scope: ExitStack) -> Shared[Value]:
        shared = self.spark.sparkContext.broadcast(value)
        scope.callback(shared.destroy)
        return shared

    def read(self, output: Output, table: str, schema: pa.Schema) -> Dataset[pa.Table]:
        if not is_local(output.folder.uri):
            return self.read_frame(output.frame(self.spark, table, schema), schema)
        files = output.files_of(table)
        groups = [group for file in files for group in row_groups(str(file))]
        size = sum(file.stat().size for file in files)
        tasks = min(len(groups), max(self.executors * self.cores, size // _BYTES_PER_READING_TASK))
        spread = self.spark.sparkContext.parallelize(groups, max(1, tasks))
        return _Rdd(self, spread.map(lambda group: group.read(schema)))

    def read_frame(self, frame: DataFrame, schema: pa.Schema) -> Dataset[pa.Table]:
        batches = partition_batches(frame, schema).values()
        return _Rdd(self, batches.map(lambda batch: pa.Table.from_batches([batch])))

    def compute(self, rdd: RDD[Any], threads: int) -> None:
        """Compute an RDD without running more threads on an executor than it has cores."""
        cores = min(threads, self.cores)
        if self._is_local:  # it has no resource profiles, so one task computes several partitions
            rdd = rdd.coalesce(self.cores // cores)
        elif cores > 1 and self._can_reserve_cores():
            if cores not in self._profiles:
                requests = TaskResourceRequests().cpus(cores)
                self._profiles[cores] = ResourceProfileBuilder().require(requests).build
            # A stage may have only one profile, and a later stage may include this RDD. So the
            # profile goes to a child that nothing else uses.
            rdd = RDD(rdd._jrdd.glom(), rdd.ctx).withResources(self._profiles[cores])
        rdd._jrdd.count()  # in the JVM, which spares passing the values through Python

    def _can_reserve_cores(self) -> bool:
        """With dynamic allocation Spark would start further executors for a stage's profile."""
        # YARN and Kubernetes have task profiles since Spark 3.5.1.
        has_profiles = is_standalone(self.spark) or not self.spark.version.startswith("3.5.0")
        return has_profiles and not is_dynamic(self.spark)


class _Rdd(Dataset[Value]):
    def __init__(self, runner: SparkRunner, rdd: RDD[Value]) -> None:
        self._runner = runner
        self._rdd = rdd

    def map(self, function: Callable[[Value], Other]) -> Dataset[Other]:
        return _Rdd(self._runner, self._rdd.map(partial(_call, function)))

    def zip(self, *others: Dataset[Any]) -> Dataset[tuple[Any, ...]]:
        pairs = _unbatched(self._rdd)
        for other in others:
            assert isinstance(other, _Rdd)
            pairs = pairs.zip(_unbatched(other._rdd))
        return _Rdd(self._runner, pairs.map(partial(_flattened, len(others))))

    def send(
        self, route: Route[Value, Other], places: int, scope: ExitStack
    ) -> Dataset[tuple[int, list[Other]]]:
        messages = self._rdd.mapPartitionsWithIndex(partial(_addressed, route))
        if places > 1 or self._rdd.getNumPartitions() != 1:
            messages = messages.partitionBy(places, int)
            # Spark would keep the files until the driver's JVM next collects garbage.
            scope.callback(messages.cleanShuffleDependencies)
        return _Rdd(self._runner, messages.mapPartitionsWithIndex(_received))

    def keep(self, scope: ExitStack, threads: int, cut_lineage: bool = True) -> Dataset[Value]:
        rdd = _unbatched(self._rdd).persist(StorageLevel.MEMORY_AND_DISK_DESER)
        scope.callback(rdd.unpersist)
        if cut_lineage:  # that keeps every round as cheap as the first
            rdd.localCheckpoint()
        self._runner.compute(rdd, threads)
        return _Rdd(self._runner, rdd)

    def collect(self) -> list[Value]:
        return self._rdd.collect()

    def write(
        self, table: Location, parts: Callable[[Value], Iterable[pa.Table]], schema: pa.Schema
    ) -> None:
        if is_local(table.uri):  # `check_executors` has made sure that they see this disk
            self._rdd.mapPartitionsWithIndex(partial(_written, table, parts, schema)).collect()
            return
        batches = self._rdd.flatMap(parts).flatMap(lambda part: part.cast(schema).to_batches())
        writer = writer_of(frame_of_batches(batches, schema))
        writer.option("maxRecordsPerFile", PART_CELLS).parquet(table.uri)


def _error_classes(error: Exception) -> Iterator[str | None]:
    """Those of a Java error and of its causes."""
    cause = getattr(error, "java_exception", None)
    while cause is not None:
        if "getErrorClass" in dir(cause):
            yield cause.getErrorClass()
        cause = cause.getCause()


def _unbatched(rdd: RDD[Any]) -> RDD[Any]:
    """Store an RDD record by record. Otherwise `zip` passes both sides through Python again."""
    return rdd._reserialize(CPickleSerializer())


def _flattened(depth: int, pair: Any) -> tuple[Any, ...]:
    """Turn `((a, b), c)`, of depth 2, into `(a, b, c)`."""
    return (*_flattened(depth - 1, pair[0]), pair[1]) if depth else (pair,)


def _addressed(
    route: Route[Value, Other], sender: int, values: Iterable[Value]
) -> Iterator[tuple[int, tuple[int, Other]]]:
    for value in values:
        for place, message in route(value):
            yield place, (sender, message)
    _freeze_heap()


def _received(
    place: int, records: Iterable[tuple[int, tuple[int, Other]]]
) -> Iterator[tuple[int, list[Other]]]:
    by_sender = sorted((record for _, record in records), key=itemgetter(0))
    yield place, [message for _, message in by_sender]


def _written(
    table: Location,
    parts: Callable[[Value], Iterable[pa.Table]],
    schema: pa.Schema,
    place: int,
    values: Iterable[Value],
) -> list[None]:
    write_parts(table, place, (part for value in values for part in parts(value)), schema)
    return []


def _call(function: Callable[[Value], Other], value: Value) -> Other:
    result = function(value)
    _freeze_heap()
    return result


def _freeze_heap() -> None:
    """Hide long-lived objects from the garbage collector, which Spark runs after every task.

    Walking numba's objects takes it up to 300 ms. Each kernel adds some when it is first used, so
    freezing once is not enough.
    """
    if len(gc.get_objects()) > _MAX_UNFROZEN_OBJECTS:
        gc.collect()
        gc.freeze()
