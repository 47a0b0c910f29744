"""Running the tasks in this process: a loop over the values, on a thread for each core."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import chain, islice, product
from math import inf
from typing import Any, Generic

import joblib
import pyarrow as pa
from threadpoolctl import ThreadpoolController

from mlptm_spark.engine.runner import Cluster, Dataset, Other, Route, Runner, Shared, Value
from mlptm_spark.engine.table_files import row_groups, write_place
from mlptm_spark.errors import NeedsSpark
from mlptm_spark.storage.locations import Location, is_local
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.upgrades import upgraded_table

_MEMORY_PER_PARQUET_BYTE = 3


class _OneBlasThread:
    """Holds BLAS to one thread, as in Spark's workers, since its rounding follows its threads.

    The limit is the whole process's, so it lasts until the last thread that asked for it is done.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._limit = self._libraries.limit(limits=1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()


@dataclass(frozen=True)
class _Held(Generic[Value]):
    value: Value


class _Values(Dataset[Value]):
    runner: "LocalRunner"

    def __init__(self, runner: "LocalRunner", by_place: Iterable[list[Value]]) -> None:
        self.runner = runner
        self._by_place = list(by_place)

    @property
    def places(self) -> int:
        return len(self._by_place)

    def flat_map(self, function: Callable[[Value], Iterable[Other]]) -> Dataset[Other]:
        results = iter(self.runner.run(lambda value: list(function(value)), self.collect()))
        by_place = (chain.from_iterable(islice(results, len(own))) for own in self._by_place)
        return _Values(self.runner, map(list, by_place))

    def by_place(self) -> Dataset[tuple[int, list[Value]]]:
        return self.runner.distribute(list(enumerate(self._by_place)))

    def union(self, *others: Dataset[Value]) -> Dataset[Value]:
        placed = (own for each in (self, *others) for _, own in each.by_place().collect())
        return _Values(self.runner, placed)

    def zip(self, *others: Dataset[Any]) -> Dataset[tuple[Any, ...]]:
        sides = [each.collect() for each in (self, *others)]
        return self.runner.distribute(list(zip(*sides, strict=True)))

    def pairs(self, other: Dataset[Other]) -> Dataset[tuple[Value, Other]]:
        return self.runner.distribute(list(product(self.collect(), other.collect())))

    def send(
        self, route: Route[Value, Other], places: int, scope: ExitStack | None = None
    ) -> Dataset[tuple[int, list[Other]]]:
        received: list[list[Other]] = [[] for _ in range(places)]
        for place, message in self.flat_map(route).stream():
            received[place].append(message)
        return _Values(self.runner, received).by_place()

    def keep(self, scope: ExitStack | None = None) -> Dataset[Value]:
        return self

    def hold(self, scope: ExitStack, threads: int, cut_lineage: bool = True) -> Dataset[Value]:
        return self

    def collect(self) -> list[Value]:
        return list(self.stream())

    def stream(self) -> Iterator[Value]:
        return chain.from_iterable(self._by_place)

    def reduce(self, function: Callable[[Value, Value], Value]) -> Value:
        return reduce(function, self.stream())

    def write(
        self, table: Location, parts: Callable[[Value], Iterable[pa.Table]], schema: pa.Schema
    ) -> None:
        self.runner.run(partial(write_place, table, parts, schema), self.by_place().collect())


class LocalRunner(Runner):
    spark = None

    def __init__(self, capacity: float = inf) -> None:
        """`capacity` is the bytes that a job may read before Spark, if there is one, takes it."""
        super().__init__()
        self._capacity = capacity

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(1, joblib.cpu_count(), is_local=True)

    @property
    def slots(self) -> int:
        return self.cluster.cores

    def run(self, task: Callable[[Any], Other], values: list[Any]) -> list[Other]:
        with _ONE_BLAS_THREAD:
            if len(values) < 2:
                return list(map(task, values))
            pool = ThreadPoolExecutor(self.slots)
            try:
                return list(pool.map(task, values))
            finally:
                pool.shutdown(cancel_futures=True)

    def distribute(self, values: Sequence[Value]) -> Dataset[Value]:
        return _Values(self, [[value] for value in values] or [[]])

    def share(self, value: Value, scope: ExitStack | None = None) -> Shared[Value]:
        return _Held(value)

    def read(self, output: Output, table: str, schema: pa.Schema) -> Dataset[pa.Table]:
        files = output.files_of(table)
        self.admit(_MEMORY_PER_PARQUET_BYTE * sum(file.stat().size for file in files))
        if not is_local(output.folder.uri):  # a small run stays here even if there is a session
            return self.distribute([upgraded_table(part, schema) for part in output.parts(table)])
        return self.distribute(row_groups(files)).map(lambda group: group.read(schema))

    def admit(self, size: float) -> None:
        if size > self._capacity:
            from mlptm_spark.engine.spark.java import has_java  # it loads Spark

            if has_java():
                raise NeedsSpark("The job is too large for one process.")
            self._capacity = inf
        elif self._capacity < inf:
            self._capacity -= size
