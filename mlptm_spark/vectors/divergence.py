"""Jensen-Shannon divergence between many distributions and many others.

The divergence cannot be computed as a matrix product. The squared Hellinger distance can, and the
two stay within a factor of ln 2. So that distance picks a shortlist for each row, and only the
shortlist gets the exact divergence.
"""

import numpy as np

from mlptm_spark.vectors.ranking import top_k

_SHORTLIST_MARGIN = 50  # the shortlist has twice `top` candidates, and so many more
_TINY = np.float32(1e-30)


def jensen_shannon(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The divergence in nats, of distributions along the last axis. The other axes broadcast."""
    return np.asarray(_entropy((first + second) / 2) - (_entropy(first) + _entropy(second)) / 2)


def jensen_shannon_tile(
    left: np.ndarray,
    right: np.ndarray,
    sqrt_right: np.ndarray,
    top: int,
    masks: np.ndarray | None = None,
) -> np.ndarray:
    """(left, right): the negated divergences of each left row's shortlist, and -inf elsewhere.

    `left` and `right` are (distributions, topics). The caller takes the square roots of `right`
    once for all tiles. With `masks`, of left's shape, a left row is compared only on the topics
    where its mask is 1, and must be 0 in the others.
    """
    affinities = np.sqrt(left) @ sqrt_right.T
    if masks is not None:
        affinities -= masks @ right.T / 2
    tile = np.full(affinities.shape, -np.inf, np.float32)
    for row, columns in enumerate(top_k(affinities, 2 * top + _SHORTLIST_MARGIN)[1]):
        own = left[row]
        others = right[columns]
        if masks is not None:
            own = own[masks[row] > 0]
            others = others[:, masks[row] > 0]
        tile[row, columns] = -jensen_shannon(own, others)
    return tile


def _entropy(weights: np.ndarray) -> np.ndarray:
    return np.asarray(-(weights * np.log(weights + _TINY)).sum(axis=-1, dtype=np.float64))
