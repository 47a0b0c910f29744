import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gammaln, softmax
from scipy.stats import chisquare

from mlptm_spark.sampling import bilda, twin
from mlptm_spark.sampling.state import TOPIC_TYPE, Counts, Layout, Priors
from mlptm_spark.sampling.thinning import thin, widen
from mlptm_spark.sampling.vectors import padded

WORDS = 3  # in each of two languages


def lay_out(groups):
    """From a list of groups, each its word ids by language number."""
    sides = [(lang, words) for group in groups for lang, words in group.items()]
    return Layout(
        np.array([lang * WORDS + word for lang, words in sides for word in words], np.uint32),
        np.cumsum([0, *(len(words) for _, words in sides)]),
        np.array([lang for lang, _ in sides], np.uint32),
        np.cumsum([0, *map(len, groups)]),
    )


def recount(layout, topics, topic_count, background=0):
    words = np.zeros((2 * WORDS, padded(topic_count)), np.int32)
    words[:, :topic_count] = background
    np.add.at(words, (layout.rows, topics), 1)
    return Counts(words, words.reshape(2, WORDS, -1).sum(axis=1, dtype=np.int64))


def priors_of(alpha):
    return Priors(np.array(alpha), np.array([0.3, 0.8]), np.array([WORDS, WORDS]))


def seeds(count):
    return np.random.default_rng(0).integers(2**63, size=count).tolist()


def fits(observed, chances):
    """A chi-squared test, with the rare cells pooled."""
    expected = chances * observed.sum()
    rare = expected < 5
    if rare.any():
        observed, expected = (np.r_[each[~rare], each[rare].sum()] for each in (observed, expected))
    return chisquare(observed, expected).pvalue > 1e-4


def log_joint(layout, topics, priors):
    """From the generative model: a Dirichlet-multinomial for each group, and each topic's words."""

    def polya(counts, prior):
        return gammaln(counts + prior).sum() - gammaln(counts.sum() + np.sum(prior + 0 * counts))

    topic_count, bounds = len(priors.alpha), layout.side_starts[layout.group_starts]
    words = recount(layout, topics, topic_count).words.reshape(2, WORDS, -1)
    return sum(
        polya(np.bincount(topics[start:end], minlength=topic_count), priors.alpha)
        for start, end in itertools.pairwise(bounds)
    ) + sum(
        polya(words[lang, :, k], priors.beta[lang]) for lang in (0, 1) for k in range(topic_count)
    )


@pytest.mark.parametrize("sweep", [twin.sweep, bilda.sweep], ids=["twin", "kernel"])
def test_samples_match_the_exact_posterior(sweep):
    layout = lay_out([{0: [0, 0], 1: [1]}, {0: [2], 1: [1]}, {1: [0]}])
    priors = priors_of([0.5, 1.1])
    states = np.array(list(itertools.product((0, 1), repeat=6)))
    posterior = softmax([log_joint(layout, state, priors) for state in states])

    topics, seen = np.zeros(6, TOPIC_TYPE), np.zeros(len(states))
    counts = recount(layout, topics, 2)
    for number, seed in enumerate(seeds(16_000)):
        sweep(layout, topics, counts, priors, seed)
        seen[int("".join(map(str, topics)), 2)] += number % 4 == 3  # nearly independent
    assert fits(seen, posterior)
    other = softmax([log_joint(layout, state, priors_of([0.7, 1.1])) for state in states])
    assert not fits(seen, other)


@pytest.mark.parametrize(
    ("topic_count", "streams"), [(3, 1), (16, 1), (100, 1), (100, 4), (300, 4)]
)
def test_the_kernel_draws_from_the_twins_conditional(topic_count, streams):
    random = np.random.default_rng(topic_count)
    layout = lay_out(
        [{0: [0, 1, 1], 1: [2]}, {1: [0, 0]}, {0: [2, 0], 1: [1]}, {1: [1, 2]}][:streams]
    )
    start = random.integers(topic_count, size=len(layout.rows), dtype=TOPIC_TYPE)
    # Streams leave out each other's tokens, which only small totals would notice.
    background = random.geometric(0.5 if streams == 1 else 0.02, (2 * WORDS, topic_count)) - 1
    counts = recount(layout, start, topic_count, background)
    priors = priors_of(random.uniform(0.02, 0.3, topic_count))
    firsts = layout.side_starts[layout.group_starts[:-1]]

    drawn = np.zeros((streams, topic_count))
    for seed in seeds(12_000):
        topics = start.copy()
        bilda.sweep(layout, topics, Counts(*map(np.copy, counts)), priors, seed, streams)
        drawn[range(streams), topics[firsts]] += 1
    for seen, token in zip(drawn, firsts, strict=True):
        assert fits(seen, twin.conditional(layout, start, counts, priors, token))


