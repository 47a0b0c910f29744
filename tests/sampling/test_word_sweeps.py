"""Sweeping word by word, against the kinds' references."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import (
    LANGUAGES,
    WORDS,
    any_groups,
    as_dense,
    copy_of,
    fits,
    lay_out,
    priors_of,
    recount,
    seeds,
)

from mlptm_spark.sampling import reference, topic_lists
from mlptm_spark.sampling.by_word import expected_counts, word_draw
from mlptm_spark.sampling.by_word.word_sweeps import place_by_words
from mlptm_spark.sampling.diagonals import Grid, equal_partitions
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import TOPIC_TYPE, Sample

every_variant = pytest.mark.parametrize(
    ("name", "options"),
    [("bilda", {}), ("bilda", {"own_side_weight": 0.5}), ("switchlda", {"eta": 0.7})],
)
lists_or_rows = pytest.mark.parametrize("dense_share", [1, -1], ids=["lists", "dense rows"])


def grid_of(layout, partitions=1):
    slice_starts = np.linspace(0, LANGUAGES * WORDS, partitions + 1).astype(int)
    return Grid(layout, equal_partitions(layout, partitions), slice_starts)


def random_sample(layout, topic_count):
    random = np.random.default_rng(3)
    return Sample(random.integers(topic_count, size=len(layout.token_rows), dtype=TOPIC_TYPE))


@every_variant
@lists_or_rows
def test_a_whole_sweep_has_the_references_distribution(name, options, dense_share, monkeypatch):
    monkeypatch.setattr(topic_lists, "_DENSE_SHARE", dense_share)
    kind, priors = SAMPLERS[name], priors_of([0.2, 0.4, 0.1], **options)
    layout = lay_out([{0: [0, 2], 1: [1, 1]}, {0: [0]}])
    start = random_sample(layout, 3)

    def outcomes(sample, tokens):
        if not tokens:
            yield tuple(sample.topics), 1.0
            return
        counts = recount(layout, sample.topics, 3)
        weights = reference.conditional(kind.conditional, layout, sample, counts, priors, tokens[0])
        for topic, weight in enumerate(weights[0]):
            after = copy_of(sample)
            after.topics[tokens[0]] = topic
            yield from ((state, weight * rest) for state, rest in outcomes(after, tokens[1:]))

    expected = dict(outcomes(start, np.argsort(layout.token_rows, kind="stable").tolist()))
    seen, stored, grid = Counter(), recount(layout, start.topics, 3, lists=True), grid_of(layout)
    for seed in seeds(2500):
        sample = copy_of(start)
        kind.by_words(grid, sample, copy_of(stored), [(priors, seed)], 1)
        seen[tuple(sample.topics)] += 1
    assert fits(np.array([seen[state] for state in expected]), np.array([*expected.values()]))


def test_a_draw_from_a_long_list_and_many_topics_follows_the_reference():
    random = np.random.default_rng(0)
    layout = lay_out([{0: [0] + [1] * 30, 1: [0] * 30}])
    priors, start = priors_of(random.uniform(0.02, 0.3, 300)), random_sample(layout, 300)
    background = random.geometric(0.3, (LANGUAGES * WORDS, 300)) - 1
    stored = recount(layout, start.topics, 300, background, lists=True)
    seen = np.zeros(300)
    for seed in seeds(3000):
        sample = copy_of(start)
        SAMPLERS["bilda"].by_words(grid_of(layout), sample, copy_of(stored), [(priors, seed)], 1)
        seen[sample.topics[0]] += 1
    counts = recount(layout, start.topics, 300, background)
    conditional = SAMPLERS["bilda"].conditional
    assert fits(seen, reference.conditional(conditional, layout, start, counts, priors, 0)[0])


@every_variant
@lists_or_rows
def test_each_token_of_a_batch_is_drawn_from_its_conditional_at_the_batchs_start(
    name, options, dense_share, monkeypatch
):
    monkeypatch.setattr(topic_lists, "_DENSE_SHARE", dense_share)
    kind, priors = SAMPLERS[name], priors_of(np.linspace(0.05, 0.4, 20), **options)
    layout = lay_out([{0: [0] * 3 + [1] * 40, 1: [0] * 9}, {0: [0, 0, 2]}])
    start = random_sample(layout, 20)
    background = np.random.default_rng(0).integers(9, size=(LANGUAGES * WORDS, 20))
    stored = recount(layout, start.topics, 20, background, lists=True)
    batch = np.flatnonzero(layout.token_rows == 0)
    seen = np.zeros((len(batch), 20))
    for seed in seeds(2000):
        sample = copy_of(start)
        kind.by_words(grid_of(layout), sample, copy_of(stored), [(priors, seed)], 1)
        seen[range(len(batch)), sample.topics[batch]] += 1
    counts = recount(layout, start.topics, 20, background)
    for token, own in zip(batch, seen, strict=True):
        weights = reference.conditional(kind.conditional, layout, start, counts, priors, token)
        assert fits(own, weights[0])


@pytest.mark.parametrize("name", ["bilda", "switchlda"])
@settings(max_examples=40)
@given(any_groups, st.sampled_from([1, 3, 40]), st.integers(1, 3))
def test_the_expected_counts_are_the_sums_of_the_tokens_conditionals(
    name, groups, topic_count, partitions
):
    layout = lay_out([{lang: sorted(words) for lang, words in x.items()} for x in groups])
    kind, priors = SAMPLERS[name], priors_of(np.linspace(0.05, 0.4, topic_count))
    sample = random_sample(layout, topic_count)
    counts = recount(layout, sample.topics, topic_count)
    sums = np.zeros((LANGUAGES * WORDS, topic_count))
    for token, row in enumerate(layout.token_rows):
        sums[row] += reference.conditional(kind.conditional, layout, sample, counts, priors, token)[
            0
        ]
    inputs = (
        grid_of(layout, partitions),
        sample,
        recount(layout, sample.topics, topic_count, lists=True),
    )
    found = expected_counts.expected_counts(*inputs, priors, 2, kind.draws_languages).toarray()
    found = found / expected_counts.UNITS_PER_TOKEN
    is_clear = sums > 0.1
    assert found[is_clear] == pytest.approx(sums[is_clear], abs=0.01)
    assert np.array_equal(found.any(axis=1), sums.any(axis=1))
    assert not found[sums < 0.02].any()


@every_variant
@settings(max_examples=40)
@given(any_groups, st.sampled_from([1, 20, 300]), st.integers(1, 4))
def test_any_number_of_threads_gives_the_same_sample_and_true_counts(
    name, options, groups, topic_count, partitions
):
    layout = lay_out([{lang: sorted(words) for lang, words in x.items()} for x in groups])
    sweeps = [(priors_of([0.5] * topic_count, **options), seed) for seed in (7, 8, 9)]
    samples = []
    for threads in (1, 3):
        sample = random_sample(layout, topic_count)
        counts = recount(layout, sample.topics, topic_count, lists=True)
        SAMPLERS[name].by_words(grid_of(layout, partitions), sample, counts, sweeps, threads)
        assert sample.topics.max(initial=0) < topic_count
        recounted = as_dense(recount(layout, sample.topics, topic_count))
        assert all(map(np.array_equal, as_dense(counts), recounted))
        samples.append(sample.topics)
    assert np.array_equal(*samples)


def test_a_group_whose_count_needs_over_16_bits_keeps_its_topic():
    layout, sample = lay_out([{0: [0] * 20_000, 1: [0] * 20_000}]), Sample(np.ones(40_000, "u2"))
    counts = recount(layout, sample.topics, 20, background=10**6, lists=True)
    sweeps = [(priors_of([1e-6] * 20, own_side_weight=0.5), 1)]
    SAMPLERS["bilda"].by_words(grid_of(layout), sample, counts, sweeps, 1)
    assert (sample.topics == 1).all()


@lists_or_rows
def test_placing_draws_each_token_given_the_rarer_words_before_it(dense_share, monkeypatch):
    monkeypatch.setattr(topic_lists, "_DENSE_SHARE", dense_share)
    monkeypatch.setattr(word_draw, "_BATCH_SHARE", 0.0)
    layout, priors = lay_out([{0: [0, 0], 1: [1]}]), priors_of([0.2, 0.4, 0.1])
    earlier = np.random.default_rng(0).integers(6, size=(LANGUAGES, WORDS, 3))
    counts = recount(lay_out([]), np.zeros(0, int), 3, earlier.reshape(-1, 3), lists=True)
    before = copy_of(counts)
    phi = earlier + priors.beta[:, None, None]
    phi /= phi.sum(axis=1, keepdims=True)
    expected, seen = np.ones((3, 3, 3)), np.zeros((3, 3, 3))
    for state in np.ndindex(3, 3, 3):
        in_group = priors.alpha.copy()
        for token, word in ((2, phi[1, 1]), (0, phi[0, 0]), (1, phi[0, 0])):
            expected[state] *= (in_group * word)[state[token]] / (in_group @ word)
            in_group[state[token]] += 1
    for seed in seeds(2000):
        place_by_words(layout, topics := np.zeros(3, TOPIC_TYPE), counts, priors, seed, passes=1)
        seen[tuple(topics)] += 1
    assert fits(seen, expected)
    assert all(map(np.array_equal, counts, before))
