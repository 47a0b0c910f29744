"""In a large corpus, a common word is compared with others on only a sample of its groups.

Each group draws one number from 0 to 1, and a word keeps the groups whose draw is below its *rate*.
So two words keep the same groups, as far as the lower rate goes, and their cosine can be estimated
from the samples (after Li and Church 2007). Rare words keep all their groups.
"""

from bisect import bisect_right

import numpy as np

from mlptm_spark.jit.compiler import inlined

MAX_CELLS = 50_000_000  # of a language: a cell is one word in one group
_MIN_GROUPS = 300  # a word keeps about this many at least, however large the vocabulary is
# Words whose rates differ more are hardly translations, and a few lucky groups would mislead.
_MAX_RATE_RATIO = 4.0
_MAX_CORRECTION = np.float32(_MAX_RATE_RATIO**0.5)


def sampling_rates(group_counts: np.ndarray) -> np.ndarray:
    """(words,): the share of its groups that each word keeps, given how many it has."""

    def cells(limit: int) -> int:
        return int(np.minimum(group_counts, limit).sum())

    limits = range(int(group_counts.max()) + 2)
    limit = max(_MIN_GROUPS, bisect_right(limits, MAX_CELLS, key=cells) - 1)
    return np.asarray(limit / np.maximum(group_counts, limit))


@inlined
def correction(root: np.float32, other_root: np.float32) -> np.float32:
    """What makes the cosine of two samples estimate that over all groups, from their rates' roots.

    The groups that only the higher rate keeps add to one vector's length, but not to the product.
    """
    return min(max(root, other_root) / min(root, other_root), _MAX_CORRECTION)
