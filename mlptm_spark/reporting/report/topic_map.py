"""Which topics share words: their places on the report's map, and each one's nearest."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.vectors.ranking import top_k
from mlptm_spark.vectors.sparse_vectors import SparseVectors, dot_products

_PERPLEXITY = 20
_NEIGHBOURS = 3 * _PERPLEXITY
_BISECTIONS = 40
_LEAST_SPREAD = 1e-4
# Of t-SNE's two phases: the steps, the exaggeration of the attraction, and the momentum.
_PHASES = ((150, 12.0, 0.5), (350, 1.0, 0.8))
_RELATED = 5
_LEAST_RELATED_COSINE = 0.05


class TopicMap(NamedTuple):
    positions: np.ndarray  # (topics, 2)
    related: list[list[int]]  # for each topic, the places of those that share most words with it


def topic_cosines(counts: csr_array) -> np.ndarray:
    """Of the square roots of the counts (words, topics). No topic is near itself: that is -1."""
    by_topic = csr_array(counts.T, dtype=np.float32).sqrt()
    roots = SparseVectors(pa.array(np.arange(counts.shape[0])), by_topic).normalized()
    cosines = np.vstack([tile for _, tile in dot_products(roots, roots)])
    np.fill_diagonal(cosines, -1)
    return cosines


def topic_map(cosines: np.ndarray) -> TopicMap:
    closeness, neighbours = top_k(cosines, min(_NEIGHBOURS, len(cosines) - 1))
    nearest = zip(closeness[:, :_RELATED], neighbours[:, :_RELATED], strict=True)
    related = [places[own >= _LEAST_RELATED_COSINE].tolist() for own, places in nearest]
    return TopicMap(_positions(closeness, neighbours), related)


def _positions(closeness: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """By exact t-SNE. For a thousand topics, scikit-learn's takes ten times as long."""
    if (size := len(neighbours)) < 3:
        return np.column_stack([np.arange(size), np.zeros(size)])
    affinities = _affinities(closeness, min(_PERPLEXITY, (size - 1) / 2)) / (2 * size)
    points = np.random.default_rng(0).normal(0, _LEAST_SPREAD, (2, size)).astype(np.float32)
    rate = max(size / 12, 50)
    for steps, exaggeration, momentum in _PHASES:
        velocity = np.zeros_like(points)
        gains = np.ones_like(points)
        for _ in range(steps):
            forces = _forces(points, neighbours, exaggeration * affinities)
            gains = np.where(forces * velocity > 0, gains + 0.2, np.maximum(0.8 * gains, 0.01))
            velocity = momentum * velocity + rate * gains * forces
            points += velocity
            # While the attraction is exaggerated, all could shrink to one point for good.
            points -= points.mean(axis=1, keepdims=True)
            points *= np.maximum(1, _LEAST_SPREAD / points.std(axis=1, keepdims=True))
    return points.T.astype(float)


def _affinities(closeness: np.ndarray, perplexity: float) -> np.ndarray:
    """Each row's softmax, at the temperature that gives it this perplexity."""
    gaps = (closeness - closeness[:, :1]).astype(float)
    log_precisions = np.zeros((len(gaps), 1))
    for step in range(_BISECTIONS):
        odds = np.exp(gaps * np.exp(log_precisions))
        shares = odds / odds.sum(axis=1, keepdims=True)
        entropies = -(shares * np.log(shares + 1e-30)).sum(axis=1, keepdims=True)
        log_precisions += np.where(entropies > np.log(perplexity), 8, -8) / 2**step
    return np.asarray(shares, np.float32)


@kernel
def _forces(points: np.ndarray, neighbours: np.ndarray, affinities: np.ndarray) -> np.ndarray:
    """(2, topics): the attraction of neighbours, less the repulsion of all."""
    x, y = points[0], points[1]
    forces = np.zeros_like(points)
    along_x, along_y = forces[0], forces[1]
    sums = np.zeros_like(x)
    one = np.float32(1)
    for other in range(len(x)):
        other_x, other_y = x[other], y[other]
        for own in range(len(x)):
            dx, dy = x[own] - other_x, y[own] - other_y
            nearness = one / (one + dx * dx + dy * dy)
            sums[own] += nearness
            along_x[own] += nearness * nearness * dx
            along_y[own] += nearness * nearness * dy
    forces /= (sums - one).sum()
    for own in range(len(x)):
        for place, other in enumerate(neighbours[own]):
            dx, dy = x[own] - x[other], y[own] - y[other]
            pull = affinities[own, place] / (one + dx * dx + dy * dy)
            along_x[own] -= pull * dx
            along_y[own] -= pull * dy
            along_x[other] += pull * dx
            along_y[other] += pull * dy
    return forces
