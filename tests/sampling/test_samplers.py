"""One suite for every kind: its kernel against its reference, and that against the model."""

import itertools
from collections import Counter
from functools import partial

import numpy as np
import pytest
from helpers import slow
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
from scipy.special import gammaln, softmax
from scipy.stats import ttest_ind

from mlptm_spark.sampling import reference, topic_lists
from mlptm_spark.sampling.by_group import group_lists
from mlptm_spark.sampling.by_group.correspondence import initial_flags
from mlptm_spark.sampling.by_group.flags import flags_by_side, flags_by_topic, own_counts
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import FLAG_TYPE, TOPIC_TYPE, Sample

VARIANTS = {
    **{name: (kind, {"eta": 0.7, "sigma": 0.6, "pivot": 1}) for name, kind in SAMPLERS.items()},
    "corrlda, pivot first": (SAMPLERS["corrlda"], {"pivot": 0}),
    "symcorrlda by lengths": (SAMPLERS["symcorrlda"], {"flags_by_length": True}),
    "bilda in burn-in": (SAMPLERS["bilda"], {"own_side_weight": 0.5}),
}
del VARIANTS["tiedlda"]  # it has BiLDA's sampler
every_variant = pytest.mark.parametrize(("kind", "options"), VARIANTS.values(), ids=VARIANTS)
both_kernels = pytest.mark.parametrize("lists", [False, True], ids=["dense", "lists"])


def random_sample(kind, layout, priors, random):
    topics = random.integers(len(priors.alpha), size=len(layout.token_rows), dtype=TOPIC_TYPE)
    if kind.pivots is None:
        return Sample(topics)
    flags = initial_flags(layout, kind.pivots(layout, priors))
    if kind.symmetric:
        sides = np.repeat(np.diff(layout.group_starts)[layout.group_of_side], layout.lengths)
        flags = np.where(random.random(len(flags)) < 0.6, flags, random.integers(sides))
    return Sample(topics, flags.astype(FLAG_TYPE))


def log_joint(layout, topics, priors, switch):
    """From the generative model: a Dirichlet-multinomial for each group, and each topic's words."""

    def polya(counts, prior):
        return gammaln(counts + prior).sum() - gammaln(counts.sum() + np.sum(prior + 0 * counts))

    topic_count, bounds = len(priors.alpha), layout.side_starts[layout.group_starts]
    words, totals = as_dense(recount(layout, topics, topic_count))
    words = words.reshape(LANGUAGES, WORDS, -1)
    return sum(
        polya(np.bincount(topics[start:end], minlength=topic_count), priors.alpha)
        for start, end in itertools.pairwise(bounds)
    ) + sum(
        switch * polya(totals[:, k], priors.eta)
        + sum(polya(words[lang, :, k], priors.beta[lang]) for lang in range(LANGUAGES))
        for k in range(topic_count)
    )


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *(("bilda", how) for how in ("reference", "dense", "lists")),
        *(slow("switchlda", how) for how in ("dense", "lists")),
    ],
)
def test_samples_match_the_exact_posterior(name, how, monkeypatch):
    monkeypatch.setattr(topic_lists, "_DENSE_SHARE", 1)
    sweep = (
        partial(reference.sweep, SAMPLERS[name].conditional)
        if how == "reference"
        else SAMPLERS[name].sweep
    )
    layout = lay_out([{0: [0, 0], 1: [1]}, {0: [2], 1: [1]}, {1: [0]}])
    states = np.array(list(itertools.product((0, 1), repeat=6)))
    priors, other = priors_of([0.5, 1.1], eta=0.4), priors_of([0.7, 1.1], eta=0.4)

    sample, seen = Sample(np.zeros(6, TOPIC_TYPE)), np.zeros(len(states))
    counts = recount(layout, sample.topics, 2, lists=how == "lists")
    for number, seed in enumerate(seeds(16_000)):
        sweep(layout, sample, counts, priors, seed)
        seen[int("".join(map(str, sample.topics)), 2)] += number % 4 == 3  # nearly independent
    for tried, right in ((priors, True), (other, False)):
        posterior = softmax([log_joint(layout, z, tried, name == "switchlda") for z in states])
        assert fits(seen, posterior) == right


def test_the_correspondence_references_give_the_papers_weights():
    """Worked from the equations, for the first token. A flat word distribution drops out."""
    layout = lay_out([{0: [0] * 4, 1: [0] * 4, 2: [0]}])
    topics, flags = [0, 0, 1, 1, 0, 1, 1, 0, 1], [0, 0, 0, 1, 1, 1, 1, 0, 0]
    sample, priors = Sample(np.array(topics), np.array(flags)), priors_of([0.1, 0.3], sigma=0.5)
    counts = recount(layout, sample.topics, 2, background=10**8)

    def conditional(name, **options):
        return reference.conditional(
            SAMPLERS[name].conditional, layout, sample, counts, priors._replace(**options), 0
        )

    own, copied, nothing_to_copy = np.array([1.1, 1.3]) / 2.4, np.array([1, 2]) / 3, np.zeros(2)
    assert conditional("symcorrlda") == pytest.approx(np.array([own, copied, nothing_to_copy]) / 2)
    assert conditional("symcorrlda", flags_by_length=True)[0] == pytest.approx(own / 2)
    assert conditional("corrlda", pivot=0)[0] == pytest.approx(np.array([1.1, 2.3]) / 3.4)
    assert conditional("corrlda", pivot=2)[0] == pytest.approx([0, 1])
    sample.flags[3] = 0
    own = np.array([1.1, 2.3]) / 3.4
    assert conditional("symcorrlda")[:2] == pytest.approx(np.array([5.5 * own, 3.5 * copied]) / 9)


