"""The blocks and their tokens' topics, which stay on the executors for the whole run."""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from operator import add, attrgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyspark import RDD, Broadcast, StorageLevel
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.model.mixtures import heaviest
from mlptm_spark.sampling.counting import count_by_group
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import spark_schema
from mlptm_spark.training.blocks import Block
from mlptm_spark.training.rounds import Order, Report, Setup, State, begin, run_round

# A partition's topics in its block's order, as little-endian 16-bit numbers.
ASSIGNMENTS = pa.schema([("partition", pa.int32()), ("topics", pa.binary())])
_STORED_TYPE = "<u2"
_SUMMED_BY_DRIVER = 32  # more reports than this are first summed on the executors


class Partitions:
    def __init__(self, spark: SparkSession, blocks: RDD[Block], setup: Setup) -> None:
        self._spark = spark
        self._blocks = _unbatched(blocks).persist(StorageLevel.MEMORY_AND_DISK_DESER)
        self._setup = spark.sparkContext.broadcast(setup)
        self._states: deque[RDD[State]] = deque()
        self._orders: deque[Broadcast[Order]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release(keep=0)
        self._blocks.unpersist()
        self._setup.destroy()

    def start(self, thinned: bool) -> Report:
        """Give every token a random topic, and count them."""
        return self._adopt(self._blocks.map(partial(_start, self._setup, thinned)))

    def restore(self, assignments: DataFrame, thinned: bool) -> Report:
        """Take the topics that `assignments()` gave, and count them."""
        placed: RDD[Any] = assignments.rdd.map(tuple).partitionBy(
            self._blocks.getNumPartitions(), int
        )
        return self._adopt(self._with_blocks(placed, partial(_restore, self._setup, thinned)))

    def run_round(self, order: Order) -> Report:
        self._orders.append(self._spark.sparkContext.broadcast(order))
        advance = partial(_advance, self._setup, self._orders[-1])
        return self._adopt(self._with_blocks(self._states[-1], advance))

    def assignments(self) -> DataFrame:
        rows = self._states[-1].mapPartitionsWithIndex(_stored)
        return self._spark.createDataFrame(rows, spark_schema(ASSIGNMENTS))

    def mixtures(self, alpha: np.ndarray, mass: float) -> DataFrame:
        """Each group's mixture in the current sample."""
        lists = self._with_blocks(self._states[-1], partial(_mixtures, alpha, mass))
        return self._spark.createDataFrame(lists.flatMap(iter), spark_schema(schemas.GROUP_TOPICS))

    def _with_blocks(self, other: RDD[Any], function: Callable[[Block, Any], Any]) -> RDD[Any]:
        return self._blocks.zip(other).map(lambda pair: function(*pair))

    def _adopt(self, state: RDD[State]) -> Report:
        # Cutting the lineage keeps every round as cheap as the first.
        state = _unbatched(state).persist(StorageLevel.MEMORY_AND_DISK_DESER)
        state.localCheckpoint()
        self._states.append(state)
        depth = 1 if state.getNumPartitions() <= _SUMMED_BY_DRIVER else 2
        total: Report = state.map(attrgetter("report")).treeReduce(add, depth)
        self._release(keep=1)
        return total

    def _release(self, keep: int) -> None:
        while len(self._states) > keep:
            self._states.popleft().unpersist()
        while len(self._orders) > keep:
            self._orders.popleft().destroy()


def _unbatched(rdd: RDD[Any]) -> RDD[Any]:
    """Unless both sides are stored record by record, `zip` passes each through Python again."""
    return rdd._reserialize(CPickleSerializer())


def _start(setup: Broadcast[Setup], thinned: bool, block: Block) -> State:
    return begin(setup.value, thinned, block)


def _restore(
    setup: Broadcast[Setup], thinned: bool, block: Block, stored: tuple[int, bytes]
) -> State:
    return begin(setup.value, thinned, block, np.frombuffer(stored[1], _STORED_TYPE).copy())


def _advance(setup: Broadcast[Setup], order: Broadcast[Order], block: Block, state: State) -> State:
    advanced = run_round(setup.value, order.value, block, state.topics)
    _freeze_heap()
    return advanced


@cache
def _freeze_heap() -> None:
    """Spark's worker collects garbage after every task: 70 ms, if it walks numba's objects."""
    gc.freeze()


def _stored(number: int, states: Iterable[State]) -> Iterator[tuple[int, bytes]]:
    return ((number, topics.astype(_STORED_TYPE).tobytes()) for topics, _ in states)


def _mixtures(
    alpha: np.ndarray, mass: float, block: Block, state: State
) -> Iterator[tuple[str, list[int], list[float]]]:
    counts, topic_ids = (
        count_by_group(block.by_word, state.topics, len(alpha)),
        np.arange(len(alpha)),
    )
    for group, group_id in enumerate(block.group_ids.to_pylist()):
        cells, weights = slice(*counts.indptr[group : group + 2]), alpha.copy()
        weights[counts.indices[cells]] += counts.data[cells]
        topics, shares = heaviest(weights, topic_ids, mass)
        yield group_id, topics.tolist(), shares.tolist()
