"""Running the tasks on Spark. A place is a partition of an RDD, and a message is shuffled."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from operator import itemgetter
from typing import Any
from uuid import uuid4

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import RDD, StorageLevel
from pyspark.errors.exceptions.captured import CapturedException
from pyspark.resource import ResourceProfile, ResourceProfileBuilder, TaskResourceRequests
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from mlptm_spark.engine.runner import Cluster, Dataset, Other, Route, Runner, Shared, Value
from mlptm_spark.engine.spark.cluster import (
    await_executors,
    cluster_of,
    expected_cores,
    is_dynamic,
    is_standalone,
    lost_executors,
)
from mlptm_spark.engine.spark.failures import carried_to_driver, raised_from_tasks
from mlptm_spark.engine.spark.frames import batches_of_frame, frame_of_batches
from mlptm_spark.engine.spark.heap import freeze_heap
from mlptm_spark.engine.spark.resident import AWAY, delete_files, left_in_files
from mlptm_spark.engine.table_files import row_groups, write_place
from mlptm_spark.errors import InputError, NeedsSpark
from mlptm_spark.storage.driver import is_connect
from mlptm_spark.storage.locations import Location, is_local
from mlptm_spark.storage.outputs import Output

_LOST_VALUE = "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND"  # Spark's name for that class of error
_BYTES_PER_READING_TASK = 64 << 20
_ROWS_PER_FILE = 1_000_000  # at most
_STRICT_READING = {
    "parquet.page.verify-checksum.enabled": "true",
    "ignoreCorruptFiles": "false",
    "ignoreMissingFiles": "false",
}


class SparkRunner(Runner):
    spark: SparkSession

    def __init__(self, spark: SparkSession) -> None:
        super().__init__()
        self.spark = spark
        self._profiles: dict[int, ResourceProfile] = {}
        self._lost: set[str] = set()
        self.tasks_stay = True  # with their resident values; once one has not, none are resident

    @cached_property
    def cluster(self) -> Cluster:
        return cluster_of(self.spark)

    @cached_property
    def slots(self) -> int:
        return expected_cores(self.spark)

    def await_executors(self, wanted: int) -> None:
        await_executors(self.spark, min(wanted, self.cluster.executors))
        self._lost = lost_executors(self.spark)

    def is_executor_loss(self, error: Exception) -> bool:
        if not isinstance(error, Py4JJavaError | CapturedException):
            return False
        if self.spark.sparkContext._jsc.sc().isStopped():
            return False
        if AWAY in str(error):
            self.tasks_stay = False
            return True
        earlier = self._lost
        self._lost = lost_executors(self.spark)
        # A task may miss a value before the driver has missed its executor.
        return bool(self._lost - earlier) or _LOST_VALUE in _error_classes(error)

    def distribute(self, values: Sequence[Value]) -> Dataset[Value]:
        return self.dataset(self.spark.sparkContext.parallelize(values, max(1, len(values))))

    def share(self, value: Value, scope: ExitStack | None = None) -> Shared[Value]:
        shared = self.spark.sparkContext.broadcast(value)
        (scope or self).callback(shared.destroy)
        return shared

    def read(self, output: Output, table: str, schema: pa.Schema) -> Dataset[pa.Table]:
        files = output.files_of(table)
        if not is_local(output.folder.uri):
            reader = self.spark.read.options(**_STRICT_READING).schema(from_arrow_schema(schema))
            frame = reader.parquet(*(file.as_glob for file in files))
            return self.from_frame(frame, schema).map(lambda batch: pa.Table.from_batches([batch]))
        groups = row_groups(files)
        size = sum(file.stat().size for file in files)
        tasks = min(len(groups), max(self.slots, size // _BYTES_PER_READING_TASK))
        spread = self.dataset(self.spark.sparkContext.parallelize(groups, max(1, tasks)))
        return spread.map(lambda group: group.read(schema))

    def dataset(self, rdd: RDD[Value]) -> Dataset[Value]:
        return _Rdd(self, rdd)

    def to_frame(self, batches: Dataset[pa.RecordBatch], schema: pa.Schema) -> DataFrame:
        """The schema's columns, for work in Spark SQL."""
        return frame_of_batches(_rdd_of(batches), schema)

    def from_frame(self, frame: DataFrame, schema: pa.Schema) -> Dataset[pa.RecordBatch]:
        return self.dataset(batches_of_frame(frame, schema))

    def compute(self, rdd: RDD[Any], threads: int) -> None:
        """Compute an RDD without running more threads on an executor than it has cores."""
        cores = min(threads, self.cluster.cores) if threads > 1 else 1
        if cores > 1 and self.cluster.is_local:  # it has no resource profiles
            rdd = rdd.coalesce(self.cluster.cores // cores)
        elif cores > 1 and self._can_reserve_cores():
            if cores not in self._profiles:
                requests = TaskResourceRequests().cpus(cores)
                self._profiles[cores] = ResourceProfileBuilder().require(requests).build
            # A stage may have only one profile, and a later stage may include this RDD. So the
            # profile goes to a child that nothing else uses.
            rdd = RDD(rdd._jrdd.glom(), rdd.ctx).withResources(self._profiles[cores])
        with raised_from_tasks():
            rdd._jrdd.count()  # in the JVM, which spares passing the values through Python

    def _can_reserve_cores(self) -> bool:
        """With dynamic allocation Spark would start further executors for a stage's profile."""
        # YARN and Kubernetes have task profiles since Spark 3.5.1.
        has_profiles = is_standalone(self.spark) or not self.spark.version.startswith("3.5.0")
        return has_profiles and not is_dynamic(self.spark)


class _Rdd(Dataset[Value]):
    runner: SparkRunner

    def __init__(self, runner: SparkRunner, rdd: RDD[Value]) -> None:
        self.runner = runner
        self.rdd = rdd

    @property
    def places(self) -> int:
        return self.rdd.getNumPartitions()

    def flat_map(self, function: Callable[[Value], Iterable[Other]]) -> Dataset[Other]:
        return _Rdd(self.runner, self.rdd.mapPartitions(partial(_results, function)))

    def by_place(self) -> Dataset[tuple[int, list[Value]]]:
        placed = self.rdd.mapPartitionsWithIndex(lambda place, values: [(place, list(values))])
        return _Rdd(self.runner, placed)

    def union(self, *others: Dataset[Value]) -> Dataset[Value]:
        rdds = [_unbatched(_rdd_of(each)) for each in (self, *others)]
        return _Rdd(self.runner, self.rdd.context.union(rdds))

    def zip(self, *others: Dataset[Any]) -> Dataset[tuple[Any, ...]]:
        pairs = _unbatched(self.rdd)
        for other in others:
            pairs = pairs.zip(_unbatched(_rdd_of(other)))
        return _Rdd(self.runner, pairs.map(partial(_flattened, len(others))))

    def pairs(self, other: Dataset[Other]) -> Dataset[tuple[Value, Other]]:
        return _Rdd(self.runner, self.rdd.cartesian(_rdd_of(other)))

    def send(
        self, route: Route[Value, Other], places: int, scope: ExitStack | None = None
    ) -> Dataset[tuple[int, list[Other]]]:
        messages = _rdd_of(self.flat_map(route)).mapPartitionsWithIndex(_signed)
        if places > 1 or self.places != 1:
            messages = messages.partitionBy(places, int)
            # Spark would keep the files until the driver's JVM next collects garbage.
            (scope or self.runner).callback(messages.cleanShuffleDependencies)
        return _Rdd(self.runner, messages.mapPartitionsWithIndex(_received))

    def keep(self, scope: ExitStack | None = None) -> Dataset[Value]:
        # The disk leaves the memory to the Python tasks, at little cost in time.
        rdd = _unbatched(self.rdd).persist(StorageLevel.DISK_ONLY)
        (scope or self.runner).callback(rdd.unpersist)
        self.runner.compute(rdd, 1)
        return _Rdd(self.runner, rdd)

    def hold(self, scope: ExitStack, threads: int, resident: bool = False) -> Dataset[Value]:
        name = f"mlptm-{uuid4().hex}" if resident and self.runner.tasks_stay else None
        rdd = self.rdd.mapPartitions(partial(left_in_files, name)) if name else self.rdd
        rdd = _unbatched(rdd).persist(StorageLevel.MEMORY_AND_DISK_DESER)
        scope.callback(rdd.unpersist)
        rdd.localCheckpoint()  # that keeps every round as cheap as the first
        self.runner.compute(rdd, threads)
        if name:
            scope.callback(_delete_files, rdd, name)
        return _Rdd(self.runner, rdd)

    def collect(self) -> list[Value]:
        with raised_from_tasks():
            return self.rdd.collect()

    def stream(self) -> Iterator[Value]:
        with raised_from_tasks():
            yield from self.rdd.toLocalIterator()

    def reduce(self, function: Callable[[Value, Value], Value]) -> Value:
        with raised_from_tasks():
            return self.rdd.treeReduce(function)

    def write(
        self, table: Location, parts: Callable[[Value], Iterable[pa.Table]], schema: pa.Schema
    ) -> None:
        if is_local(table.uri):  # `check_executors` has made sure that they see this disk
            self.by_place().map(partial(write_place, table, parts, schema)).collect()
            return
        batches = self.flat_map(parts).flat_map(lambda part: part.to_batches())
        # The job has emptied the folder, but Spark would refuse one that is still listed: the tasks
        # of a failed write outlive it, and some object stores keep empty folders for a while.
        writer = self.runner.to_frame(batches, schema).write.mode("overwrite")
        with raised_from_tasks():
            writer.option("maxRecordsPerFile", _ROWS_PER_FILE).parquet(table.uri)


def on_spark(runner: Runner, purpose: str) -> SparkRunner:
    """For a `purpose` that only Spark serves."""
    if is_connect(runner.spark):
        raise InputError(
            f"{purpose} needs Hadoop's file systems or RDDs, and Spark Connect has neither.",
            "Read the rows with Spark and give them as a table, or use spark-submit.",
        )
    if not isinstance(runner, SparkRunner):
        raise NeedsSpark(f"{purpose} needs a SparkSession.")
    return runner


def _rdd_of(dataset: Dataset[Value]) -> RDD[Value]:
    assert isinstance(dataset, _Rdd)
    return dataset.rdd


def _delete_files(rdd: RDD[Any], name: str) -> None:
    with suppress(Exception):  # an executor or the session has gone, and the job will say so
        rdd.foreachPartition(partial(delete_files, name))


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


def _results(
    function: Callable[[Value], Iterable[Other]], values: Iterable[Value]
) -> Iterator[Other]:
    with carried_to_driver():
        for value in values:
            yield from function(value)
    freeze_heap()


def _signed(
    sender: int, messages: Iterable[tuple[int, Other]]
) -> Iterator[tuple[int, tuple[int, Other]]]:
    return ((place, (sender, message)) for place, message in messages)


def _received(
    place: int, records: Iterable[tuple[int, tuple[int, Other]]]
) -> Iterator[tuple[int, list[Other]]]:
    by_sender = sorted((record for _, record in records), key=itemgetter(0))
    yield place, [message for _, message in by_sender]