@every_variant
@pytest.mark.parametrize(
    ("topic_count", "streams", "lists"),
    [(3, 1, False), (100, 4, False), (300, 1, True), (300, 4, True), (520, 4, True)],
)
def test_the_kernel_draws_from_the_references_conditional(
    kind, options, topic_count, streams, lists
):
    random = np.random.default_rng(topic_count)
    groups = [
        {0: [0, 1, 1, 2], 1: [2, 0, 0], 2: [1, 1, 0]},
        {1: [0, 0]},
        {0: [2, 0], 2: [1, 1]},
        {0: [1], 1: [1, 2, 2], 2: []},
    ]
    if topic_count >= group_lists.MIN_WIDTH:  # start with the words that have full rows
        groups = [{lang: [2, *words] for lang, words in group.items()} for group in groups]
    layout = lay_out(groups[:streams])
    priors = priors_of(random.uniform(0.02, 0.3, topic_count), **options)
    start = random_sample(kind, layout, priors, random)
    # Streams leave out each other's tokens, which only small totals would notice.
    shape = (LANGUAGES * WORDS, topic_count)
    background = random.geometric(0.5 if streams == 1 else 0.02, shape) - 1
    if lists:  # each language's last word keeps a full row, and the totals high
        few = random.random(shape) < 0.15
        background = np.where(np.arange(shape[0])[:, None] % WORDS == 2, background + 20, few * 3)
        priors = priors._replace(alpha=priors.alpha / 10)
    counts = recount(layout, start.topics, topic_count, background)
    stored = recount(layout, start.topics, topic_count, background, lists)
    firsts = layout.side_starts[layout.group_starts[:-1]]

    drawn = np.zeros((streams, LANGUAGES, topic_count))
    for seed in seeds(5000):
        sample = copy_of(start)
        kind.sweep(layout, sample, copy_of(stored), priors, seed, streams)
        drawn[
            range(streams), sample.flags[firsts] if kind.pivots else 0, sample.topics[firsts]
        ] += 1
    for seen, token in zip(drawn, firsts, strict=True):
        probabilities = reference.conditional(
            kind.conditional, layout, start, counts, priors, token
        )
        assert not seen[len(probabilities) :].any()
        assert probabilities.max() == 1 == seen.max() / 5000 or fits(
            seen[: len(probabilities)], probabilities
        )


@every_variant
@both_kernels
def test_a_whole_sweep_has_the_references_distribution(kind, options, lists, monkeypatch):
    """So later tokens, sides and groups see the counts as the earlier ones left them."""
    monkeypatch.setattr(topic_lists, "_DENSE_SHARE", 0.5)
    layout, priors = lay_out([{0: [0, 1], 1: [1, 1]}, {0: [2]}]), priors_of([0.2, 0.4], **options)
    start = random_sample(kind, layout, priors, np.random.default_rng(3))

    def outcomes(sample, token):
        if token == len(layout.token_rows):
            yield tuple(np.concatenate(sample)), 1.0
            return
        counts = recount(layout, sample.topics, 2)
        probabilities = reference.conditional(
            kind.conditional, layout, sample, counts, priors, token
        )
        for flag, topic in np.argwhere(probabilities):
            after = copy_of(sample)
            after.topics[token], after.flags[token : token + 1] = topic, flag
            for state, probability in outcomes(after, token + 1):
                yield state, probability * probabilities[flag, topic]

    expected, seen = dict(outcomes(start, 0)), Counter()
    stored = recount(layout, start.topics, 2, lists=lists)
    for seed in seeds(6000):
        sample = copy_of(start)
        kind.sweep(layout, sample, copy_of(stored), priors, seed)
        seen[tuple(np.concatenate(sample))] += 1
    assert seen.keys() <= expected.keys()
    assert fits(np.array([seen[state] for state in expected]), np.array([*expected.values()]))


@every_variant
@both_kernels
def test_streams_keep_their_own_groups_counts_to_the_end(kind, options, lists):
    """With a tiny alpha and flat topics, a group that is wholly in one topic stays there."""
    lengths = np.random.default_rng(0).integers(2, 40, size=(50, 2))
    layout = lay_out([{0: [0] * a, 1: [1] * b} for a, b in lengths])
    priors = priors_of([1e-9] * 7, **options | {"sigma": 1e-9})
    start = np.repeat(np.arange(50) % 7, lengths.sum(axis=1)).astype(TOPIC_TYPE)
    sample = Sample(start.copy())
    if kind.pivots:
        sample = sample._replace(flags=initial_flags(layout, kind.pivots(layout, priors)))
    kind.sweep(layout, sample, recount(layout, start, 7, 10_000, lists), priors, 1, 8)
    # A side whose tokens have all become copies draws its next own token from the prior.
    assert np.mean(sample.topics == start) > (0.99 if kind.symmetric else 0.9999)


