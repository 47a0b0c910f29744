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

_MIN_CELLS = 4_000_000  # smaller counts stay in the cache
_TOPICS_PER_TOKEN = 14  # a visit to a word handles all topics; each of its tokens pays for so many


def prefers_words(tokens: float, words: int, partitions: int, cells: float, topics: int) -> bool:
    """Whether to sweep a replica's topic lists word by word. `cells` are the non-zero counts."""
    return cells >= _MIN_CELLS and tokens * _TOPICS_PER_TOKEN >= words * partitions * topics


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

    def prepare(partition: tuple[Layout, Sample]) -> tuple[WordOrder, GroupCounts]:
        layout, own = partition
        by_group = count_by_group(layout, own.topics, len(sweeps[0][0].alpha))
        groups = new_group_counts(layout, by_group, weight=1 + by_language)
        positions = positions_of(layout, groups, own.topics)
        return order_by_word(layout, positions, grid.slice_starts[-1]), groups

    partitions = in_threads(prepare, cut, threads)
    size = len(partitions)
    languages = list(range(len(counts.totals))) if by_language else [None]

    def change_in_totals(
        priors: Priors, seeds: np.ndarray, language: int | None, step: int, number: int
    ) -> np.ndarray:
        order, groups = partitions[number]
        visits = [_visits(order, grid.rows_of(each), language) for each in grid.partitions]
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


def _copy_topics(order: WordOrder, groups: GroupCounts, layout: Layout, topics: np.ndarray) -> None:
    copy_back(order, layout, topics)
    turn_into_topics(layout, groups, topics)


def _visits(order: WordOrder, rows: tuple[int, int], language: int | None) -> range:
    """Those of one slice, and of one language if it is given. A slice has its languages in turn."""
    first, end = np.searchsorted(order.rows, rows)
    if language is None:
        return range(first, end)
    return range(*first + np.searchsorted(order.vocabularies[first:end], [language, language + 1]))
