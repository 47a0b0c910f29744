"""The executors' side of a run: RDDs of the blocks and of their tokens' topics, kept cached."""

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
from mlptm_spark.training import rounds
from mlptm_spark.training.blocks import TokenBlock
from mlptm_spark.training.rounds import PartitionState, RoundRequest, RoundResult, RunConfig

# A partition's sample in its block's order, as little-endian 16-bit numbers.
ASSIGNMENTS = pa.schema(
    [("partition", pa.int32()), ("topics", pa.binary()), ("flags", pa.binary())]
)
_STORED_TYPE = "<u2"
_MAX_SUMMED_BY_DRIVER = 4  # more partitions' results are first summed on the executors
_LOST_SAMPLE_ERROR = re.compile(r"Checkpoint block \S+ not found")
_MAX_UNFROZEN_OBJECTS = 20_000  # far more than a task leaves behind


class Partitions:
    """Runs `rounds` on every block, and returns the sum of the results to the driver.

    Call `start`, `start_from` or `restore` first. Leaving the `with` block frees what is cached.
    """

    def __init__(self, spark: SparkSession, blocks: RDD[TokenBlock], config: RunConfig) -> None:
        self._spark = spark
        self._blocks = _unbatched(blocks).persist(StorageLevel.MEMORY_AND_DISK_DESER)
        thinned = self._blocks.map(TokenBlock.thinned)
        self._thinned = _unbatched(thinned).persist(StorageLevel.MEMORY_AND_DISK_DESER)
        self._config = spark.sparkContext.broadcast(config)
        self._states: deque[RDD[PartitionState]] = deque()
        self._requests: deque[Broadcast[RoundRequest]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release(keep=0)
        self._blocks.unpersist()
        self._thinned.unpersist()
        self._config.destroy()

    def start(self, topic_count: int, thinned: bool) -> RoundResult:
        """Give every token a random topic, and count them."""
        initialize_block = partial(_start, self._config, topic_count)
        return self._materialize(self._blocks_for(thinned).map(initialize_block))

    def start_from(self, request: RoundRequest, passes: int) -> RoundResult:
        """Draw every token's topic from an earlier model's counts, which the request holds."""
        self._requests.append(self._spark.sparkContext.broadcast(request))
        initialize_block = partial(_start_from, self._config, self._requests[-1], passes)
        return self._materialize(self._blocks.map(initialize_block))

    def restore(self, assignments: DataFrame, topic_count: int, thinned: bool) -> RoundResult:
        """Take the sample that `assignments()` gave, and count it."""
        keyed: RDD[Any] = assignments.rdd.map(lambda row: (row[0], row[1:]))
        stored = keyed.partitionBy(self._blocks.getNumPartitions(), int)
        count = partial(_restore, self._config, topic_count)
        return self._materialize(self._with_blocks(stored, count, thinned))

    def run_round(self, request: RoundRequest) -> RoundResult:
        """Broadcast the request, and advance every partition's sample by one round."""
        self._requests.append(self._spark.sparkContext.broadcast(request))
        advance = partial(_advance, self._config, self._requests[-1])
        return self._materialize(self.map(advance, request.thinned))

    def assignments(self) -> DataFrame:
        """The current sample, for a checkpoint: a row of `ASSIGNMENTS` for each partition."""
        rows = self._states[-1].mapPartitionsWithIndex(_assignment_rows)
        return self._spark.createDataFrame(rows, spark_schema(ASSIGNMENTS))

    def map(self, function: Callable[[TokenBlock, Sample], Any], thinned: bool = False) -> RDD[Any]:
        """Apply a function to each block and its current sample."""
        states = self._states[-1]
        return self._with_blocks(states, lambda block, state: function(block, state[0]), thinned)

    def zip_with(self, other: RDD[TokenBlock]) -> RDD[tuple[tuple[TokenBlock, Sample], TokenBlock]]:
        """Pair each block and its current sample with the `other` block of the same partition."""
        return _unbatched(self.map(lambda *both: both)).zip(_unbatched(other))

    def rows_frame(
        self, rows: Callable[[TokenBlock, Sample], Iterator[Any]], schema: pa.Schema
    ) -> DataFrame:
        """A DataFrame of the rows that a function yields for each block and its current sample."""
        return self._spark.createDataFrame(self.map(rows).flatMap(iter), spark_schema(schema))

    def _blocks_for(self, thinned: bool) -> RDD[TokenBlock]:
        return self._thinned if thinned else self._blocks

    def _with_blocks(
        self, other: RDD[Any], function: Callable[[TokenBlock, Any], Any], thinned: bool
    ) -> RDD[Any]:
        return self._blocks_for(thinned).zip(other).map(lambda pair: function(*pair))

    def _materialize(self, state: RDD[PartitionState]) -> RoundResult:
        """Compute and cache the partitions' new state, free the old, and sum their results."""
        # Cutting the lineage keeps every round as cheap as the first.
        state = _unbatched(state).persist(StorageLevel.MEMORY_AND_DISK_DESER)
        state.localCheckpoint()
        self._states.append(state)
        if (partitions := state.getNumPartitions()) <= _MAX_SUMMED_BY_DRIVER:
            results = state.map(attrgetter("result")).collect()
        else:
            # Sample first, or the few tasks that sum would do all the sampling. Counting in the JVM
            # spares passing the states through Python.
            state._jrdd.count()
            results = state.coalesce(isqrt(partitions)).mapPartitions(_sum_results).collect()
        self._release(keep=1)
        total: RoundResult = reduce(add, results)
        return total

    def _release(self, keep: int) -> None:
        """Free all but the newest `keep` states and broadcasts."""
        while len(self._states) > keep:
            self._states.popleft().unpersist()
        while len(self._requests) > keep:
            self._requests.popleft().destroy()


def is_sample_loss(error: Exception) -> bool:
    """Whether a job failed because an executor took its partitions' sample with it."""
    return isinstance(error, Py4JJavaError) and bool(_LOST_SAMPLE_ERROR.search(str(error)))


def _unbatched(rdd: RDD[Any]) -> RDD[Any]:
    """Store an RDD record by record. Otherwise `zip` passes both sides through Python again."""
    return rdd._reserialize(CPickleSerializer())


def _start(config: Broadcast[RunConfig], topic_count: int, block: TokenBlock) -> PartitionState:
    return rounds.initialize(config.value, topic_count, block)


def _start_from(
    config: Broadcast[RunConfig], request: Broadcast[RoundRequest], passes: int, block: TokenBlock
) -> PartitionState:
    return rounds.initialize_from(config.value, request.value, passes, block)


def _restore(
    config: Broadcast[RunConfig], topic_count: int, block: TokenBlock, stored: tuple[int, Any]
) -> PartitionState:
    sample = Sample(*(np.frombuffer(part, _STORED_TYPE).copy() for part in stored[1]))
    return rounds.initialize(config.value, topic_count, block, sample)


def _advance(
    config: Broadcast[RunConfig],
    request: Broadcast[RoundRequest],
    block: TokenBlock,
    sample: Sample,
) -> PartitionState:
    advanced = rounds.run_round(config.value, request.value, block, sample)
    _freeze_heap()
    return advanced


def _sum_results(states: Iterable[PartitionState]) -> Iterator[RoundResult]:
    """Sum several partitions' results on an executor, holding only a few deltas at a time."""
    total = None
    for _, result in states:
        total = result if total is None else total + result
        if len(total.deltas) > 2 * _MAX_SUMMED_BY_DRIVER:
            total = total.with_summed_deltas()
    if total:
        yield total.with_summed_deltas()


def _freeze_heap() -> None:
    """Hide long-lived objects from the garbage collector, which Spark runs after every task.

    Walking numba's objects takes it up to 300 ms. Each kernel adds some when it is first used, so
    freezing once is not enough.
    """
    if len(gc.get_objects()) > _MAX_UNFROZEN_OBJECTS:
        gc.collect()
        gc.freeze()


def _assignment_rows(number: int, states: Iterable[PartitionState]) -> Iterator[tuple[Any, ...]]:
    for sample, _ in states:
        yield number, *(part.astype(_STORED_TYPE).tobytes() for part in sample)
