"""Average linkage on a graph of nearest neighbours, and the cut with the best silhouette.

A hierarchy is a list of merges in order, each naming a document of either cluster. Two documents
with no edge count as unrelated. A document has only so many edges, so the link of two clusters
is its mean over at most `_REACH` members of the larger: otherwise no large event could form.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

EDGES = 30  # from each document
SAMPLE = 200  # of each language, that hubness is measured against
_REACH = 15
_SHIFT = 0.065  # a CSLS score of 0 is a near neighbour's, which is still better than no edge
_CUTS = 16
_ZOOMS = 3
_ALONE = 0.1  # a lone document's silhouette. At 0, each would join its nearest stranger
_CROWDED = 1.4  # the stories of its own language in a document's event, itself included
_SHARP = 0.16  # a fine silhouette that counterparts reach, and fragments of large events do not


class Grain(NamedTuple):
    neighbours: int  # for hubness: more than an event holds, but no more than it takes
    company: float  # added to a silhouette for each e-fold of its cluster's size


# Large events are loose. Where there are none, near neighbours tell related events apart better.
WIDE = Grain(40, 0.02)
FINE = Grain(3, 0.0)


class Probes(NamedTuple):
    """A sample of documents, by which cuts are judged."""

    numbers: np.ndarray
    weights: np.ndarray  # how many documents each stands for
    scores: np.ndarray  # float32 (documents, probes); 0 for a probe and itself


class Neighbourhood(NamedTuple):
    """What the driver knows of the documents. Scores are CSLS, of the wide grain."""

    languages: np.ndarray  # each document's, as a number
    edges: tuple[np.ndarray, np.ndarray, np.ndarray]  # documents, their neighbours, scores
    probes: Probes
    rises: np.ndarray  # (documents, languages): how much higher hubness is in the fine grain

    def refined(self) -> "Neighbourhood":
        """With the fine grain's scores."""

        def fall(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            rises = self.rises
            languages = self.languages
            both = rises[first, languages[second]] + rises[second, languages[first]]
            return np.asarray(both * (first != second) / 2)

        (rows, others, scores) = self.edges
        probes = self.probes
        probed = probes.scores - fall(np.arange(len(self.languages))[:, None], probes.numbers)
        edges = (rows, others, scores - fall(rows, others))
        return self._replace(edges=edges, probes=probes._replace(scores=probed))


def hierarchy(found: Neighbourhood) -> tuple[np.ndarray, int]:
    """The merges down to one cluster, and how many of them to make."""
    size = len(found.languages)
    refined = found.refined()
    outcomes = []
    for grain, scored in ((WIDE, found), (FINE, refined)):
        merges = average_linkage(neighbour_graph(size, *scored.edges))
        outcomes.append((completed(merges, size), best_cut(scored.probes, merges, grain.company)))
    wide, fine = (cut(merges[:made], size) for merges, made in outcomes)
    _, crowds = np.unique(np.c_[wide, found.languages], axis=0, return_counts=True)
    crowded = np.average(crowds, weights=crowds) >= _CROWDED
    if not crowded or _divides_sharply(refined.probes, wide, fine):
        return outcomes[1]
    return outcomes[0]


def probe_count(documents: int, languages: int) -> int:
    """For each language. Their scores take a fixed room, until they are too few to trust."""
    return min(500, max(200, 30_000_000 // documents) // languages + 1)


def neighbour_graph(
    size: int, rows: np.ndarray, others: np.ndarray, scores: np.ndarray
) -> csr_array:
    """An edge joins two documents if either has the other as a neighbour. Scores are CSLS."""
    weights = np.maximum(np.float64(scores) + _SHIFT, 1e-6)
    graph = csr_array((weights, (rows, others)), shape=(size, size))
    return graph.maximum(graph.T)


def average_linkage(graph: csr_array) -> np.ndarray:
    """The merges, until no edge is left. Clusters that are each other's nearest merge at once."""
    size = graph.shape[0]
    members = np.arange(size)
    sizes = np.ones(size)
    heights = np.full(size, np.inf)
    merges = [np.zeros((0, 3))]
    while graph.nnz:
        rows = np.repeat(np.arange(len(sizes)), np.diff(graph.indptr))
        first = sizes[rows]
        second = sizes[graph.indices]
        pairs = np.minimum(first, second) * np.minimum(np.maximum(first, second), _REACH)
        nearest, links = _nearest(graph, rows, graph.data / pairs)
        each = np.arange(len(sizes))
        a = np.flatnonzero((nearest[nearest] == each) & (each < nearest))
        b = nearest[a]
        heights[a] = np.minimum(links[a], np.minimum(heights[a], heights[b]))
        merges.append(np.c_[members[a], members[b], heights[a]])
        sizes[a] += sizes[b]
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
    found = np.concatenate(merges)
    return found[np.argsort(-found[:, 2], kind="stable"), :2].astype(np.int64)


def cut(merges: np.ndarray, size: int) -> np.ndarray:
    """Each document's cluster after these merges."""
    edges = csr_array((np.ones(len(merges)), tuple(merges.T)), shape=(size, size))
    return np.asarray(connected_components(edges, directed=False)[1])


def completed(merges: np.ndarray, size: int) -> np.ndarray:
    """The hierarchy down to one cluster: what no edge joins is gathered, the smallest first."""
    _, members, sizes = np.unique(cut(merges, size), return_index=True, return_counts=True)
    members = members[np.argsort(sizes, kind="stable")]
    return np.asarray(np.r_[merges, np.c_[members[:-1], members[1:]]])


def best_cut(probes: Probes, merges: np.ndarray, company: float) -> int:
    """How many merges to make. Cuts are tried evenly, then more closely around the best."""
    low = 0
    high = len(merges)
    scores = {}
    for _ in range(_ZOOMS):
        for made in np.unique(np.linspace(low, high, _CUTS + 1).round().astype(int)).tolist():
            if made not in scores:
                scores[made] = silhouette(probes, cut(merges[:made], len(probes.scores)), company)
        chosen = max(sorted(scores), key=scores.__getitem__)
        step = (high - low) / _CUTS
        low = max(0, chosen - 2 * step)
        high = min(len(merges), chosen + 2 * step)
    return int(chosen)


def silhouette(probes: Probes, clusters: np.ndarray, company: float) -> float:
    """The mean of how much nearer a probe is to its own cluster than to any other."""
    size = len(clusters)
    sizes = np.bincount(clusters)
    members = csr_array((np.ones(size, np.float32), (clusters, np.arange(size))))
    means: np.ndarray = members @ probes.scores
    means /= sizes.astype(np.float32)[:, None]
    homes = clusters[probes.numbers]
    at_home = (homes, np.arange(len(homes)))
    others = sizes[homes] - 1
    own = means[at_home] * sizes[homes] / np.maximum(others, 1)
    means[at_home] = -np.inf if len(sizes) > 1 else 0
    own += company * np.log(np.minimum(sizes[homes], _REACH) / 2)
    fitness = np.where(others > 0, own - means.max(axis=0), _ALONE)
    return float(np.average(fitness, weights=probes.weights))


def _divides_sharply(probes: Probes, wide: np.ndarray, fine: np.ndarray) -> bool:
    """Judged only where it divides: pairs that both grains find say nothing of a large event."""
    divided = (np.bincount(wide)[wide] > np.bincount(fine)[fine])[probes.numbers]
    judges = probes._replace(weights=probes.weights * divided)
    return bool(divided.any()) and silhouette(judges, fine, 0) >= _SHARP


def _nearest(graph: csr_array, rows: np.ndarray, links: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's strongest link, the lowest column among equals; itself if it has none."""
    size = graph.shape[0]
    strongest = np.zeros(size)
    nearest = np.full(size, size)
    np.maximum.at(strongest, rows, links)
    tops = links == strongest[rows]
    np.minimum.at(nearest, rows[tops], graph.indices[tops])
    return np.where(nearest < size, nearest, np.arange(size)), strongest
