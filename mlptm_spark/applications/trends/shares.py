"""A topic's *share* of some documents, which is its mean weight in them, and an interval for it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv

_SMALLEST = 1e-12


class Sums(NamedTuple):
    """Of the documents' mixtures, in each of several cells."""

    documents: np.ndarray  # (cells,)
    weights: np.ndarray  # (cells, topics)
    squares: np.ndarray  # (cells, topics)

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(self.weights / self.documents[:, None])

    def scaled(self, factors: np.ndarray) -> "Sums":
        """As if each cell's documents counted so many times."""
        return Sums(self.documents * factors, *(x * factors[:, None] for x in self[1:]))


def summing(groups: np.ndarray, weights: np.ndarray | None = None, size: int = 0) -> csr_array:
    """(groups, rows): a matrix that sums the rows of each group. There are at least `size`."""
    entries = np.ones(len(groups)) if weights is None else weights
    shape = (max(size, groups.max(initial=-1) + 1), len(groups))
    return csr_array((entries, (groups, np.arange(len(groups)))), shape)


def typical_weights(sums: Sums) -> np.ndarray:
    """(topics,): a topic's weight in the document from which an average bit of it comes.

    A sample may miss the few documents that are about a topic, so none gets less than the weight
    that is typical of all topics.
    """
    own = sums.squares.sum(axis=0) / np.maximum(sums.weights.sum(axis=0), _SMALLEST)
    return np.asarray(np.maximum(own, sums.squares.sum() / max(sums.weights.sum(), _SMALLEST)))


def intervals(sums: Sums, typical: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The bounds (cells, topics) of the share in all text of which the documents are a sample.

    Most documents have next to none of a topic, and a small cell may have no other. So each cell
    gets half a document with the topic's `typical` weight and half a one without, and the bounds
    are those of a beta distribution with the mean's mean and variance. If every weight is 0 or 1,
    this is Jeffreys' interval.
    """
    size = sums.documents[:, None] + 1.0
    mean = np.clip((sums.weights + typical / 2) / size, _SMALLEST, 1 - _SMALLEST)
    spread = np.maximum((sums.squares + typical**2 / 2) / size - mean**2, _SMALLEST * mean)
    concentration = np.maximum(size * mean * (1 - mean) / spread, 1)
    shape = (mean * concentration, (1 - mean) * concentration)
    low, high = (betaincinv(*shape, tail) for tail in ((1 - level) / 2, (1 + level) / 2))
    return np.minimum(low, sums.shares), np.maximum(high, sums.shares)
