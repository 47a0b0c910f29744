"""Finding topics that have the same words, so that `rebalancing` can put all but one to use.

Under a low alpha, the words that all groups share can fill hundreds of topics. Each is as large as
any other, and Gibbs sampling does not empty them.
"""

import numpy as np
from scipy.sparse import csr_array

_MIN_COSINE = 0.6  # under a low beta, the copies of one distribution drift apart to about 0.8
_COMMON_WORDS = 512  # only these are compared, which can only lower a cosine


def find_originals(counts: csr_array) -> np.ndarray:
    """For each topic of `counts` (words, topics), a larger one that it duplicates, or itself.

    The products are of integers, so every processor finds the same.
    """
    counts = counts.astype(np.int64)
    topic_count = counts.shape[1]
    common = np.argsort(-counts.sum(axis=1), kind="stable")[:_COMMON_WORDS]
    profiles = counts[common].toarray().T.copy()
    norms = np.sqrt(np.bincount(counts.indices, counts.data.astype(float) ** 2, topic_count))
    can_match = np.sqrt((profiles**2).sum(axis=1)) > _MIN_COSINE * norms
    by_size = np.argsort(-counts.sum(axis=0), kind="stable")
    left = by_size[can_match[by_size]]
    originals = np.arange(topic_count)
    while len(left) > 1:
        largest = left[0]
        left = left[1:]
        is_alike = profiles[left] @ profiles[largest] > _MIN_COSINE * norms[left] * norms[largest]
        originals[left[is_alike]] = largest
        left = left[~is_alike]
    return originals
