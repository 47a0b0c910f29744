"""Average linkage on a graph of nearest neighbours.

A dendrogram is an array `merges` of shape (merges, 2), in the order in which they are made. A row
names one document from each of the two clusters that it joins. A cut is a number of merges to make.

Two documents with no edge count as unrelated. A document has only `EDGES_PER_DOCUMENT` edges, so
the link between two clusters is averaged over at most `SIZE_CAP` members of the larger. Otherwise
no large event could form.

A graph is a symmetric sparse matrix of summed edge weights between clusters. The weights are whole
numbers, so their sums are the same in any order. A task may hold just some of its rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from mlptm_spark.jit.compiler import kernel

EDGES_PER_DOCUMENT = 30  # by judgement
# By judgement: it must stay below EDGES_PER_DOCUMENT, or missing edges would dilute the mean.
SIZE_CAP = 15
# Added to a CSLS score to give an edge's weight. A score of 0 is typical of a near neighbour, which
# must still beat no edge. Chosen on passages of held-out training articles.
_EDGE_OFFSET = 0.065
_WEIGHT_SCALE = 1 << 20


class Clusters(NamedTuple):
    """Those that may still merge."""

    sizes: np.ndarray  # (clusters,)
    is_earlier: np.ndarray  # (clusters,): whether it holds an earlier event; two such never merge


class Nearest(NamedTuple):
    """For the rows of a graph that have an edge. Ties go to the lowest number."""

    rows: np.ndarray
    others: np.ndarray  # each one's most strongly linked cluster
    links: np.ndarray  # the strength of that link


class Linkage:
    """The merges so far. Each pass merges all clusters that are each other's nearest."""

    def __init__(self, earlier_events: np.ndarray) -> None:
        """`earlier_events` has each document's, or -1. Each of those starts as one cluster."""
        documents = np.arange(len(earlier_events))
        keys = np.where(earlier_events < 0, documents - len(documents), earlier_events)
        _, self._members, first_clusters, sizes = np.unique(keys, True, True, True)
        self.first_clusters = first_clusters.astype(np.int32)  # (documents,)
        self.clusters = Clusters(sizes.astype(np.int32), earlier_events[self._members] >= 0)
        self._heights = np.full(len(sizes), np.inf)  # each one's weakest link so far
        joined = np.flatnonzero(self._members[first_clusters] != documents)
        self.given_merges = len(joined)
        self._merges = [np.int32(np.c_[self._members[first_clusters[joined]], joined])]
        self._merge_heights = [np.full(len(joined), np.inf)]

    def merge(self, nearest: Nearest) -> np.ndarray:
        """Make one pass. Returns each cluster's new number; one with no edge leaves, as -1."""
        sizes, is_earlier = self.clusters
        others = np.full(len(sizes), -1, np.int32)
        others[nearest.rows] = nearest.others
        links = np.zeros(len(sizes))
        links[nearest.rows] = nearest.links
        first, second = self._pairs(nearest.rows, others, links)
        heights = self._heights
        np.minimum.at(heights, first, np.minimum(links[second], heights[second]))
        self._merges.append(np.int32(np.c_[self._members[first], self._members[second]]))
        self._merge_heights.append(heights[first])
        np.add.at(sizes, first, sizes[second])
        is_earlier[first[is_earlier[second]]] = True
        stays = others >= 0
        stays[second] = False
        numbers = np.where(stays, np.cumsum(stays, dtype=np.int32) - 1, -1)
        numbers[second] = numbers[first]
        self._members = self._members[stays]
        self._heights = heights[stays]
        self.clusters = Clusters(sizes[stays], is_earlier[stays])
        return numbers

    def _pairs(
        self, rows: np.ndarray, others: np.ndarray, links: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The clusters that stay, and those that join them. `others` and `links` are by cluster.

        Small clusters that tie for a large one all join it, since its growth weakens no such link.
        Thousands of copies of one page would otherwise take a pass each.
        """
        sizes, is_earlier = self.clusters
        hosts = others[rows]
        is_mutual = others[hosts] == rows
        is_tied = (others[others[hosts]] == hosts) & (links[rows] == links[hosts]) & ~is_mutual
        is_tied &= (sizes[hosts] >= SIZE_CAP) & (sizes[rows] < SIZE_CAP) & ~is_earlier[rows]
        joining = np.r_[rows[is_mutual & (hosts < rows)], rows[is_tied]]
        return np.minimum(others[joining], others[others[joining]]), joining

    def finish(self, graph: csr_array) -> np.ndarray:
        """Merge until the current graph has no edge. Returns all merges, strongest first."""
        while graph.nnz:
            numbers = self.merge(nearest_clusters(graph, self.clusters))
            graph = contracted(graph, numbers, self.clusters)
        order = np.argsort(-np.concatenate(self._merge_heights), kind="stable")
        return np.concatenate(self._merges)[order]


def edge_weights(scores: np.ndarray) -> np.ndarray:
    """From CSLS scores. All are positive."""
    return np.maximum(np.asarray((scores + _EDGE_OFFSET) * _WEIGHT_SCALE, np.int64), 1)


def nearest_clusters(graph: csr_array, clusters: Clusters) -> Nearest:
    rows = np.flatnonzero(np.diff(graph.indptr)).astype(np.int32)
    return Nearest(rows, *_nearest(rows, graph.data, graph.indices, graph.indptr, clusters.sizes))


def contracted(graph: csr_array, numbers: np.ndarray, clusters: Clusters) -> csr_array:
    """The graph among the `clusters`, to which `numbers` maps its rows and columns."""
    rows = np.flatnonzero(np.diff(graph.indptr))
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    cells = _contracted(
        (graph.data, graph.indices, graph.indptr), rows, numbers, clusters.is_earlier
    )
    return csr_array(cells, shape=(len(clusters.sizes),) * 2)


def cluster_labels(merges: np.ndarray, size: int) -> np.ndarray:
    """(size,): each document's cluster after these merges."""
    edges = csr_array((np.ones(len(merges)), tuple(merges.T)), shape=(size, size))
    return np.asarray(connected_components(edges, directed=False)[1])


def fully_merged(merges: np.ndarray, size: int) -> np.ndarray:
    """Add merges until one cluster is left, so that any number of clusters can be asked for.

    The clusters that no edge joins are merged one after another, the smallest first.
    """
    clusters = cluster_labels(merges, size)
    _, members, sizes = np.unique(clusters, return_index=True, return_counts=True)
    members = members[np.argsort(sizes, kind="stable")]
    return np.asarray(np.r_[merges, np.c_[members[:-1], members[1:]]])


@kernel
def _contracted(
    graph: tuple[np.ndarray, ...], rows: np.ndarray, numbers: np.ndarray, is_earlier: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As CSR, with each row's cells in no order. `rows` have edges, and ascending `numbers`."""
    weights, others, starts = graph
    new_weights = np.empty_like(weights)
    new_others = np.empty(len(others), np.int32)
    new_starts = np.zeros(len(is_earlier) + 1, np.int32)
    places = np.full(len(is_earlier), -1, np.int32)  # of each column's latest cell
    filled = 0
    first = 0  # of the cluster's cells
    cluster = -1
    for row in rows:
        if numbers[row] != cluster:
            cluster = numbers[row]
            first = filled
        for cell in range(starts[row], starts[row + 1]):
            other = numbers[others[cell]]
            if other == cluster or (is_earlier[cluster] and is_earlier[other]):
                continue
            if places[other] >= first:
                new_weights[places[other]] += weights[cell]
            else:
                places[other] = filled
                new_weights[filled] = weights[cell]
                new_others[filled] = other
                filled += 1
        new_starts[cluster + 1] = filled
    for cluster in range(len(is_earlier)):  # those with no row here
        new_starts[cluster + 1] = max(new_starts[cluster + 1], new_starts[cluster])
    return new_weights[:filled], new_others[:filled], new_starts


@kernel
def _nearest(
    rows: np.ndarray, weights: np.ndarray, others: np.ndarray, starts: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    nearest = np.zeros(len(rows), np.int32)
    links = np.zeros(len(rows))
    for place, row in enumerate(rows):
        for cell in range(starts[row], starts[row + 1]):
            smaller = min(sizes[row], sizes[others[cell]])
            larger = max(sizes[row], sizes[others[cell]])
            link = weights[cell] / (smaller * min(larger, SIZE_CAP))
            if link > links[place] or (link == links[place] and others[cell] < nearest[place]):
                links[place] = link
                nearest[place] = others[cell]
    return nearest, links
