"""Running the tasks in this process: a loop over them, on a thread for each core."""

import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import chain, islice, product
from math import inf
from typing import Any, Generic, cast

import loky
import pyarrow as pa
from threadpoolctl import ThreadpoolController

from mlptm_spark.engine.runner import Cluster, Dataset, Other, Route, Runner, Shared, Value
from mlptm_spark.engine.scratch import Scratch
from mlptm_spark.engine.table_files import row_groups, write_place
from mlptm_spark.errors import NeedsSpark
from mlptm_spark.jit.threads import helper
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import Location, is_local
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.upgrades import upgraded_table

_MEMORY_PER_PARQUET_BYTE = 3
_STREAMED_TASKS = 4  # at once, for each core
_IDLE_SECONDS = 60  # after which a helper ends, even if this process was killed
_GOLDEN_RATIO = 0.618034

# Set when nobody waits for this thread's task any more. One that runs tasks of its own then stops.
_abandoned = ContextVar[threading.Event | None]("abandoned", default=None)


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


ONE_BLAS_THREAD = _OneBlasThread()


@dataclass(frozen=True)
class _Held(Generic[Value]):
    value: Value


Task = Callable[[], Iterable[Value]]  # gives some of a place's values


class _Values(Dataset[Value]):
    """As on Spark, functions run when their results are needed, one after another on each value."""

    runner: "LocalRunner"

    def __init__(self, runner: "LocalRunner", by_place: Iterable[list[Task[Value]]]) -> None:
        self.runner = runner
        self.tasks_by_place = list(by_place)

    @property
    def places(self) -> int:
        return len(self.tasks_by_place)

    @property
    def tasks(self) -> list[Task[Value]]:
        return list(chain.from_iterable(self.tasks_by_place))

    def flat_map(self, function: Callable[[Value], Iterable[Other]]) -> Dataset[Other]:
        def results(task: Task[Value]) -> Iterator[Other]:
            return chain.from_iterable(map(function, task()))

        return _Values(
            self.runner, ([partial(results, x) for x in own] for own in self.tasks_by_place)
        )

    def by_place(self) -> Dataset[tuple[int, list[Value]]]:
        return _Values(
            self.runner, ([partial(_placed, *x)] for x in enumerate(self.tasks_by_place))
        )

    def union(self, *others: Dataset[Value]) -> Dataset[Value]:
        return _Values(
            self.runner, (x for each in (self, *others) for x in _own(each).tasks_by_place)
        )

    def zip(self, *others: Dataset[Any]) -> Dataset[tuple[Any, ...]]:
        sides = [_own(each).tasks_by_place for each in (self, *others)]
        return _Values(self.runner, ([partial(_zipped, own)] for own in zip(*sides, strict=True)))

    def pairs(self, other: Dataset[Other]) -> Dataset[tuple[Value, Other]]:
        both = product(_own(self.keep()).tasks, _own(other.keep()).tasks)
        return _Values(self.runner, ([partial(_zipped, [[x], [y]])] for x, y in both))

    def send(
        self, route: Route[Value, Other], places: int, scope: ExitStack | None = None
    ) -> Dataset[tuple[int, list[Other]]]:
        store = self.runner.storing(scope)
        received: list[list[Task[Other]]] = [[] for _ in range(places)]
        for place, message in self.flat_map(route).map(lambda x: (x[0], store(x[1]))).collect():
            received[place].append(message)
        return _Values(self.runner, received).by_place()

    def keep(self, scope: ExitStack | None = None) -> Dataset[Value]:
        return self._stored(self.runner.storing(scope))

    def hold(self, scope: ExitStack, threads: int, resident: bool = False) -> Dataset[Value]:
        return self._stored(self.runner.holding(scope), threads)

    def _stored(self, store: Callable[[Value], Task[Value]], threads: int = 1) -> Dataset[Value]:
        results = iter(self.runner.run(lambda task: list(map(store, task())), self.tasks, threads))
        by_place = (chain.from_iterable(islice(results, len(own))) for own in self.tasks_by_place)
        return _Kept(self.runner, map(list, by_place))

    def collect(self) -> list[Value]:
        return self._collected(self.tasks)

    def stream(self) -> Iterator[Value]:
        tasks = self.tasks
        step = _STREAMED_TASKS * self.runner.slots
        for first in range(0, len(tasks), step):
            yield from self._collected(tasks[first : first + step])

    def _collected(self, tasks: list[Task[Value]]) -> list[Value]:
        return list(chain.from_iterable(self.runner.run(lambda task: list(task()), tasks)))

    def reduce(self, function: Callable[[Value, Value], Value]) -> Value:
        return reduce(function, self.stream())

    def write(
        self, table: Location, parts: Callable[[Value], Iterable[pa.Table]], schema: pa.Schema
    ) -> None:
        self.by_place().map(partial(write_place, table, parts, schema)).collect()


class _Kept(_Values[Value]):
    def keep(self, scope: ExitStack | None = None) -> Dataset[Value]:
        return self


