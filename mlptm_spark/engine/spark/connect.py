"""Running the tasks over Spark Connect, which has no RDDs, no broadcasts and often no cache.

It is the runner of one process, except that `mapInArrow` runs each list of tasks, and that values
wait in a folder which the client and the executors share. The client holds only their names.
"""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from typing import Any, Generic, Self, cast
from uuid import uuid4

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.engine.local import ONE_BLAS_THREAD, LocalRunner, Task, dataset_of_tasks
from mlptm_spark.engine.runner import Cluster, Dataset, Other, Shared, Value
from mlptm_spark.engine.spark.executors import refuse_differences, shared_folder_error, survey_of
from mlptm_spark.engine.spark.failures import carried_to_driver, raised_from_tasks
from mlptm_spark.engine.spark.frames import in_large_batches
from mlptm_spark.engine.spark.heap import freeze_heap
from mlptm_spark.engine.table_files import row_groups
from mlptm_spark.storage.locations import Location, is_local
from mlptm_spark.storage.outputs import Output, read_parts
from mlptm_spark.storage.upgrades import upgraded_table

log = logging.getLogger(__name__)

_RESULT = "result binary"
_MOST_PARTITIONS = 1000
_REMEDY = "Install the same versions on the server and on the client."


class ConnectRunner(LocalRunner):
    spark: SparkSession

    def __init__(self, spark: SparkSession, beside: Location) -> None:
        """The values' folder lies `beside` this path, until the job ends."""
        super().__init__()
        self.spark = spark
        self._beside = beside
        self._folder = beside.parent / f".{beside.name}.mlptm-scratch-{uuid4().hex}"
        self.callback(self._folder.delete)

    @classmethod
    def checked(cls, spark: SparkSession, beside: Location) -> Self:
        """Raises if the executors differ from the client, or do not see its folder."""
        with ExitStack() as unless_fit:
            runner = cls(spark, beside)
            unless_fit.push(runner)
            log.debug("Spark Connect runs %s tasks at once", runner.slots)
            unless_fit.pop_all()
        return runner

    @cached_property
    def cluster(self) -> Cluster:
        """A task cannot reserve further cores here, so each core counts as an executor."""
        (marker := self._folder / "marker").write(b"")
        survey = survey_of(str(marker) if is_local(marker.uri) else None)

        def surveyed(_: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            yield pa.record_batch({"result": [pickle.dumps(survey(0))]})

        (found,) = self._results(self.spark.range(0, 1, 1, 1), surveyed)
        refuse_differences(found, survey(0), _REMEDY)
        if not found["sees_marker"]:
            raise shared_folder_error(found, str(self._beside))
        executors = self._setting("executor.instances") or 1
        return Cluster(executors * (self._setting("executor.cores") or found["cores"]), 1)

    @property
    def slots(self) -> int:
        return self.cluster.executors

    def run(self, task: Callable[[Any], Other], values: list[Any], threads: int = 1) -> list[Other]:
        """The tasks go by a file, since a query has a limit on its size."""
        if not values:
            return []
        count = min(len(values), _MOST_PARTITIONS)
        shares = [cloudpickle.dumps((task, values[first::count])) for first in range(count)]
        (file := self._folder / uuid4().hex).write(b"".join(shares))
        spans = list(pairwise(accumulate(map(len, shares), initial=0)))
        found = self._results(self.spark.range(0, count, 1, count), partial(_run, file, spans))
        file.delete()
        results: list[Any] = [None] * len(values)
        for first, own in found:
            results[first::count] = own
        return results

    def storing(self, scope: ExitStack | None = None) -> Callable[[Value], Task[Value]]:
        folder = self._folder / uuid4().hex
        if scope:
            scope.callback(folder.delete)
        return partial(_stored, folder)

    holding = storing

    def share(self, value: Value, scope: ExitStack | None = None) -> Shared[Value]:
        return _InFile(self.storing(scope)(value), value)

    def read(self, output: Output, table: str, schema: pa.Schema) -> Dataset[pa.Table]:
        files = output.files_of(table)
        if is_local(output.folder.uri):
            return self.distribute(row_groups(files)).map(lambda group: group.read(schema))
        return self.distribute(files).map(lambda file: upgraded_table(read_parts([file]), schema))

    def from_frame(self, frame: DataFrame, schema: pa.Schema) -> Dataset[pa.RecordBatch]:
        """It is computed now."""
        placed = frame.select(*schema.names, F.spark_partition_id())
        found = self._results(placed, partial(_stored_rows, self.storing(), schema))
        return dataset_of_tasks(self, [own for _, own in sorted(found, key=itemgetter(0))] or [[]])

    def admit(self, size: float) -> None:
        """There is nothing larger to go to."""

    def _results(self, frame: DataFrame, task: Callable[..., Any]) -> list[Any]:
        self.spark.addTag(tag := uuid4().hex)
        try:
            with raised_from_tasks():
                return [pickle.loads(row[0]) for row in frame.mapInArrow(task, _RESULT).collect()]
        except KeyboardInterrupt:  # or its tasks would go on writing
            self.spark.interruptTag(tag)
            raise
        finally:
            self.spark.removeTag(tag)

    def _setting(self, name: str) -> int:
        with suppress(PySparkException):  # a hosted server may keep its settings to itself
            return int(self.spark.conf.get(f"spark.{name}", None) or 0)
        return 0


@dataclass
class _InFile(Generic[Value]):
    load: Task[Value]
    own: Any = None  # the client's copy, which does not travel

    @property
    def value(self) -> Value:
        if self.own is None:
            self.own = _shared_value(self.load)
        return cast(Value, self.own)

    def __reduce__(self) -> tuple[Any, ...]:
        return _InFile, (self.load,)


@lru_cache(maxsize=4)
def _shared_value(load: Task[Value]) -> Value:
    return next(iter(load()))


@dataclass(frozen=True)
class _Loading:
    name: str
    file: Location = field(compare=False)

    def __call__(self) -> Iterable[Any]:
        return (pickle.loads(self.file.read()),)


def _stored(folder: Location, value: Value) -> Task[Value]:
    name = uuid4().hex
    (folder / name).write(cloudpickle.dumps(value))
    return _Loading(name, folder / name)


def _as_result(value: object) -> pa.RecordBatch:
    return pa.record_batch({"result": [cloudpickle.dumps(value)]})


def _run(
    file: Location, spans: list[tuple[int, int]], numbers: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for number in [x for batch in numbers for x in batch[0].to_pylist()]:
        start, end = spans[number]
        with carried_to_driver(), ONE_BLAS_THREAD:
            task, values = pickle.loads(file.read(end - start, start))
            results = list(map(task, values))
        yield _as_result((number, results))
    freeze_heap()


def _stored_rows(
    store: Callable[[pa.RecordBatch], Task[pa.RecordBatch]],
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """The last column is the partition's number."""
    filled = filter(len, batches)
    if (first := next(filled, None)) is not None:
        stored = list(map(store, in_large_batches(chain([first], filled), schema)))
        yield _as_result((first.columns[-1][0].as_py(), stored))
