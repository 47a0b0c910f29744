"""The end of a round, in one task: from the shards' reports to the little that the driver needs."""

from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.sampling import priors
from mlptm_spark.sampling.moves.rebalancing import Splits, choose_splits
from mlptm_spark.sampling.moves.split_merge import PairStatistics, best_merges, merge_gains
from mlptm_spark.sampling.packing import stacked
from mlptm_spark.sampling.priors import CountHistogram
from mlptm_spark.training.gibbs.chain_state import NO_ID, ChainState, ModelOptions
from mlptm_spark.training.gibbs.group_statistics import GroupStatistics
from mlptm_spark.training.gibbs.requests import RoundRequest, RunConfig, SplitByAnchors
from mlptm_spark.training.gibbs.shards import ShardReport, summed_statistics
from mlptm_spark.training.topic_count.search import min_merge_gain

_FITTED = ("alpha", "beta", "sigma", "gamma", "tables")  # fields of `ChainState`


@dataclass(frozen=True)
class Review:
    """A round without sweeps has only the first field."""

    topic_tokens: np.ndarray  # int64 (topics,)
    fitted: dict[str, object] = field(default_factory=dict)  # new values for the chain's state
    log_likelihood: float = 0.0  # per token
    merge_targets: np.ndarray | None = None  # (topics,): what each one merges into, or itself
    splits: SplitByAnchors | None = None
    seconds: np.ndarray = field(default_factory=lambda: np.zeros(2))  # see `GroupStatistics`


def review_round(config: RunConfig, request: RoundRequest, reports: list[ShardReport]) -> Review:
    """Refit the priors unless burn-in is still on, and score the sample, merges and splits."""
    words = summed_statistics([report.words for report in reports])
    topic_tokens = words.totals.sum(axis=0)
    groups = reports[0].groups
    if request.sweeps is None or groups is None:
        return Review(topic_tokens)

    totals = words.totals
    histogram = words.histogram
    if config.shared_rows:
        totals = topic_tokens[None]
        rows = config.shared_rows.merge(stacked([x for report in reports for x in report.counts]))
        histogram = priors.histogram_matrix(np.zeros(rows.nnz, np.int32), rows.data, 1)
    vocabularies = [
        (priors.histogram_of_row(histogram, number), priors.histogram_of_values(own))
        for number, own in enumerate(totals)
    ]
    state = replace(request.state, sweeps=request.sweeps.numbers[-1])
    sizes = config.word_rows.sizes
    if not request.scope.thinned:
        _fit_priors(state, config.options, groups, sizes, vocabularies)

    current = config.priors_at(state.sweeps, state)
    by_group = priors.unpack_histograms(groups.histogram)
    likelihood = priors.log_likelihood(current.alpha, current.alpha.sum(), *by_group)
    for beta, size, histograms in zip(current.beta, sizes, vocabularies, strict=True):
        likelihood += priors.log_likelihood(beta, beta * size, *histograms)
    targets = None
    if groups.pairs:
        gains = reduce(add, (report.merge_gains for report in reports))
        beta_sums = request.state.beta * sizes
        targets = _merges(config.options, state, gains, totals, beta_sums, groups.pairs)
    splits = None
    if groups.splits:
        proposed = Splits.joined(groups.splits)
        splits = SplitByAnchors(*choose_splits(proposed, topic_tokens, groups.originals[0]))
        if state.inherited:  # a seeded topic is neither split nor put to another use
            is_free = np.array(state.inherited) == NO_ID
            kept = is_free[splits.splits.topics] & is_free[splits.targets]
            splits = SplitByAnchors(
                splits.splits.select(kept), splits.targets[kept], splits.heirs[kept]
            )
    return Review(
        topic_tokens,
        {name: getattr(state, name) for name in _FITTED},
        round(likelihood / state.sampled_tokens, 6),
        targets,
        splits if splits and len(splits.targets) else None,
        groups.seconds,
    )


def _fit_priors(
    state: ChainState,
    options: ModelOptions,
    groups: GroupStatistics,
    sizes: np.ndarray,
    vocabularies: list[tuple[CountHistogram, CountHistogram]],
) -> None:
    own = groups.histogram if groups.own_histogram is None else groups.own_histogram
    if options.learns_topics:
        _fit_hierarchical_process(state, options, *priors.unpack_histograms(own))
    elif options.alpha is None and options.equal_alpha:
        state.alpha = priors.fit_equal_alpha(state.alpha, *priors.unpack_histograms(own))
    elif options.alpha is None:
        state.alpha = priors.fit_alpha(state.alpha, *priors.unpack_histograms(own))
    if options.beta is None:
        fits = zip(state.beta, sizes, vocabularies, strict=True)
        state.beta = np.array([priors.fit_beta(beta, size, *both) for beta, size, both in fits])
    if options.sigma is None and not options.flags_by_length and groups.flag_histogram is not None:
        state.sigma = priors.fit_sigma(state.sigma, groups.flag_histogram)


def _fit_hierarchical_process(
    state: ChainState, options: ModelOptions, cells: CountHistogram, sums: CountHistogram
) -> None:
    """Fit the HDP from its expected table counts.

    Each topic's weight is its share of the tables. Unless they are given, alpha's sum is fitted to
    the number of tables, and gamma to the number of topics.
    """
    tables = priors.expected_tables(state.alpha, cells)
    state.tables = float(np.float32(tables.sum()))
    alpha = options.alpha or priors.fit_concentration(state.alpha.sum(), tables.sum(), sums)
    state.alpha = priors.topic_priors(alpha, tables)
    if options.gamma is None:
        all_tables = CountHistogram(*map(np.array, ([0], [state.tables], [1])))
        topic_count = int(np.count_nonzero(tables))
        state.gamma = priors.fit_concentration(state.gamma, topic_count, all_tables)


def _merges(
    options: ModelOptions,
    state: ChainState,
    word_gains: csr_array,
    totals: np.ndarray,
    beta_sums: np.ndarray,
    pairs: PairStatistics,
) -> np.ndarray:
    gains = merge_gains(word_gains, totals, beta_sums, pairs, state.alpha.sum(), state.gamma)
    is_empty = ~totals.any(axis=0)
    gains[is_empty] = gains[:, is_empty] = -np.inf
    if state.inherited:  # users' labels refer to these ids, so two of them never merge
        inherited = np.array(state.inherited) != NO_ID
        gains[np.ix_(inherited, inherited)] = -np.inf
    is_thinned = state.schedule.phase(state.sweeps).scope.thinned
    return best_merges(gains, min_merge_gain(state.sampled_tokens, options.resolution, is_thinned))
