"""Several threads on one copy of the counts."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import LANGUAGES, WORDS, any_groups, as_dense, fits, lay_out, priors_of, recount, seeds

from mlptm_spark.sampling import reference
from mlptm_spark.sampling.by_group.correspondence import initial_flags
from mlptm_spark.sampling.diagonals import Grid, equal_partitions, equal_slices, sweep_diagonals
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import TOPIC_TYPE, Sample

every_kind = pytest.mark.parametrize("kind", SAMPLERS.values(), ids=SAMPLERS)


def start_of(kind, layout, priors):
    random = np.random.default_rng(1)
    topics = random.integers(len(priors.alpha), size=len(layout.token_rows), dtype=TOPIC_TYPE)
    if kind.pivots is None:
        return Sample(topics)
    return Sample(topics, initial_flags(layout, kind.pivots(layout, priors)))


@every_kind
@settings(max_examples=30)
@given(any_groups, st.sampled_from([100, 300]), st.integers(1, 5))
def test_any_number_of_threads_gives_the_same_sample_and_true_counts(
    kind, groups, topic_count, partitions
):
    layout = lay_out([{lang: sorted(words) for lang, words in x.items()} for x in groups])
    slice_starts = np.linspace(0, LANGUAGES * WORDS, partitions + 1).astype(int)
    grid = Grid(layout, equal_partitions(layout, partitions), slice_starts)
    priors = priors_of([0.1] * topic_count)
    samples = []
    for threads in (1, 3):
        sample = start_of(kind, layout, priors)
        counts = recount(layout, sample.topics, topic_count, lists=topic_count > 100)
        sweep_diagonals(kind.sweep, grid, sample, counts, priors, 7, threads)
        recounted = as_dense(recount(layout, sample.topics, topic_count))
        assert all(map(np.array_equal, as_dense(counts), recounted))
        samples.append(sample)
    assert all(map(np.array_equal, *samples))


def test_a_sweep_draws_every_token_exactly_once():
    layout = lay_out([{0: [0, 1, 2], 1: [0, 0, 2], 2: [1]}] * 11)
    grid = Grid(layout, equal_partitions(layout, 3), np.array([0, 1, 5, 9]))
    sample = Sample(np.zeros(77, TOPIC_TYPE))

    def count_visits(layout, sample, *_, rows):
        sample.topics[(rows[0] <= layout.token_rows) & (layout.token_rows < rows[1])] += 1

    counts = recount(layout, sample.topics, 2)
    sweep_diagonals(count_visits, grid, sample, counts, priors_of([1, 1]), 0, threads=2)
    assert sample.topics.tolist() == [1] * 77


@pytest.mark.parametrize(
    ("name", "options"), [("bilda", {}), ("bilda", {"own_side_weight": 0.5}), ("symcorrlda", {})]
)
def test_a_slice_is_drawn_given_the_whole_group_and_the_rest_stays(name, options):
    kind, priors = SAMPLERS[name], priors_of([0.2, 0.4, 0.1], **options)
    layout = lay_out([{0: [0, 0, 2], 1: [0, 0, 1, 2, 2], 2: [1, 1]}])
    start = start_of(kind, layout, priors)
    token = 5  # the only one of row 4
    seen = np.zeros((3, 3))
    for seed in seeds(3000):
        sample = Sample(start.topics.copy(), start.flags.copy())
        kind.sweep(layout, sample, recount(layout, start.topics, 3), priors, seed, rows=(4, 5))
        assert np.array_equal(*(np.delete(each.topics, token) for each in (sample, start)))
        seen[sample.flags[token] if kind.pivots else 0, sample.topics[token]] += 1
    counts = recount(layout, start.topics, 3)
    expected = reference.conditional(kind.conditional, layout, start, counts, priors, token)
    assert fits(seen[: len(expected)], expected)


def test_partitions_and_slices_get_equal_tokens():
    random = np.random.default_rng(0)
    layout = lay_out([{0: [0] * n} for n in random.lognormal(3, 1, 2000).astype(int)])
    starts = layout.side_starts[layout.group_starts[equal_partitions(layout, 7)]]
    sizes = [end - start for start, end in itertools.pairwise(starts)]
    assert sizes == pytest.approx([len(layout.token_rows) / 7] * 7, rel=0.03)
    frequencies = 100_000 // np.arange(1, 20_000)
    tokens = np.bincount(equal_slices(frequencies, 7), frequencies)
    assert tokens == pytest.approx([frequencies.sum() / 7] * 7, rel=0.001)
