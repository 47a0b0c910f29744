"""The topics as a tree of groups, so that a thousand can be browsed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, qr
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import lobpcg

from mlptm_spark.engine.local import ONE_BLAS_THREAD
from mlptm_spark.vectors.ranking import top_k

_LONGEST_LIST = 15  # of topics; more are divided into groups
_USUAL_LIST = 6
_LEAST_PARTS = 3
_MOST_PARTS = 12
_LARGEST_PART = 2  # times the mean, so that no part catches all that fits nowhere
# A node's neighbours: enough to reach beyond a tight family, or the parts could not join families.
_LEAST_NEIGHBOURS = 10
_NEIGHBOURS_OF_PART = 0.2  # of the nodes of a mean part
_KMEANS_STEPS = 10
_LARGEST_DENSE = 1500  # topics; the eigenvectors of more are quicker to find by iteration
_TINY = 1e-9


class Group(NamedTuple):
    """A topic is its place among those that are shown."""

    children: Sequence["Group | int"]
    split_from: int | None = None  # the id of the topic that `curate` divided into these

    def topics(self) -> list[int]:
        return [place for child in self.children for place in _topics(child)]

    def groups(self) -> Iterator["Group"]:
        """Those below it, each before its own."""
        for child in self.children:
            if isinstance(child, Group):
                yield child
                yield from child.groups()


def topic_tree(cosines: np.ndarray, ids: Sequence[int], parents: Mapping[int, int]) -> Group:
    """The root. The parts of a split topic stay together: `parents` has its id by theirs."""
    place_of_id = {topic: place for place, topic in enumerate(ids)}
    parts: dict[int | None, set[int]] = defaultdict(set)
    for topic in ids:
        while topic in parents:
            parts[parents[topic]].add(topic)
            topic = parents[topic]
        parts[None].add(topic)

    def node(topic: int) -> Group | int:
        if topic in place_of_id:
            return place_of_id[topic]
        own = [node(part) for part in sorted(parts[topic])]
        return own[0] if len(own) == 1 else Group(_grouped(own, cosines), topic)

    with ONE_BLAS_THREAD:
        return Group(_grouped([node(topic) for topic in sorted(parts[None])], cosines))


def _topics(node: Group | int) -> list[int]:
    return node.topics() if isinstance(node, Group) else [node]


def _grouped(nodes: list[Group | int], cosines: np.ndarray) -> list[Group | int]:
    """By spectral clustering (Ng, Jordan and Weiss, 2002), again within each part."""
    if len(nodes) <= _LONGEST_LIST:
        return nodes
    count = min(max(round(len(nodes) / _USUAL_LIST), _LEAST_PARTS), _MOST_PARTS)
    numbers = _clusters(_embedding(_mean_cosines(nodes, cosines), count))
    parts = [[nodes[n] for n in np.flatnonzero(numbers == x)] for x in np.unique(numbers)]
    return [part[0] if len(part) == 1 else Group(_grouped(part, cosines)) for part in parts]


def _mean_cosines(nodes: list[Group | int], cosines: np.ndarray) -> np.ndarray:
    """(nodes, nodes), with 0 on the diagonal."""
    sizes = np.array([len(_topics(node)) for node in nodes])
    cells = (np.repeat(1 / sizes, sizes), Group(nodes).topics(), np.r_[0, sizes.cumsum()])
    means = csr_array(cells, (len(nodes), len(cosines)), np.float32)
    between = np.asarray(means @ (means @ cosines).T)
    np.fill_diagonal(between, 0)
    return between


def _embedding(cosines: np.ndarray, count: int) -> np.ndarray:
    """(nodes, count): the leading eigenvectors of the graph of neighbours.

    Each node's edges have the same length in all, so a topic that is like no other is still drawn
    to its nearest.
    """
    size = len(cosines)
    reach = max(_LEAST_NEIGHBOURS, round(_NEIGHBOURS_OF_PART * size / count))
    closeness, neighbours = top_k(cosines, reach)
    starts = np.arange(size + 1) * reach
    edges = csr_array(
        (_unit(closeness.astype(float)).ravel(), neighbours.ravel(), starts), (size, size)
    )
    edges = edges + edges.T
    scales = diags_array(np.maximum(edges.sum(axis=1), _TINY) ** -0.5)
    graph = scales @ edges @ scales
    if size <= _LARGEST_DENSE:
        return np.asarray(eigh(graph.toarray(), subset_by_index=(size - count, size - 1))[1])
    # Separate subjects have equal eigenvalues, of which Lanczos's method would miss some.
    start = np.random.default_rng(0).normal(size=(size, count))
    return np.asarray(lobpcg(graph, start, tol=1e-3, maxiter=1000)[1])


def _clusters(embedding: np.ndarray) -> np.ndarray:
    """(nodes,): by spherical k-means, from the longest rows that are most nearly orthogonal."""
    size, count = embedding.shape
    points = _unit(embedding)
    centres = points[qr(embedding.T, mode="r", pivoting=True)[1][:count]]
    for _ in range(_KMEANS_STEPS):
        nearest = (points @ centres.T).argmax(axis=1)
        centres = _unit(np.eye(count)[nearest].T @ points)
    # The closest pairs come first, so a full cluster turns away those that fit it least.
    room = [ceil(_LARGEST_PART * size / count)] * count
    numbers = [-1] * size
    for cell in np.argsort(-(points @ centres.T), axis=None, kind="stable").tolist():
        node, cluster = divmod(cell, count)
        if numbers[node] < 0 and room[cluster]:
            numbers[node] = cluster
            room[cluster] -= 1
    return np.array(numbers)


def _unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), _TINY))
