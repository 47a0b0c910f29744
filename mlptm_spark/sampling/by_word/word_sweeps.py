"""Sweeping a grid word by word: when that pays, and the threads' steps. `word_draw` is the kernel.

The threads walk the diagonals of `diagonals`. In burn-in a token's own side counts half, so the
languages take turns, and the groups' counts are in halves.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.by_word.group_counts import (
    GroupCounts,
    new_group_counts,
    positions_of,
    turn_into_topics,
)
from mlptm_spark.sampling.by_word.word_draw import draw_visits, reweigh
from mlptm_spark.sampling.by_word.word_order import WordOrder, copy_back, order_by_word
from mlptm_spark.sampling.counting import count_by_group
from mlptm_spark.sampling.diagonals import Grid
from mlptm_spark.sampling.state import Counts, Layout, Priors, Sample

_TOPICS_PER_TOKEN = 30  # a visit to a word handles all topics; each of its tokens pays for so many


def prefers_words(tokens: float, words: int, partitions: int, topics: int) -> bool:
    """Whether to sweep a replica's topic lists word by word."""
    return tokens * _TOPICS_PER_TOKEN >= words * partitions * topics


def sweep_by_words(
    grid: Grid,
    sample: Sample,
    counts: Counts,
    sweeps: list[tuple[Priors, int]],
    threads: int,
    switch: bool = False,
) -> None:
    """Make a sweep for each pair of priors and a seed, updating `sample` and `counts` in place.

    All the priors have one `own_side_weight`. If it is a half, no two languages may share a row.
    """
    by_language = sweeps[0][0].own_side_weight != 1
    assert sweeps[0][0].own_side_weight in (1, 0.5)
    cut = grid.cut(sample)
    sizes = (len(sweeps[0][0].alpha), grid.slice_starts[-1], 1 + by_language)
    partitions = in_threads(lambda each: arranged(each[0], each[1].topics, *sizes), cut, threads)
    size = len(partitions)
    languages = list(range(len(counts.totals))) if by_language else [None]

    def change_in_totals(
        priors: Priors, seeds: np.ndarray, language: int | None, step: int, number: int
    ) -> np.ndarray:
        order, groups = partitions[number]
        visits = [visits_of(order, grid.rows_of(each), language) for each in grid.partitions]
        if by_language and step == 0:
            for each in visits:
                reweigh(order, each.start, each.stop, groups, -1)
        own = counts._replace(totals=counts.totals.copy())
        seed = int(seeds[step * size + number])
        draw_visits(order, visits[(number + step) % size], groups, own, priors, seed, switch)
        if by_language and step == size - 1:
            for each in visits:
                reweigh(order, each.start, each.stop, groups, 1)
        return np.asarray(own.totals - counts.totals)

    for priors, seed in sweeps:
        for language in languages:
            sequence = np.random.SeedSequence(seed, spawn_key=(language or 0,))
            seeds = sequence.generate_state(size * size, np.uint64)
            for step in range(size):
                draw = partial(change_in_totals, priors, seeds, language, step)
                for change in in_threads(draw, range(size), threads):
                    counts.totals[:] += change
    in_threads(
        lambda p: _copy_topics(*partitions[p], cut[p][0], cut[p][1].topics),
        grid.partitions,
        threads,
    )


def place_by_words(
    layout: Layout, topics: np.ndarray, counts: Counts, priors: Priors, seed: int, passes: int
) -> None:
    """Draw all `topics`, given `counts` that lack these tokens and stay as they are.

    In the first pass a token sees only its group's tokens that came before it. Rare words come
    first, since they say most about a group's subject.
    """
    assert counts.extents is not None
    topics[:] = 0
    order = order_by_word(layout, topics, len(counts.extents), rarest_first=True)
    groups = new_group_counts(layout, csr_array((layout.groups, len(priors.alpha)), dtype=np.int32))
    visits = range(len(order.rows))
    priors = priors._replace(own_side_weight=1.0)
    for number, own_seed in enumerate(np.random.SeedSequence(seed).generate_state(passes, "u8")):
        inputs = (order, visits, groups, counts, priors, int(own_seed))
        draw_visits(*inputs, is_in_groups=number > 0, is_in_words=False)
    _copy_topics(order, groups, layout, topics)


def arranged(
    layout: Layout, topics: np.ndarray, topic_count: int, row_count: int, weight: int = 1
) -> tuple[WordOrder, GroupCounts]:
    """A partition's tokens by word, and its groups' counts, in which a token has this `weight`."""
    groups = new_group_counts(layout, count_by_group(layout, topics, topic_count), weight)
    return order_by_word(layout, positions_of(layout, groups, topics), row_count), groups


def _copy_topics(order: WordOrder, groups: GroupCounts, layout: Layout, topics: np.ndarray) -> None:
    copy_back(order, layout, topics)
    turn_into_topics(layout, groups, topics)


def visits_of(order: WordOrder, rows: tuple[int, int], language: int | None = None) -> range:
    """Those of one slice, and of one language if it is given. A slice has its languages in turn."""
    first, end = np.searchsorted(order.rows, rows)
    if language is None:
        return range(first, end)
    return range(*first + np.searchsorted(order.vocabularies[first:end], [language, language + 1]))
