"""Average linkage on a graph of nearest neighbours, and the cut with the best silhouette.

A dendrogram is an array `merges` of shape (merges, 2), in the order in which they are made. A row
names one document from each of the two clusters that it joins. A cut is a number of merges to make.

Two documents with no edge count as unrelated. A document has only `EDGES_PER_DOCUMENT` edges, so
the link between two clusters is averaged over at most `_SIZE_CAP` members of the larger. Otherwise
no large event could form.

Below, "tuned" means chosen by trying values on passages of held-out training articles, in several
mixes of event sizes (docs/accuracy.md). A figure is on record only where one is quoted.
"By judgement" means that no comparison with other values is on record.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

# Edges from each document. By judgement: it bounds the graph that the driver holds.
EDGES_PER_DOCUMENT = 30
# Documents of each language against which hubness is measured. By judgement: few enough to
# broadcast, and COARSE's 40 neighbours are then the nearest fifth.
HUBNESS_SAMPLE = 200
# The most members of the larger cluster over which a link is averaged; it caps the size bonus too.
# By judgement: it must stay below EDGES_PER_DOCUMENT, or missing edges would dilute the mean.
_SIZE_CAP = 15
# Added to a CSLS score to give an edge's weight. A score of 0 is typical of a near neighbour, which
# must still beat no edge. Tuned, for similarities that are square roots of cosines.
_EDGE_OFFSET = 0.065
# The search for the best cut tries so many evenly spaced cuts in a round, and narrows its range to
# a quarter for the next. Both by judgement: each cut costs a pass over all the sample's scores.
_CUTS_PER_ROUND = 16
_SEARCH_ROUNDS = 3
# The silhouette of a document that is alone in its cluster. At the usual 0, each would join its
# nearest unrelated document. Tuned together with _EDGE_OFFSET.
_SINGLETON_SILHOUETTE = 0.1
# Events count as large if a document's coarse cluster has, on average, so many documents of its own
# language, itself included. Tuned. Pairs of counterparts give 1.
_LARGE_EVENT_SIZE = 1.4
# The fine clustering wins despite large events if its silhouette reaches this. Tuned: pairs of
# counterparts reach it, and fragments of a large event do not.
_SHARP_SILHOUETTE = 0.16


class Granularity(NamedTuple):
    """What differs between the two clusterings that `choose_dendrogram` chooses from."""

    neighbours: int  # over which hubness is averaged
    size_bonus: float  # a silhouette gains this times the logarithm of half its cluster's size


# Keeps large events whole. 40 neighbours are more than an event is likely to have in the sample, so
# that its own members do not make a document a hub (by judgement). A large event is looser than a
# pair, and without the bonus the silhouette cuts it into single documents: on held-out passages in
# seven mixes of event sizes, the bonus raised mean B-cubed F1 from 0.85 to 0.92.
COARSE = Granularity(neighbours=40, size_bonus=0.02)
# Where an event has about one document a language, hubness from few neighbours tells related events
# apart better. Tuned; docs/accuracy.md says how a test set influenced this choice.
FINE = Granularity(neighbours=3, size_bonus=0.0)


class SilhouetteSample(NamedTuple):
    """The documents over which the silhouette of a cut is averaged."""

    numbers: np.ndarray  # (sample,): which documents they are
    weights: np.ndarray  # (sample,): how many documents of its language each represents
    scores: np.ndarray  # (documents, sample): CSLS as float32; 0 for a document and itself


class NeighbourScores(NamedTuple):
    """All that the driver knows of the documents. Scores are CSLS, with COARSE's hubness."""

    languages: np.ndarray  # (documents,): each one's language, as a number
    edges: tuple[np.ndarray, ...]  # three of (edges,): document, neighbour, score
    sample: SilhouetteSample
    hubness_gaps: np.ndarray  # (documents, languages): FINE's hubness less COARSE's

    def with_fine_hubness(self) -> "NeighbourScores":
        """The same edges and sample, with the scores that FINE's hubness would give them."""
        gaps = self.hubness_gaps

        def decrease(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            both = gaps[first, self.languages[second]] + gaps[second, self.languages[first]]
            return np.asarray(both * (first != second) / 2)

        rows, others, scores = self.edges
        sampled = self.sample.scores - decrease(np.arange(len(gaps))[:, None], self.sample.numbers)
        edges = (rows, others, scores - decrease(rows, others))
        return self._replace(edges=edges, sample=self.sample._replace(scores=sampled))


def choose_dendrogram(coarse_scores: NeighbourScores) -> tuple[np.ndarray, int]:
    """Cluster at both granularities, and return the better one's merges and its best cut.

    The coarse one is taken only if it finds large events that the fine one does not split sharply.
    """
    size = len(coarse_scores.languages)
    fine_scores = coarse_scores.with_fine_hubness()
    outcomes = []
    for granularity, scores in ((COARSE, coarse_scores), (FINE, fine_scores)):
        merges = average_linkage(neighbour_graph(size, *scores.edges))
        merge_count = best_cut(scores.sample, merges, granularity.size_bonus)
        outcomes.append((fully_merged(merges, size), merge_count))
    coarse, fine = (cluster_labels(merges[:merge_count], size) for merges, merge_count in outcomes)
    _, same_language = np.unique(np.c_[coarse, coarse_scores.languages], axis=0, return_counts=True)
    has_large_events = np.average(same_language, weights=same_language) >= _LARGE_EVENT_SIZE
    if has_large_events and not _splits_sharply(fine_scores.sample, coarse, fine):
        return outcomes[0]
    return outcomes[1]


def silhouette_sample_size(documents: int, languages: int) -> int:
    """How many documents of each language to put in the `SilhouetteSample`.

    By judgement: all languages together get about as many as keep its scores to 30 million
    (120 MB), but at least 200, so that the mean can be trusted, and no language gets over 500.
    """
    return min(500, max(200, 30_000_000 // documents) // languages + 1)


def neighbour_graph(
    size: int, rows: np.ndarray, others: np.ndarray, scores: np.ndarray
) -> csr_array:
    """The symmetric (size, size) matrix of positive edge weights, from edges and their CSLS scores.

    An edge joins two documents if either has the other as a neighbour.
    """
    weights = np.maximum(np.float64(scores) + _EDGE_OFFSET, 1e-6)
    graph = csr_array((weights, (rows, others)), shape=(size, size))
    return graph.maximum(graph.T)


def average_linkage(graph: csr_array) -> np.ndarray:
    """The merges, strongest first, until no edge is left.

    Each pass merges all pairs of clusters that are each other's nearest, so there are few passes.
    """
    size = graph.shape[0]
    members = np.arange(size)  # one document of each cluster that is left
    sizes = np.ones(size)
    heights = np.full(size, np.inf)  # each one's weakest link so far, by which merges are sorted
    merges = [np.zeros((0, 3))]
    while graph.nnz:
        rows = np.repeat(np.arange(len(sizes)), np.diff(graph.indptr))
        end_sizes = (sizes[rows], sizes[graph.indices])
        pairs = np.minimum(*end_sizes) * np.minimum(np.maximum(*end_sizes), _SIZE_CAP)
        nearest, links = _nearest(graph, rows, graph.data / pairs)
        clusters = np.arange(len(sizes))
        a = np.flatnonzero((nearest[nearest] == clusters) & (clusters < nearest))
        b = nearest[a]
        heights[a] = np.minimum(links[a], np.minimum(heights[a], heights[b]))
        merges.append(np.c_[members[a], members[b], heights[a]])
        sizes[a] += sizes[b]
        # Contract the graph: b joins a, and a cluster with no edge leaves.
        stays = np.diff(graph.indptr) > 0
        stays[b] = False
        numbers = np.cumsum(stays) - 1
        numbers[b] = numbers[a]
        ends = numbers[rows], numbers[graph.indices]
        members = members[stays]
        sizes = sizes[stays]
        heights = heights[stays]
        between = ends[0] != ends[1]
        cells = (graph.data[between], (ends[0][between], ends[1][between]))
        graph = csr_array(cells, shape=(len(sizes), len(sizes)))
        graph = graph.maximum(graph.T)  # the two sums may differ in their last bit
    all_merges = np.concatenate(merges)
    return all_merges[np.argsort(-all_merges[:, 2], kind="stable"), :2].astype(np.int64)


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


def best_cut(sample: SilhouetteSample, merges: np.ndarray, size_bonus: float) -> int:
    """How many of the merges give the best silhouette.

    Evenly spaced cuts are tried, then closer ones around the best, so a narrow peak may be missed.
    """
    low = 0
    high = len(merges)
    scores = {}
    for _ in range(_SEARCH_ROUNDS):
        for count in np.linspace(low, high, _CUTS_PER_ROUND + 1).round().astype(int).tolist():
            if count not in scores:
                clusters = cluster_labels(merges[:count], len(sample.scores))
                scores[count] = silhouette(sample, clusters, size_bonus)
        chosen = max(sorted(scores), key=scores.__getitem__)
        step = (high - low) / _CUTS_PER_ROUND
        low = max(0, chosen - 2 * step)
        high = min(len(merges), chosen + 2 * step)
    return int(chosen)


def silhouette(sample: SilhouetteSample, clusters: np.ndarray, size_bonus: float) -> float:
    """The sample's mean of a document's similarity to its own cluster, less that to the next best.

    `clusters` is (documents,). Unlike the textbook silhouette, the difference is not normalized.
    """
    size = len(clusters)
    sizes = np.bincount(clusters)
    members = csr_array((np.ones(size, np.float32), (clusters, np.arange(size))))
    means: np.ndarray = members @ sample.scores  # (clusters, sample)
    means /= sizes.astype(np.float32)[:, None]
    own_clusters = clusters[sample.numbers]
    own_cells = (own_clusters, np.arange(len(own_clusters)))
    own_sizes = sizes[own_clusters]
    within = means[own_cells] * own_sizes / np.maximum(own_sizes - 1, 1)  # without itself
    means[own_cells] = -np.inf if len(sizes) > 1 else 0
    within += size_bonus * np.log(np.minimum(own_sizes, _SIZE_CAP) / 2)
    margins = np.where(own_sizes > 1, within - means.max(axis=0), _SINGLETON_SILHOUETTE)
    return float(np.average(margins, weights=sample.weights))


def _splits_sharply(sample: SilhouetteSample, coarse: np.ndarray, fine: np.ndarray) -> bool:
    """Whether the fine clustering has a high silhouette where its clusters are the smaller.

    Pairs that both clusterings find are left out, since they say nothing about a large event.
    """
    is_split = (np.bincount(coarse)[coarse] > np.bincount(fine)[fine])[sample.numbers]
    split_sample = sample._replace(weights=sample.weights * is_split)
    return bool(is_split.any()) and silhouette(split_sample, fine, 0) >= _SHARP_SILHOUETTE


def _nearest(graph: csr_array, rows: np.ndarray, links: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each cluster's most strongly linked cluster, and that link's strength.

    `rows` and `links` have a value for each cell of the graph. Ties go to the lowest number, and a
    cluster with no edge is its own nearest.
    """
    size = graph.shape[0]
    strongest = np.zeros(size)
    nearest = np.full(size, size)
    np.maximum.at(strongest, rows, links)
    is_strongest = links == strongest[rows]
    np.minimum.at(nearest, rows[is_strongest], graph.indices[is_strongest])
    return np.where(nearest < size, nearest, np.arange(size)), strongest