@every_variant
@settings(max_examples=60)
@given(any_groups, st.sampled_from([1, 2, 100, 300, 520]), st.integers(1, 16))
def test_counts_equal_a_recount_after_a_sweep(kind, options, groups, topic_count, streams):
    layout, priors = lay_out(groups), priors_of([0.1] * topic_count, **options)
    sample = random_sample(kind, layout, priors, np.random.default_rng(1))
    counts = recount(layout, sample.topics, topic_count, lists=topic_count > 100)
    for seed in (7, 8):
        kind.sweep(layout, sample, counts, priors, seed, streams)
    assert sample.topics.max(initial=0) < topic_count
    recounted = as_dense(recount(layout, sample.topics, topic_count))
    for kept, fresh in zip(as_dense(counts), recounted, strict=True):
        assert np.array_equal(kept, fresh)


@pytest.mark.parametrize("name", [name for name, kind in SAMPLERS.items() if kind.symmetric])
@given(any_groups, st.integers(1, 16))
def test_flags_name_a_side_with_a_token_to_copy_and_add_up(name, groups, streams):
    kind, layout, priors = SAMPLERS[name], lay_out(groups), priors_of([0.1] * 100)
    before = random_sample(kind, layout, priors, np.random.default_rng(1))
    sample = copy_of(before)
    kind.sweep(layout, sample, recount(layout, sample.topics, 100), priors, 7, streams)

    sides = np.repeat(np.arange(len(layout.lengths)), layout.lengths)
    firsts = layout.group_starts[layout.group_of_side[sides]]
    flagged, flagged_before = firsts + sample.flags, firsts + before.flags
    assert np.array_equal(layout.group_of_side[flagged], layout.group_of_side[sides])
    for token in np.flatnonzero(flagged != sides):
        # Its pivot had been swept already if it comes first.
        then, flags = (
            (sample, flagged) if flagged[token] < sides[token] else (before, flagged_before)
        )
        assert sample.topics[token] in then.topics[(sides == flagged[token]) & (flags == sides)]

    by_side = np.bincount(flagged, minlength=len(layout.lengths))
    assert np.array_equal(flags_by_side(layout, sample.flags), by_side)
    by_topic = flags_by_topic(layout, sample, (LANGUAGES, 100)).todok()
    assert dict(by_topic) == Counter(
        zip(layout.side_vocabularies[flagged], sample.topics, strict=True)
    )
    own = own_counts(layout, sample, kind.pivots(layout, priors), 100).toarray()
    assert [row.tolist() for row in own if row.any()] == [
        np.bincount(sample.topics[(sides == side) & (flagged == side)], minlength=100).tolist()
        for side in np.unique(sides[flagged == sides])
    ]


@given(any_groups)
def test_in_corrlda_every_other_token_copies_a_pivot_token(groups):
    groups = [dict(sorted(group.items())) for group in groups]
    kind, layout, priors = SAMPLERS["corrlda"], lay_out(groups), priors_of([0.1] * 100, pivot=0)
    sample = random_sample(kind, layout, priors, np.random.default_rng(1))
    kind.sweep(layout, sample, recount(layout, sample.topics, 100), priors, 7, 4)
    assert not sample.flags.any()
    for group, start in zip(groups, layout.side_starts[layout.group_starts], strict=False):
        topics = sample.topics[start:][: sum(map(len, group.values()))]
        if group.get(0):
            assert set(topics) == set(topics[: len(group[0])])


@pytest.mark.parametrize("name", ["bilda", "symcorrlda"])
def test_group_lists_keep_the_distribution_through_many_sweeps(name, monkeypatch):
    """The lists and base weights must follow every change, or the two ways would drift apart."""
    kind, random = SAMPLERS[name], np.random.default_rng(0)
    layout = lay_out([{0: [0, 0, 1], 1: [2, 2], 2: [1]}] * 3)
    priors = priors_of(random.uniform(0.001, 0.01, 520))
    background = random.geometric(0.01, (LANGUAGES * WORDS, 520))
    start = random_sample(kind, layout, priors, random)
    stored = recount(layout, start.topics, 520, background, lists=True)

    def distinct_topics():
        sample, counts = copy_of(start), copy_of(stored)
        for number, seed in enumerate(seeds(8000)):
            kind.sweep(layout, sample, counts, priors, seed, 2)
            if number % 8 == 7:
                yield len(set(sample.topics.tolist()))

    by_lists = list(distinct_topics())
    monkeypatch.setattr(group_lists, "MIN_WIDTH", 10**6)
    assert ttest_ind(by_lists, list(distinct_topics())).pvalue > 1e-3