def test_a_discounted_own_side_gives_the_twins_chain():
    """Later sides too: the distribution of the state after one whole sweep."""
    layout = lay_out([{0: [0, 1], 1: [1, 1]}, {0: [2]}])
    priors = priors_of([0.2, 0.4])._replace(own_side=0.5)
    start = np.array([0, 0, 1, 0, 1], TOPIC_TYPE)
    chances = []
    for state in itertools.product((0, 1), repeat=5):
        topics, chance = start.copy(), 1.0
        for token, topic in enumerate(state):
            chance *= twin.conditional(layout, topics, recount(layout, topics, 2), priors, token)[
                topic
            ]
            topics[token] = topic
        chances.append(chance)
    seen = np.zeros(32)
    for seed in seeds(8000):
        topics = start.copy()
        bilda.sweep(layout, topics, recount(layout, topics, 2), priors, seed)
        seen[int("".join(map(str, topics)), 2)] += 1
    assert fits(seen, np.array(chances))


def test_thinning_balances_sides_and_widening_draws_the_rest_from_the_conditional():
    layout = lay_out(
        [{0: [0] * 9000, 1: [1] * 80}, {0: [1] * 200, 1: [2] * 4}, *[{1: [0] * 400}] * 30]
    )
    positions, thinned = thin(layout)
    assert np.diff(thinned.side_starts).tolist() == [80, 80, 50, 4, *[300] * 30]
    assert np.all(np.diff(positions) > 0)

    known = np.random.default_rng(0).choice(3, len(positions), p=[0.6, 0.3, 0.1]).astype(TOPIC_TYPE)
    counts, priors = recount(thinned, known, 3), priors_of([5.0, 0.1, 20.0])
    word = (counts.words[0, :3] + 0.3) / (counts.totals[0, :3] + 0.9)
    weights = (np.bincount(known[:160]) + priors.alpha) * word
    topics = widen(layout, known, counts, priors, seeds(1)[0])
    assert np.array_equal(topics[positions], known)
    assert fits(np.bincount(np.delete(topics[:9000], positions[:80])), weights / weights.sum())
    for kept, fresh in zip(counts, recount(layout, topics, 3), strict=True):
        assert np.array_equal(kept, fresh)


def test_streams_keep_their_own_groups_counts_to_the_end():
    """With a tiny alpha and flat topics, a group that is wholly in one topic stays there."""
    lengths = np.random.default_rng(0).integers(2, 40, size=(50, 2))
    layout = lay_out([{0: [0] * a, 1: [1] * b} for a, b in lengths])
    start = np.repeat(np.arange(50) % 7, lengths.sum(axis=1)).astype(TOPIC_TYPE)
    topics = start.copy()
    bilda.sweep(layout, topics, recount(layout, topics, 7, 10_000), priors_of([1e-9] * 7), 1, 8)
    assert np.array_equal(topics, start)


sides = st.dictionaries(
    st.integers(0, 1), st.lists(st.integers(0, WORDS - 1), max_size=9), min_size=1
)


@settings(max_examples=150)
@given(st.lists(sides, max_size=12), st.sampled_from([1, 2, 16, 100, 300]), st.integers(1, 16))
def test_counts_equal_a_recount_after_a_sweep(groups, topic_count, streams):
    layout = lay_out(groups)
    topics = np.random.default_rng(1).integers(topic_count, size=len(layout.rows), dtype=TOPIC_TYPE)
    counts = recount(layout, topics, topic_count)
    bilda.sweep(layout, topics, counts, priors_of([0.1] * topic_count), 7, streams)
    assert topics.max(initial=0) < topic_count
    for kept, fresh in zip(counts, recount(layout, topics, topic_count), strict=True):
        assert np.array_equal(kept, fresh)
