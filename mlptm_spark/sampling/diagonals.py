"""Sampling with several threads on one copy of the counts (Yan, Xu and Qi 2009).

The groups are cut into partitions, and the words into as many *slices*. In step d of a sweep,
partition p samples its tokens of slice `p + d`. So no two partitions touch the same group or word
at once, and only the topics' totals are stale, until the step ends. The result depends on the
number of partitions, and not on the number of threads.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.state import Counts, Layout, Priors, RowRange, Sample, Sweep


class Grid(NamedTuple):
    """A layout that is cut into partitions and slices. Each side's tokens are in slice order."""

    layout: Layout
    partition_starts: np.ndarray  # (partitions + 1,): offsets into the groups
    slice_starts: np.ndarray  # (partitions + 1,): offsets into the rows

    @property
    def partitions(self) -> range:
        return range(len(self.partition_starts) - 1)

    def rows_of(self, word_slice: int) -> RowRange:
        return int(self.slice_starts[word_slice]), int(self.slice_starts[word_slice + 1])

    def cut(self, sample: Sample) -> list[tuple[Layout, Sample]]:
        """Each partition's layout, and a view of its share of the sample."""
        cuts = (self.partition_starts[p : p + 2] for p in self.partitions)
        return [select_groups(self.layout, sample, *bounds) for bounds in cuts]


def select_groups(layout: Layout, sample: Sample, first: int, end: int) -> tuple[Layout, Sample]:
    """The groups from `first` up to `end`, without copying their tokens."""
    group_starts = layout.group_starts[first : end + 1]
    side_starts = layout.side_starts[group_starts[0] : group_starts[-1] + 1]
    tokens = slice(side_starts[0], side_starts[-1])
    selected = Layout(
        layout.token_rows[tokens],
        side_starts - side_starts[0],
        layout.side_vocabularies[group_starts[0] : group_starts[-1]],
        group_starts - group_starts[0],
    )
    return selected, Sample(sample.topics[tokens], sample.flags[tokens])


def equal_partitions(layout: Layout, partitions: int) -> np.ndarray:
    """`Grid.partition_starts`, such that the partitions have about equally many tokens."""
    token_starts = layout.side_starts[layout.group_starts]
    middles = (token_starts[:-1] + token_starts[1:]) / 2
    inner = np.searchsorted(middles, np.arange(1, partitions) * token_starts[-1] / partitions)
    return np.array([0, *inner, layout.groups], np.int64)


def equal_slices(frequencies: np.ndarray, slices: int) -> np.ndarray:
    """Each word's slice, such that the slices have equal shares of common and of rare words."""
    return _deal(frequencies, np.argsort(-frequencies, kind="stable"), slices)


@kernel
def _deal(frequencies: np.ndarray, order: np.ndarray, slices: int) -> np.ndarray:
    """Give each word, in this order, to the slice that has the fewest tokens so far."""
    loads = np.zeros(slices, np.int64)
    chosen = np.zeros(len(order), np.int32)
    for word in order:
        chosen[word] = loads.argmin()
        loads[chosen[word]] += frequencies[word]
    return chosen


def sweep_diagonals(
    sweep: Sweep,
    grid: Grid,
    sample: Sample,
    counts: Counts,
    priors: Priors,
    seed: int,
    threads: int,
) -> None:
    """Draw every token once, updating `sample` and `counts` in place."""
    partitions = grid.cut(sample)
    size = len(partitions)
    seeds = np.random.SeedSequence(seed).generate_state(size * size, np.uint64).reshape(size, size)

    def change_in_totals(step: int, number: int) -> np.ndarray:
        own = counts._replace(totals=counts.totals.copy())
        rows = grid.rows_of((number + step) % size)
        sweep(*partitions[number], own, priors, int(seeds[step, number]), rows=rows)
        return np.asarray(own.totals - counts.totals)

    for step in range(size):
        for change in in_threads(partial(change_in_totals, step), range(size), threads):
            counts.totals[:] += change


@inlined
def first_token_from(token_rows: np.ndarray, start: int, end: int, row: int) -> int:
    """Where the slice that begins at `row` starts, in the side from `start` to `end`."""
    while start < end:
        middle = (start + end) >> 1
        if token_rows[np.uint64(middle)] < row:
            start = middle + 1
        else:
            end = middle
    return start


@inlined
def tokens_of(layout: Layout, group: int) -> slice:
    """The group's tokens, of all slices."""
    first = layout.side_starts[layout.group_starts[group]]
    return slice(first, layout.side_starts[layout.group_starts[group + 1]])
