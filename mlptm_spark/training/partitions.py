"""The blocks and their tokens' sample, which stay on the executors for the whole run."""

import gc
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from math import isqrt
from operator import add, attrgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import RDD, Broadcast, StorageLevel
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.sampling.state import Sample
from mlptm_spark.storage.frames import spark_schema
from mlptm_spark.training.blocks import TokenBlock
from mlptm_spark.training.rounds import Order, Report, Setup, State, begin, begin_from, run_round

# A partition's sample in its block's order, as little-endian 16-bit numbers.
ASSIGNMENTS = pa.schema(
    [("partition", pa.int32()), ("topics", pa.binary()), ("flags", pa.binary())]
)
_STORED_TYPE = "<u2"
_SUMMED_BY_DRIVER = 4  # more reports than this are first summed on the executors
_LOST = re.compile(r"Checkpoint block \S+ not found")
_MOST_UNFROZEN = 20_000  # objects: far more than a task leaves


class Partitions:
    def __init__(self, spark: SparkSession, blocks: RDD[TokenBlock], setup: Setup) -> None:
        self._spark = spark
        self._blocks = _unbatched(blocks).persist(StorageLevel.MEMORY_AND_DISK_DESER)
        thinned = self._blocks.map(TokenBlock.thinned)
        self._thinned = _unbatched(thinned).persist(StorageLevel.MEMORY_AND_DISK_DESER)
        self._setup = spark.sparkContext.broadcast(setup)
        self._states: deque[RDD[State]] = deque()
        self._orders: deque[Broadcast[Order]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release(keep=0)
        self._blocks.unpersist()
        self._thinned.unpersist()
        self._setup.destroy()

    def start(self, topics: int, thinned: bool) -> Report:
        """Give every token a random topic, and count them."""
        return self._adopt(self._sampled(thinned).map(partial(_start, self._setup, topics)))

    def start_from(self, order: Order, passes: int) -> Report:
        """Give every token a topic of the earlier model whose counts the order has."""
        self._orders.append(self._spark.sparkContext.broadcast(order))
        place = partial(_start_from, self._setup, self._orders[-1], passes)
        return self._adopt(self._blocks.map(place))

    def restore(self, assignments: DataFrame, topics: int, thinned: bool) -> Report:
        """Take the sample that `assignments()` gave, and count it."""
        placed: RDD[Any] = assignments.rdd.map(lambda row: (row[0], row[1:])).partitionBy(
            self._blocks.getNumPartitions(), int
        )
        count = partial(_restore, self._setup, topics)
        return self._adopt(self._with_blocks(placed, count, thinned))

    def run_round(self, order: Order) -> Report:
        self._orders.append(self._spark.sparkContext.broadcast(order))
        advance = partial(_advance, self._setup, self._orders[-1])
        return self._adopt(self._with_blocks(self._states[-1], advance, order.thinned))

    def assignments(self) -> DataFrame:
        rows = self._states[-1].mapPartitionsWithIndex(_stored)
        return self._spark.createDataFrame(rows, spark_schema(ASSIGNMENTS))

    def map(self, function: Callable[[TokenBlock, Sample], Any]) -> RDD[Any]:
        """Apply a function to each block and its current sample."""
        return self._with_blocks(self._states[-1], lambda block, state: function(block, state[0]))

    def beside(self, others: RDD[TokenBlock]) -> RDD[tuple[tuple[TokenBlock, Sample], TokenBlock]]:
        """Each block and its current sample, with the other block of the same number."""
        return _unbatched(self.map(lambda *both: both)).zip(_unbatched(others))

    def table(
        self, rows: Callable[[TokenBlock, Sample], Iterator[Any]], schema: pa.Schema
    ) -> DataFrame:
        return self._spark.createDataFrame(self.map(rows).flatMap(iter), spark_schema(schema))

    def _sampled(self, thinned: bool) -> RDD[TokenBlock]:
        return self._thinned if thinned else self._blocks

    def _with_blocks(
        self, other: RDD[Any], function: Callable[[TokenBlock, Any], Any], thinned: bool = False
    ) -> RDD[Any]:
        return self._sampled(thinned).zip(other).map(lambda pair: function(*pair))

    def _adopt(self, state: RDD[State]) -> Report:
        # Cutting the lineage keeps every round as cheap as the first.
        state = _unbatched(state).persist(StorageLevel.MEMORY_AND_DISK_DESER)
        state.localCheckpoint()
        self._states.append(state)
        if (partitions := state.getNumPartitions()) <= _SUMMED_BY_DRIVER:
            reports = state.map(attrgetter("report")).collect()
        else:
            state._jrdd.count()  # in the JVM alone; first, or the few summing tasks would sample
            reports = state.coalesce(isqrt(partitions)).mapPartitions(_summed).collect()
        self._release(keep=1)
        total: Report = reduce(add, reports)
        return total

    def _release(self, keep: int) -> None:
        while len(self._states) > keep:
            self._states.popleft().unpersist()
        while len(self._orders) > keep:
            self._orders.popleft().destroy()


def lost_sample(error: Exception) -> bool:
    """Whether a job failed because an executor took its partitions' sample with it."""
    return isinstance(error, Py4JJavaError) and bool(_LOST.search(str(error)))


def _unbatched(rdd: RDD[Any]) -> RDD[Any]:
    """Unless both sides are stored record by record, `zip` passes each through Python again."""
    return rdd._reserialize(CPickleSerializer())


def _start(setup: Broadcast[Setup], topics: int, block: TokenBlock) -> State:
    return begin(setup.value, topics, block)


def _start_from(
    setup: Broadcast[Setup], order: Broadcast[Order], passes: int, block: TokenBlock
) -> State:
    return begin_from(setup.value, order.value, passes, block)


def _restore(
    setup: Broadcast[Setup], topics: int, block: TokenBlock, stored: tuple[int, Any]
) -> State:
    sample = Sample(*(np.frombuffer(part, _STORED_TYPE).copy() for part in stored[1]))
    return begin(setup.value, topics, block, sample)


def _advance(
    setup: Broadcast[Setup], order: Broadcast[Order], block: TokenBlock, state: State
) -> State:
    advanced = run_round(setup.value, order.value, block, state.sample)
    _freeze_heap()
    return advanced


def _summed(states: Iterable[State]) -> Iterator[Report]:
    total = None
    for _, report in states:
        total = report if total is None else total + report
        if len(total.changes) > 2 * _SUMMED_BY_DRIVER:
            total = total.condensed()
    if total:
        yield total.condensed()


def _freeze_heap() -> None:
    """Spark's worker collects garbage after every task: up to 300 ms, if it walks numba's objects.

    Each kernel adds some when it is first used, so freezing once is not enough.
    """
    if len(gc.get_objects()) > _MOST_UNFROZEN:
        gc.collect()
        gc.freeze()


def _stored(number: int, states: Iterable[State]) -> Iterator[tuple[int | bytes, ...]]:
    for sample, _ in states:
        yield number, *(part.astype(_STORED_TYPE).tobytes() for part in sample)
