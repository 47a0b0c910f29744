"""The difference in each topic's share between two *sides*, with the mix of strata kept fixed.

This is direct standardisation with Mantel and Haenszel's weights. A stratum with n and m documents
on the two sides weighs nm / (n + m) on both. So one that a side lacks drops out, a tiny one adds
little noise, and a stratum's effect need not be additive.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from mlptm_spark.applications.trends.plan import NO_BLOCK
from mlptm_spark.applications.trends.shares import Sums, summing

_TINY = 1e-30
# A stratum can stand for so many times its share of the other side. If less than this share of the
# documents are stood for, the strata that the sides have in common do not speak for the whole.
_MOST_STOOD_FOR = 10
_LEAST_COVERED = 0.2
# A side of a few days would else show nothing, however many documents it has.
_LEAST_FREEDOM = 10


class Side(NamedTuple):
    """Some units of a tally."""

    sums: Sums
    versions: np.ndarray  # (units,)
    blocks: np.ndarray  # (units,)
    strata: np.ndarray  # (units,): numbers from 0


class Comparison(NamedTuple):
    shares: np.ndarray  # (2, topics)
    error: np.ndarray  # (topics,): the standard error of their difference
    freedom: np.ndarray  # (topics,): its degrees
    standard: np.ndarray  # (strata,): the fixed mix

    def margin(self, misses: float) -> np.ndarray:
        """(topics,): half the width of an interval for the difference that misses so often."""
        return np.asarray(-stdtrit(self.freedom, misses / 2) * self.error)


def compared(*sides: Side) -> Comparison | None:
    """None if the two sides have too few strata in common."""
    count = 1 + max(side.strata.max() for side in sides)
    members = [summing(side.strata, size=count) for side in sides]
    by_stratum = (
        [own @ field for field in (*side.sums, side.versions)]
        for own, side in zip(members, sides, strict=True)
    )
    sizes, sums, squares, versions = map(np.array, zip(*by_stratum, strict=True))
    totals = sizes.sum(axis=1, keepdims=True)
    mixes = sizes / totals
    if (
        totals * np.minimum(mixes, _MOST_STOOD_FOR * mixes[::-1])
    ).sum() < _LEAST_COVERED * totals.sum():
        return None
    both = np.maximum(sizes.sum(axis=0), _TINY)
    standard = sizes.prod(axis=0) / both
    standard /= standard.sum()
    weights = standard / np.maximum(sizes, _TINY) * (sizes > 0)  # (2, strata): of a document

    # Each side's squared deviations from the stratum's mean. Pooling them is right if the sides are
    # alike, but a side of a few documents may owe its share to one, so the larger variance counts.
    mean = sums.sum(axis=0) / both[:, None]
    deviations = np.maximum(squares - 2 * mean * sums + sizes[..., None] * mean**2, 0)
    pooled = deviations.sum(axis=0) / np.maximum(both - 1, both / 2)[:, None]
    own = deviations / np.maximum(sizes, _TINY)[..., None]
    factors = (weights**2 * versions)[..., None]
    variance = np.maximum(*((factors * x).sum(axis=(0, 1)) for x in (pooled, own)))

    means = sums / np.maximum(sizes, _TINY)[..., None]
    bursts, freedoms = zip(*map(_between_blocks, sides, weights, means[::-1]), strict=True)
    of_bursts = np.sum(bursts, axis=0)
    excess = np.maximum(of_bursts - variance, 0)
    total = np.maximum(variance + excess, _TINY)
    # Satterthwaite's rule, for the two sides' blocks and then for the two parts of the variance.
    parts = np.array(bursts) / np.maximum(of_bursts, _TINY) * (excess / total)
    doubt = (parts**2 / np.array(freedoms)[:, None]).sum(axis=0) + 1 / max(sizes.sum() - 2, 1)
    shares = (standard[:, None] * means).sum(axis=1)
    return Comparison(shares, np.sqrt(total), np.maximum(1 / doubt, _LEAST_FREEDOM), standard)


def _between_blocks(
    side: Side, weights: np.ndarray, other_means: np.ndarray
) -> tuple[np.ndarray, float]:
    """The variance of a side's share if its blocks of days are the sample, and its freedom.

    It comes from the differences between successive blocks. A burst adds to it as much as to the
    share, while a lasting change adds little.
    """
    used = np.flatnonzero((weights[side.strata] > 0) & (side.blocks != NO_BLOCK))
    blocks, numbers = np.unique(side.blocks[used], return_inverse=True)
    if len(blocks) < 2:
        return np.zeros(other_means.shape[1]), 1.0
    keys, cells = np.unique(side.strata[used] * len(blocks) + numbers, return_inverse=True)
    strata, numbers = np.divmod(keys, len(blocks))
    sizes, sums = (summing(cells) @ field[used] for field in side.sums[:2])
    # A burst would pull its stratum's mean along, so it is measured from the other blocks' mean.
    # That has one document of the other side, in case there is no other block.
    of_stratum = summing(strata)
    rest = (of_stratum @ sums)[strata] - sums + other_means[strata]
    rest /= ((of_stratum @ sizes)[strata] - sizes + 1)[:, None]
    residuals = summing(numbers, weights[strata]) @ (sums - sizes[:, None] * rest)
    variance = (np.diff(residuals, axis=0) ** 2).sum(axis=0) / 2 * (1 - 1 / len(blocks))
    return variance, 2 / 3 * (len(blocks) - 1)
