"""Average linkage on a graph that the tasks hold. The driver keeps a few numbers for each cluster.

Each task has the rows whose number, modulo the number of tasks, is its own. The driver takes the
graph over once it is small.
"""

from collections.abc import Iterator
from functools import partial, reduce
from math import ceil
from operator import add

import numpy as np
from pyspark import RDD, Broadcast
from pyspark.sql import SparkSession
from scipy.sparse import coo_array, csr_array

from mlptm_spark.applications.bundles import gathered
from mlptm_spark.similarity.linkage import (
    EDGES_PER_DOCUMENT,
    Clusters,
    Linkage,
    Nearest,
    contracted,
    edge_weights,
    nearest_clusters,
)
from mlptm_spark.similarity.neighbours import Neighbours
from mlptm_spark.storage.frames import JobScope

# A pass over so many takes about 300 MB. Below it, a million documents' graph still needs hundreds
# of passes, and each in Spark would leave its shuffle files on disk.
DRIVER_CELLS = 12_000_000
_TASK_CELLS = 6_000_000

Pieces = Iterator[tuple[int, tuple[int, coo_array]]]


def average_linkage(
    spark: SparkSession,
    edges: RDD[tuple[int, Neighbours]],
    granularity: int,
    linkage: Linkage,
    new_documents: int,
) -> np.ndarray:
    """The merges, strongest first, until no edge is left."""
    numbers = linkage.first_clusters
    cells = 2 * EDGES_PER_DOCUMENT * new_documents
    both_ways = edges.map(partial(_graph, granularity, len(numbers)))
    if cells <= DRIVER_CELLS:
        graph = reduce(csr_array.maximum, both_ways.collect())
        return linkage.finish(contracted(graph, numbers, linkage.clusters))
    tasks = _task_count(spark, cells)
    parts = gathered(both_ways.flatMap(partial(_by_task, tasks)), tasks).values().map(_largest)
    with JobScope(on_disk=True) as scope:
        while True:
            shared = scope.broadcast(spark, (numbers, linkage.clusters))
            tasks = _task_count(spark, cells)
            pieces = parts.map(partial(_contracted, shared)).flatMap(partial(_by_task, tasks))
            superseded = parts
            parts = scope.persist(gathered(pieces, tasks).values().map(_summed))
            sizes, found = zip(*parts.map(partial(_nearest, shared)).collect(), strict=True)
            superseded.unpersist()
            shared.unpersist()
            if (cells := sum(sizes)) <= DRIVER_CELLS:
                return linkage.finish(reduce(add, parts.collect()))
            numbers = linkage.merge(Nearest(*map(np.concatenate, zip(*found, strict=True))))


def _task_count(spark: SparkSession, cells: int) -> int:
    return max(ceil(cells / _TASK_CELLS), min(spark.sparkContext.defaultParallelism, 8))


def _graph(granularity: int, size: int, numbered: tuple[int, Neighbours]) -> csr_array:
    """An edge joins two documents if either has the other as a neighbour."""
    offset, neighbours = numbered
    scores = neighbours.scores[granularity]
    is_edge = scores > -np.inf
    ends = (np.int32(np.nonzero(is_edge)[0] + offset), neighbours.numbers[is_edge])
    graph = csr_array((edge_weights(scores[is_edge]), ends), shape=(size, size))
    return graph.maximum(graph.T)


def _by_task(tasks: int, graph: csr_array) -> Pieces:
    for task in range(tasks):
        own = graph[task::tasks].tocoo()
        yield task, (0, coo_array((own.data, (own.row * tasks + task, own.col)), graph.shape))


def _largest(pieces: list[coo_array]) -> csr_array:
    return reduce(csr_array.maximum, (piece.tocsr() for piece in pieces))


def _summed(pieces: list[coo_array]) -> csr_array:
    cells = zip(*((piece.data, piece.row, piece.col) for piece in pieces), strict=True)
    weights, rows, others = map(np.concatenate, cells)
    return csr_array((weights, (rows, others)), pieces[0].shape)


def _contracted(shared: Broadcast[tuple[np.ndarray, Clusters]], graph: csr_array) -> csr_array:
    return contracted(graph, *shared.value)


def _nearest(
    shared: Broadcast[tuple[np.ndarray, Clusters]], graph: csr_array
) -> tuple[int, Nearest]:
    return graph.nnz, nearest_clusters(graph, shared.value[1])
