import itertools

import numpy as np
import pytest
from layouts import WORDS, lay_out, priors_of, recount
from scipy.sparse import csr_array
from scipy.special import gammaln

from mlptm_spark.sampling.moves.split_merge import (
    best_merges,
    group_statistics,
    merge_gains,
    pair_ambiguity,
    split,
    word_gains,
)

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
    first, second = (
        group_statistics(csr_array(half), np.zeros((6, 6), int)) for half in np.split(groups, 2)
    )
    words = sum(
        word_gains([(csr_array(x), b)], 6) for x, b in zip((english, french), BETAS, strict=True)
    )
    totals = np.array([english.sum(axis=0), french.sum(axis=0)])
    gains = merge_gains(words, totals, BETAS * [40, 30], first.plus(second), ALPHA, GAMMA)
    now = log_probability([english, french], groups)
    for pair in itertools.combinations(range(6), 2):
        merged = [joined(counts, *pair) for counts in (english, french, groups)]
        # The number of tables is taken as it is before the merge, which is right to first order.
        assert gains[pair] == pytest.approx(log_probability(merged[:2], merged[2]) - now, abs=3)
        assert gains[pair[::-1]] == -np.inf


def test_the_best_pairs_merge_and_share_no_topic():
    gains = np.full((6, 6), -np.inf)
    gains[0, 1], gains[1, 2], gains[0, 3], gains[4, 5] = 5, 9, -1, -3
    assert best_merges(gains, min_gain=-2).tolist() == [0, 1, 1, 0, 4, 5]


def test_ambiguity_is_the_surprise_at_each_tokens_topic_within_a_pair():
    random, priors = np.random.default_rng(0), priors_of([0.2, 0.5, 0.9])
    layout = lay_out([dict(enumerate(random.integers(WORDS, size=(2, 30)))) for _ in range(4)])
    topics = random.integers(3, size=240).astype(np.uint16)
    expected = np.zeros((3, 3))
    for token, (row, own) in enumerate(zip(layout.token_rows, topics, strict=True)):
        others = np.arange(240) != token
        beta = priors.beta[row // WORDS]
        group, word, language = (
            np.bincount(topics[others & same], minlength=3)
            for same in (
                np.arange(240) // 60 == token // 60,
                layout.token_rows == row,
                layout.token_rows // WORDS == row // WORDS,
            )
        )
        weights = (group + priors.alpha) * (word + beta) / (language + WORDS * beta)
        for other in {0, 1, 2} - {own}:
            expected[min(own, other), max(own, other)] += np.log1p(weights[other] / weights[own])
    for lists in (False, True):
        ambiguity = pair_ambiguity(layout, topics, recount(layout, topics, 3, lists=lists), priors)
        assert ambiguity / 1024 == pytest.approx(expected, abs=0.05)
    sampled = pair_ambiguity(layout, topics, recount(layout, topics, 3), priors, stride=2)
    assert sampled / 1024 == pytest.approx(expected, rel=0.25)


def test_a_split_deals_each_topics_groups_among_its_own_new_ids():
    before = np.arange(18_000) % 3
    after = split(lay_out([{0: [0] * 3, 1: [0] * 3}] * 3000), before, np.array([3, 1, 2]), seed=0)
    assert np.array_equal(*after.reshape(3000, 2, 3).transpose(1, 0, 2))
    assert [set(after[before == k]) for k in range(3)] == [{0, 3, 4}, {1}, {2, 5}]
    assert np.bincount(after) / 2 == pytest.approx([1000, 3000, 1500, 1000, 1000, 1500], rel=0.1)
