"""Jensen-Shannon divergence between many distributions and many others.

It has no matrix product, but stays within a factor of ln 2 of the squared Hellinger distance, which
has. So that distance picks a shortlist, and only those get the divergence.
"""

import numpy as np

from mlptm_spark.similarity.ranking import best

_SHORTLIST = 50  # more than twice the answers that are wanted
_TINY = np.float32(1e-30)


def jensen_shannon(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The divergence in nats, of distributions along the last axis. The other axes broadcast."""
    return np.asarray(_entropy((first + second) / 2) - (_entropy(first) + _entropy(second)) / 2)


def jensen_shannon_tile(
    left: np.ndarray,
    right: np.ndarray,
    roots: np.ndarray,
    top: int,
    masks: np.ndarray | None = None,
) -> np.ndarray:
    """The divergences, negated; -inf outside the shortlist. `roots` are `right`'s square roots.

    With masks, each left row is compared on its own columns only, and must be 0 in the others.
    """
    nearness = np.sqrt(left) @ roots.T
    if masks is not None:
        nearness -= masks @ right.T / 2
    tile = np.full(nearness.shape, -np.inf, np.float32)
    for row, columns in enumerate(best(nearness, 2 * top + _SHORTLIST)[1]):
        own = left[row]
        others = right[columns]
        if masks is not None:
            own = own[masks[row] > 0]
            others = others[:, masks[row] > 0]
        tile[row, columns] = -jensen_shannon(own, others)
    return tile


def _entropy(weights: np.ndarray) -> np.ndarray:
    return np.asarray(-(weights * np.log(weights + _TINY)).sum(axis=-1, dtype=np.float64))
