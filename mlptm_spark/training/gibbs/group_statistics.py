"""What a round's review needs to know of the groups. The numbers are integers, and add up."""

from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.by_group.flags import flag_histogram, own_counts
from mlptm_spark.sampling.counting import count_by_group
from mlptm_spark.sampling.diagonals import Grid
from mlptm_spark.sampling.moves.rebalancing import Splits
from mlptm_spark.sampling.moves.split_merge import PairStatistics, group_statistics, pair_ambiguity
from mlptm_spark.sampling.priors import column_histograms
from mlptm_spark.sampling.samplers.base import Sampler
from mlptm_spark.sampling.state import Counts, Layout, Priors, Sample

_AMBIGUITY_TOKENS = 1_500_000  # of the corpus, or up to twice as many, estimate a pair's ambiguity


@dataclass(frozen=True)
class GroupStatistics:
    histogram: csr_array  # `column_histograms` of the groups' topic counts
    own_histogram: csr_array | None = None  # the same for own tokens only, if there are flags
    flag_histogram: csr_array | None = None  # in a symmetric model, for fitting sigma
    pairs: PairStatistics | None = None  # for scoring merges
    splits: list[Splits] = field(default_factory=list)  # those that replicas propose
    originals: list[np.ndarray] = field(default_factory=list)  # the first replica's `duplicates`
    seconds: np.ndarray = field(default_factory=lambda: np.zeros(2))  # [sweeps, whole task]

    def __add__(self, other: "GroupStatistics") -> "GroupStatistics":
        return GroupStatistics(
            self.histogram + other.histogram,
            None if self.own_histogram is None else self.own_histogram + other.own_histogram,
            None if self.flag_histogram is None else self.flag_histogram + other.flag_histogram,
            self.pairs.plus(other.pairs) if self.pairs and other.pairs else None,
            self.splits + other.splits,
            self.originals + other.originals,
            self.seconds + other.seconds,
        )


def measure_groups(
    sampler: Sampler,
    grid: Grid,
    sample: Sample,
    priors: Priors,
    counts: Counts | None,
    threads: int,
) -> GroupStatistics:
    """The statistics of all the grid's partitions. With `counts`, they include `pairs`."""
    topic_count = len(priors.alpha)

    def measure(partition: tuple[Layout, Sample]) -> GroupStatistics:
        layout, own = partition
        by_group = count_by_group(layout, own.topics, topic_count)
        own_histogram = None
        flags = None
        pairs = None
        if sampler.pivots:
            pivots = sampler.pivots(layout, priors)
            own_histogram = column_histograms(own_counts(layout, own, pivots, topic_count))
        if sampler.symmetric:
            flags = flag_histogram(layout, own.flags, len(priors.beta))
        if counts:
            stride = max(1, int(counts.totals.sum()) // _AMBIGUITY_TOKENS)
            ambiguity = pair_ambiguity(layout, own.topics, counts, priors, stride)
            pairs = group_statistics(by_group, ambiguity)
        return GroupStatistics(column_histograms(by_group), own_histogram, flags, pairs)

    return reduce(add, in_threads(measure, grid.cut(sample), threads))
