"""In a large corpus, a common word is compared with others on only a sample of its groups.

Each group draws one number from 0 to 1, and a word keeps the groups whose draw is below its *rate*.
So two words keep the same groups, as far as the lower rate goes, and their cosine can be estimated
from the samples (after Li and Church 2007). Rare words keep all their groups.
"""

from bisect import bisect_right

import numpy as np

MAX_CELLS = 50_000_000  # of a language: a cell is one word in one group
_MIN_GROUPS = 300  # a word keeps about this many at least, however large the vocabulary is
# Words whose rates differ more are hardly translations, and a few lucky groups would mislead.
_MAX_RATE_RATIO = 4.0


def sampling_rates(group_counts: np.ndarray) -> np.ndarray:
    """(words,): the share of its groups that each word keeps, given how many it has."""

    def cells(limit: int) -> int:
        return int(np.minimum(group_counts, limit).sum())

    limits = range(int(group_counts.max()) + 2)
    limit = max(_MIN_GROUPS, bisect_right(limits, MAX_CELLS, key=cells) - 1)
    return np.asarray(limit / np.maximum(group_counts, limit))


def corrected(cosines: np.ndarray, left_rates: np.ndarray, right_rates: np.ndarray) -> np.ndarray:
    """A tile of the cosines of samples, as estimates of the cosines over all groups.

    The groups that only the higher rate keeps add to one vector's length, but not to the product.
    """
    if left_rates.min() == right_rates.min() == 1:
        return cosines
    factors = np.outer(np.sqrt(left_rates, dtype=np.float32), np.float32(right_rates**-0.5))
    np.maximum(factors, 1 / factors, out=factors)
    np.minimum(factors, np.float32(_MAX_RATE_RATIO**0.5), out=factors)
    factors *= cosines
    return factors
