"""Counts of the tokens' pivot flags: for fitting the priors, and for the tables of pivot shares."""

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.sampling.by_group.correspondence import Pivots
from mlptm_spark.sampling.counting import count_by_group, count_topics
from mlptm_spark.sampling.priors import histogram_matrix
from mlptm_spark.sampling.state import Layout, Sample


def own_counts(layout: Layout, sample: Sample, pivots: Pivots, topic_count: int) -> csr_array:
    """The own tokens' topic counts, with a row for each slot of each group.

    Only these tokens are drawn from a mixture, so alpha is fitted to them. The rest are copies.
    """
    slots = int(pivots.slots.max(initial=0)) + 1
    row_of_side = (layout.group_of_side * slots + pivots.slots).astype(np.uint32)
    rows = np.repeat(row_of_side, layout.lengths)
    own = np.flatnonzero(sample.flags == np.repeat(pivots.slots, layout.lengths))
    return count_topics(rows[own], sample.topics[own], (layout.groups * slots, topic_count))


def flags_by_side(layout: Layout, flags: np.ndarray) -> np.ndarray:
    """In a symmetric model, how many of its group's tokens name each side."""
    by_group = count_by_group(layout, flags, int(np.diff(layout.group_starts).max(initial=1)))
    cells = by_group.tocoo()
    flag_counts = np.zeros(len(layout.lengths), np.int64)
    flag_counts[layout.group_starts[cells.row] + cells.col] = cells.data
    return flag_counts


def flag_histogram(layout: Layout, flags: np.ndarray, languages: int) -> csr_array:
    """The statistics for `fit_sigma`, from the groups that have at least two non-empty sides.

    Row 0 is a histogram of `flags_by_side`. Row n is a histogram of the lengths of the groups that
    have n sides.
    """
    sides = np.bincount(layout.group_of_side[layout.lengths > 0], minlength=layout.groups)
    flag_counts = flags_by_side(layout, flags)[sides[layout.group_of_side] > 1]
    flag_counts = flag_counts[flag_counts > 0]
    lengths = np.diff(layout.side_starts[layout.group_starts])
    rows = np.r_[np.zeros(len(flag_counts), int), sides[sides > 1]]
    return histogram_matrix(rows, np.r_[flag_counts, lengths[sides > 1]], languages + 1)


def flags_by_topic(layout: Layout, sample: Sample, shape: tuple[int, int]) -> csr_array:
    """In a symmetric model, count the tokens by their pivot's language (rows) and their topic."""
    first_sides = np.repeat(layout.group_starts[layout.group_of_side], layout.lengths)
    return count_topics(layout.side_vocabularies[first_sides + sample.flags], sample.topics, shape)
