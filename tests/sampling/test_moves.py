import itertools

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import gammaln

from mlptm_spark.sampling.moves import best_merges, group_overlap, merge_gains, split

BETAS, ALPHA, GAMMA = np.array([0.05, 0.4]), 3.0, 2.0


def log_probability(words, groups):
    """Of the words, and of a Chinese restaurant franchise with a table for each used topic."""
    tables = (groups > 0).sum(axis=0)
    total = tables.sum() * np.log(ALPHA) + gammaln(groups[groups > 0]).sum()
    total += len(tables) * np.log(GAMMA) + gammaln(tables).sum() - gammaln(tables.sum() + GAMMA)
    for counts, beta in zip(words, BETAS, strict=True):
        total += (gammaln(counts + beta) - gammaln(beta)).sum()
        prior = beta * len(counts)
        total -= (gammaln(counts.sum(axis=0) + prior) - gammaln(prior)).sum()
    return total


def joined(counts, a, b):
    return np.c_[np.delete(counts, [a, b], axis=1), counts[:, a] + counts[:, b]]


def test_merge_gains_from_two_partitions_are_the_change_in_log_probability():
    random = np.random.default_rng(0)
    english, french, groups = (random.poisson(random.gamma(0.3, 9, (n, 6))) for n in (40, 30, 90))
    english[0, :2] = 5000  # past the kernel's table
    first, second = (group_overlap(csr_array(half)) for half in np.split(groups, 2))
    gains = merge_gains(
        [csr_array(english), csr_array(french)], BETAS, first.plus(second), ALPHA, GAMMA
    )
    now = log_probability([english, french], groups)
    for pair in itertools.combinations(range(6), 2):
        merged = [joined(counts, *pair) for counts in (english, french, groups)]
        # The number of tables is taken as it is before the merge, which is right to first order.
        assert gains[pair] == pytest.approx(log_probability(merged[:2], merged[2]) - now, abs=3)
        assert gains[pair[::-1]] == -np.inf


def test_the_best_pairs_merge_and_share_no_topic():
    gains = np.full((6, 6), -np.inf)
    gains[0, 1], gains[1, 2], gains[0, 3], gains[4, 5] = 5, 9, -1, -3
    assert best_merges(gains, least=-2).tolist() == [0, 1, 1, 0, 4, 5]


def test_a_split_deals_each_topic_among_its_own_new_ids():
    before = np.arange(9000) % 3
    after = split(before, np.array([3, 1, 2]), seed=0)
    assert [set(after[before == k]) for k in range(3)] == [{0, 3, 4}, {1}, {2, 5}]
    assert np.bincount(after) == pytest.approx([1000, 3000, 1500, 1000, 1000, 1500], rel=0.1)