def _own(dataset: Dataset[Value]) -> _Values[Value]:
    assert isinstance(dataset, _Values)
    return dataset


def _in_memory(value: Value) -> Task[Value]:
    return lambda: (value,)


def _in_scratch(scratch: Scratch, value: Value) -> Task[Value]:
    load = scratch.store(value)
    return lambda: (load(),)


def _values_of(tasks: Iterable[Task[Value]]) -> list[Value]:
    return [value for task in tasks for value in task()]


def _placed(place: int, tasks: list[Task[Value]]) -> list[tuple[int, list[Value]]]:
    return [(place, _values_of(tasks))]


def _zipped(sides: Iterable[list[Task[Any]]]) -> Iterator[tuple[Any, ...]]:
    return zip(*map(_values_of, sides), strict=True)


def dataset_of_tasks(runner: "LocalRunner", by_place: list[list[Task[Value]]]) -> Dataset[Value]:
    """Each task loads a value that is stored."""
    return _Kept(runner, by_place)


def one_in_each_place(dataset: Dataset[Value]) -> Dataset[Value]:
    """For a dataset of a `LocalRunner`, whose values need not move."""
    kept = _own(dataset.keep())
    return _Values(kept.runner, [[task] for task in kept.tasks] or [[]])


class LocalRunner(Runner):
    spark: Session = None

    def __init__(self, capacity: float = inf, most_in_memory: float = inf) -> None:
        """Both are bytes that a job reads. Beyond `most_in_memory`, what it keeps goes to the disk.

        Beyond `capacity`, Spark takes the job, if there is Java.
        """
        super().__init__()
        self._capacity = capacity
        self._most_in_memory = most_in_memory
        self._admitted = 0.0
        self._starting = threading.Lock()

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(1, loky.cpu_count(), is_local=True)

    @property
    def slots(self) -> int:
        return self.cluster.cores

    def run(self, task: Callable[[Any], Other], values: list[Any], threads: int = 1) -> list[Other]:
        """Each task uses so many `threads`."""
        if (outer := _abandoned.get()) and outer.is_set():
            raise CancelledError
        with ONE_BLAS_THREAD:
            if len(values) < 2 or 1 < threads >= self.slots:
                return list(map(task, values))
            at_once = self.slots // max(1, threads)
            abandoned = threading.Event()
            pool = ThreadPoolExecutor(at_once, initializer=self._begin, initargs=(abandoned,))
            try:
                # Neighbours are alike, and some kinds hold Python's lock, so they are kept apart.
                order = sorted(range(len(values)), key=lambda x: x * _GOLDEN_RATIO % 1)
                futures = {x: pool.submit(task, values[x]) for x in order}
                results = {x: future.result() for x, future in futures.items()}
                return [results[x] for x in range(len(values))]
            finally:
                abandoned.set()
                pool.shutdown(cancel_futures=True)

    def _begin(self, abandoned: threading.Event) -> None:
        helper.set(self._help)
        _abandoned.set(abandoned)

    def _help(self, function: Callable[..., Other], *arguments: object) -> Other:
        if multiprocessing.current_process().daemon:  # such as a pool's worker: it may start none
            return function(*arguments)
        with self._starting:
            helpers = self._helpers
        return cast(Other, helpers.submit(function, *arguments).result())

    @cached_property
    def _helpers(self) -> Any:
        """Processes that, unlike the standard library's, do not run the user's script again."""
        ignoring = (signal.SIGINT, signal.SIG_IGN)  # this process reports an interrupt
        helpers = loky.ProcessPoolExecutor(
            self.slots, timeout=_IDLE_SECONDS, initializer=signal.signal, initargs=ignoring
        )
        self.callback(helpers.shutdown, kill_workers=True)
        return helpers

    def holding(self, scope: ExitStack) -> Callable[[Value], Task[Value]]:
        return _in_memory

    def storing(self, scope: ExitStack | None = None) -> Callable[[Value], Task[Value]]:
        if self._admitted > self._most_in_memory:
            return partial(_in_scratch, Scratch())
        return _in_memory

    def distribute(self, values: Sequence[Value]) -> Dataset[Value]:
        return _Values(self, [[_in_memory(value)] for value in values] or [[]])

    def share(self, value: Value, scope: ExitStack | None = None) -> Shared[Value]:
        return _Held(value)

    def read(self, output: Output, table: str, schema: pa.Schema) -> Dataset[pa.Table]:
        files = output.files_of(table)
        self.admit(_MEMORY_PER_PARQUET_BYTE * sum(file.stat().size for file in files))
        if not is_local(output.folder.uri):  # a small run stays here even if there is a session
            return self.distribute([upgraded_table(part, schema) for part in output.parts(table)])
        return self.distribute(row_groups(files)).map(lambda group: group.read(schema))

    def admit(self, size: float) -> None:
        self._admitted += size
        if self._admitted > self._capacity:
            from mlptm_spark.engine.spark.java import has_java  # it loads Spark

            if has_java():
                raise NeedsSpark("The job is too large for one process.")
            self._capacity = inf
