"""Average linkage on a graph that the tasks hold. The driver keeps a few numbers for each cluster.

Each task has the rows whose number, modulo the number of tasks, is its own. The driver takes the
graph over once it is small.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial, reduce
from math import ceil
from operator import add

import numpy as np
from scipy.sparse import coo_array, csr_array

from mlptm_spark.applications.cluster.linkage import (
    EDGES_PER_DOCUMENT,
    Clusters,
    Linkage,
    Nearest,
    contracted,
    edge_weights,
    nearest_clusters,
)
from mlptm_spark.applications.common.block_ranking import gathered
from mlptm_spark.engine.runner import Dataset, Shared
from mlptm_spark.vectors.neighbours import Neighbours

# A pass over so many takes about 300 MB. Below it, a million documents' graph still needs hundreds
# of passes, and each in Spark would leave its shuffle files on disk.
DRIVER_CELLS = 12_000_000
_TASK_CELLS = 6_000_000

Pieces = Iterator[tuple[int, tuple[int, coo_array]]]


def average_linkage(
    edges: Dataset[tuple[int, Neighbours]],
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
    runner = edges.runner
    tasks = _task_count(cells)
    parts = gathered(both_ways.flat_map(partial(_by_task, tasks)), tasks).map(_largest)
    superseded = runner.enter_context(ExitStack())
    while True:
        shared = runner.share((numbers, linkage.clusters))
        tasks = _task_count(cells)
        pieces = parts.map(partial(_contracted, shared)).flat_map(partial(_by_task, tasks))
        scope = runner.enter_context(ExitStack())
        parts = gathered(pieces, tasks).map(_summed).keep(scope)
        sizes, found = zip(*parts.map(partial(_nearest, shared)).collect(), strict=True)
        superseded.close()
        superseded = scope
        if (cells := sum(sizes)) <= DRIVER_CELLS:
            return linkage.finish(reduce(add, parts.collect()))
        numbers = linkage.merge(Nearest(*map(np.concatenate, zip(*found, strict=True))))


def _task_count(cells: int) -> int:
    return max(ceil(cells / _TASK_CELLS), 2)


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


def _largest(placed: tuple[int, list[coo_array]]) -> csr_array:
    return reduce(csr_array.maximum, (piece.tocsr() for piece in placed[1]))


def _summed(placed: tuple[int, list[coo_array]]) -> csr_array:
    pieces = placed[1]
    cells = zip(*((piece.data, piece.row, piece.col) for piece in pieces), strict=True)
    weights, rows, others = map(np.concatenate, cells)
    return csr_array((weights, (rows, others)), pieces[0].shape)


def _contracted(shared: Shared[tuple[np.ndarray, Clusters]], graph: csr_array) -> csr_array:
    return contracted(graph, *shared.value)


def _nearest(shared: Shared[tuple[np.ndarray, Clusters]], graph: csr_array) -> tuple[int, Nearest]:
    return graph.nnz, nearest_clusters(graph, shared.value[1])
