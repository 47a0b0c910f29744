"""What a job needs from the engine that runs its tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import pyarrow as pa

from mlptm_spark.errors import NeedsSpark
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.outputs import Output

Value = TypeVar("Value")
Other = TypeVar("Other")
SharedValue = TypeVar("SharedValue", covariant=True)
Route = Callable[[Value], Iterable[tuple[int, Other]]]  # yields (place, message)


class Cluster(NamedTuple):
    executors: int
    cores: int  # of the smallest executor
    is_local: bool = False  # if so, the one executor is the driver's machine


class Shared(Protocol[SharedValue]):
    """A value that each executor fetches once."""

    @property
    def value(self) -> SharedValue: ...


class Dataset(ABC, Generic[Value]):
    """Values in order, in numbered *places*. One task works on one place.

    A function may run late, and more than once, unless its results are kept. What a method stores
    is freed when the `scope` that it was given closes, or else when the job ends.
    """

    runner: "Runner"

    @property
    @abstractmethod
    def places(self) -> int: ...

    @abstractmethod
    def flat_map(self, function: Callable[[Value], Iterable[Other]]) -> "Dataset[Other]":
        """The results stay in their value's place."""

    def map(self, function: Callable[[Value], Other]) -> "Dataset[Other]":
        return self.flat_map(lambda value: (function(value),))

    @abstractmethod
    def by_place(self) -> "Dataset[tuple[int, list[Value]]]":
        """Each place's number, with its values."""

    @abstractmethod
    def union(self, *others: "Dataset[Value]") -> "Dataset[Value]":
        """The others' places follow this one's."""

    @abstractmethod
    def zip(self, *others: "Dataset[Any]") -> "Dataset[tuple[Any, ...]]":
        """For datasets with one value in each place. A task runs where this one's is kept."""

    @abstractmethod
    def pairs(self, other: "Dataset[Other]") -> "Dataset[tuple[Value, Other]]":
        """Each value with each of the other's."""

    @abstractmethod
    def send(
        self, route: Route[Value, Other], places: int, scope: ExitStack | None = None
    ) -> "Dataset[tuple[int, list[Other]]]":
        """Each of so many places, with the messages that it got, in their senders' order."""

    @abstractmethod
    def keep(self, scope: ExitStack | None = None) -> "Dataset[Value]":
        """Compute the values now, and store them."""

    @abstractmethod
    def hold(self, scope: ExitStack, threads: int, resident: bool = False) -> "Dataset[Value]":
        """`keep` for a loop: in memory, and by tasks that each use so many threads.

        Values that an executor loses are not computed again. `resident` ones never leave their
        executor, so a task that runs elsewhere fails as if they were lost.
        """

    @abstractmethod
    def collect(self) -> list[Value]: ...

    @abstractmethod
    def stream(self) -> Iterator[Value]:
        """`collect`, but the driver holds one place's values at a time."""

    @abstractmethod
    def reduce(self, function: Callable[[Value, Value], Value]) -> Value:
        """In any order. There must be a value."""

    @abstractmethod
    def write(
        self, table: Location, parts: Callable[[Value], Iterable[pa.Table]], schema: pa.Schema
    ) -> None:
        """Write a table's Parquet files, whose names sort as their places and parts do."""

    def combine(self, function: Callable[[list[Value]], Other]) -> Other:
        """Apply the function to all values, in one task. The driver gets only its result."""
        with ExitStack() as scope:
            gathered = self.send(lambda value: [(0, value)], 1, scope)
            return gathered.map(lambda received: function(received[1])).collect()[0]


def union(datasets: Iterable[Dataset[Value]]) -> Dataset[Value]:
    first, *others = datasets
    return first.union(*others) if others else first


class Runner(ExitStack, ABC):
    """Runs one job's tasks. Leaving its `with` block frees all that the job has stored."""

    spark: Session  # for `locate`

    @property
    @abstractmethod
    def cluster(self) -> Cluster: ...

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many tasks run at once."""

    @abstractmethod
    def distribute(self, values: Sequence[Value]) -> Dataset[Value]:
        """A dataset with a place for each value."""

    @abstractmethod
    def share(self, value: Value, scope: ExitStack | None = None) -> Shared[Value]: ...

    @abstractmethod
    def read(self, output: Output, table: str, schema: pa.Schema) -> Dataset[pa.Table]:
        """The schema's columns of a table, in any number of parts."""

    def from_frame(self, frame: Any, schema: pa.Schema) -> Dataset[pa.RecordBatch]:
        """The schema's columns of a DataFrame of this runner's session."""
        raise NeedsSpark("Reading a DataFrame of Spark's needs its session.")

    def admit(self, size: float) -> None:
        """A job is about to read so many bytes. Raises NeedsSpark if it has outgrown the runner."""

    def await_executors(self, wanted: int) -> None:
        """Data that is loaded before they have come would crowd on the first."""

    def is_executor_loss(self, error: Exception) -> bool:
        """Whether a job failed for want of held values, or after an executor had gone."""
        return False
