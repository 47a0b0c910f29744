"""Splitting and merging topics. This is a heuristic search, not sampling from the posterior.

A merge's *gain* is the change that it makes in the log-probability of the words and of the Chinese
restaurant franchise, with one table for each topic that a group uses. Only the rows (words or
groups) that have both topics of a pair need visiting, so every pair can be scored.

That probability is of one sample. If two topics share words, many ways to assign the tokens between
them are equally likely, while the merged topic has only one. So the pair's *ambiguity*, the
uncertainty about which of the two each token has, is subtracted from the gain.
"""

from collections.abc import Iterable
from math import lgamma, log1p
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.sampling.state import TOPIC_TYPE, Counts, CsrArrays, Layout, Priors, csr_arrays
from mlptm_spark.sampling.topic_lists import expand_row

_UNITS_PER_NAT = 1024  # log-probabilities are summed as integers, so order does not matter
_TABLE_SIZE = 4096  # log-gamma is tabulated for counts below this


class PairStatistics(NamedTuple):
    """The groups' part in the gain of merging topics a < b. Partitions' statistics add up."""

    shared_rows: csr_array  # int64 (topics, topics): groups with both; at (a, a), groups with a
    gains: csr_array  # int64 (topics, topics): the gain less the ambiguity, in units

    def plus(self, other: Self) -> "PairStatistics":
        return PairStatistics(self.shared_rows + other.shared_rows, self.gains + other.gains)


def split(layout: Layout, topics: np.ndarray, parts: np.ndarray, seed: int) -> np.ndarray:
    """Split each topic k into `parts[k]` parts. Returns the tokens' new `topics` (tokens,).

    One part keeps the number k, and the others are numbered after all existing topics. A group's
    tokens of topic k all go to one random part: parts that differ by whole groups grow apart much
    sooner than parts that are assigned token by token.
    """
    first_new = len(parts) + np.cumsum(parts - 1) - (parts - 1)
    random = np.random.default_rng(seed)
    group_keys, topic_keys = (
        random.integers(2**64, size=size, dtype=np.uint64) for size in (layout.groups, len(parts))
    )
    hashes = np.repeat(group_keys[layout.group_of_side], layout.lengths) * topic_keys[topics]
    part = (hashes >> 40).astype(np.int64) % parts[topics]
    return np.where(part == 0, topics, first_new[topics] + part - 1).astype(TOPIC_TYPE)


def group_statistics(by_group: csr_array, ambiguity: np.ndarray) -> PairStatistics:
    """A partition's statistics, from its counts (groups, topics) and its `pair_ambiguity`."""
    shared_rows = np.zeros_like(ambiguity)
    gains = -ambiguity
    _add_pair_sums(csr_arrays(by_group), 0.0, gains, shared_rows)
    return PairStatistics(csr_array(shared_rows), csr_array(gains))


def word_gains(words: Iterable[tuple[csr_array, float]], topic_count: int) -> csr_array:
    """Some words' part in the gains, in units, from their counts (words, topics) and beta."""
    gains = np.zeros((topic_count, topic_count), np.int64)
    for counts, beta in words:
        _add_pair_sums(csr_arrays(counts), float(beta), gains, None)
    return csr_array(gains)


def pair_ambiguity(
    layout: Layout, topics: np.ndarray, counts: Counts, priors: Priors, stride: int = 1
) -> np.ndarray:
    """The ambiguity of each pair of topics a < b, as int64 (topics, topics), in units.

    It is the sum, over the tokens of a and b, of `-log P(its topic | a or b, all other tokens)`, by
    BiLDA's conditional. A topic that the token's group lacks is taken to have probability 0.
    Every `stride`-th token stands for as many.
    """
    words = counts.words.ravel()
    arrays = (words, counts.extents, counts.totals)
    return _pair_ambiguity(layout, topics, *arrays, priors, stride)


@kernel
def _pair_ambiguity(
    layout: Layout,
    topics: np.ndarray,
    words: np.ndarray,
    extents: np.ndarray | None,
    all_totals: np.ndarray,
    priors: Priors,
    stride: int,
) -> np.ndarray:
    """`words`, `extents` and `all_totals` are the arrays of `Counts`, with `words` flattened."""
    size = len(priors.alpha)
    in_word = np.zeros(size, np.int32)
    width = all_totals.shape[1]
    ambiguity = np.zeros((size, size), np.int64)
    in_group = np.zeros(size, np.int64)
    for group in range(len(layout.group_starts) - 1):
        first = layout.group_starts[group]
        last = layout.group_starts[group + 1]
        in_group[:] = 0
        for token in range(layout.side_starts[first], layout.side_starts[last]):
            in_group[topics[token]] += 1
        present = np.flatnonzero(in_group)
        last_row = -1
        for side in range(first, last):
            vocabulary = layout.side_vocabularies[side]
            beta = priors.beta[vocabulary]
            totals = all_totals[vocabulary, :size] + beta * priors.vocabulary_sizes[vocabulary]
            weights = (in_group + priors.alpha) / totals
            start = layout.side_starts[side]
            for token in range(start + -start % stride, layout.side_starts[side + 1], stride):
                a = np.int64(topics[token])
                row = int(layout.token_rows[token])
                if row != last_row:
                    if extents is None:
                        for k in present:
                            in_word[k] = words[row * width + k]
                    else:
                        expand_row(words, extents, row, in_word)
                last_row = row
                group_term = in_group[a] - 1 + priors.alpha[a]
                current = group_term * (in_word[a] - 1.0 + beta) / (totals[a] - 1)
                for b in present:
                    other = weights[b] * (in_word[b] + beta)
                    if b != a and other * 2 * _UNITS_PER_NAT > current:
                        units = int(log1p(other / current) * _UNITS_PER_NAT + 0.5)
                        ambiguity[min(a, b), max(a, b)] += units * stride
    return ambiguity


def merge_gains(
    words: csr_array,
    all_totals: np.ndarray,
    beta_sums: np.ndarray,
    groups: PairStatistics,
    alpha: float,
    gamma: float,
) -> np.ndarray:
    """The gain of merging each pair a < b, as (topics, topics), in nats. Other cells are -inf.

    `words` is the `word_gains` of all words. Each vocabulary has a row of `all_totals`, and its
    `V * beta` in `beta_sums`. `alpha` and `gamma` are the concentrations of the groups and of the
    corpus.
    """
    both = groups.shared_rows.toarray()
    tables = np.maximum(both.diagonal(), 1)
    gains = (groups.gains + words).toarray() / _UNITS_PER_NAT
    gains += both * np.log((tables.sum() + gamma) / alpha) - np.log(gamma)
    gains += gammaln(np.maximum(tables[:, None] + tables - both, 1))
    gains -= gammaln(tables)[:, None] + gammaln(tables)
    for totals, prior in zip(all_totals, beta_sums, strict=True):
        gains -= gammaln(totals[:, None] + totals + prior) + gammaln(prior)
        gains += gammaln(totals + prior)[:, None] + gammaln(totals + prior)
    gains[np.tril_indices(len(gains))] = -np.inf
    return np.asarray(gains.round(2))  # processors may differ in a logarithm's last bits


def best_merges(gains: np.ndarray, min_gain: float) -> np.ndarray:
    """Choose disjoint pairs that gain at least `min_gain`, greedily from the best.

    Returns (topics,): the topic that each one merges into, or itself.
    """
    first, second = np.nonzero(gains >= min_gain)
    best_first = np.argsort(-gains[first, second], kind="stable")
    return _greedy_matching(first[best_first], second[best_first], len(gains))


@kernel
def _add_pair_sums(
    counts: CsrArrays, prior: float, gains: np.ndarray, shared_rows: np.ndarray | None
) -> None:
    """For each pair of columns a < b, add up two sums over the rows of `counts` that have both.

    `gains` (topics, topics) gets the gain in units from adding their two counts. A count n
    contributes `log(Gamma(n + prior) / Gamma(prior))`, or `log(Gamma(n))` if the prior is 0.
    `shared_rows` gets the number of such rows and, on its diagonal, of the rows that have a.
    """
    data, indices, indptr = counts
    empty = lgamma(prior) if prior else 0.0
    table = np.zeros(_TABLE_SIZE, np.int64)
    for n in range(1, _TABLE_SIZE):
        table[n] = round((lgamma(n + prior) - empty) * _UNITS_PER_NAT)

    def log_gamma(n: int) -> int:
        return table[n] if n < _TABLE_SIZE else round((lgamma(n + prior) - empty) * _UNITS_PER_NAT)

    for row in range(len(indptr) - 1):
        for i in range(indptr[row], indptr[row + 1]):
            if shared_rows is not None:
                shared_rows[indices[i], indices[i]] += 1
            alone = log_gamma(data[i])
            for j in range(i + 1, indptr[row + 1]):
                a = min(indices[i], indices[j])
                b = max(indices[i], indices[j])
                if shared_rows is not None:
                    shared_rows[a, b] += 1
                gains[a, b] += log_gamma(data[i] + data[j]) - alone - log_gamma(data[j])


@kernel
def _greedy_matching(first: np.ndarray, second: np.ndarray, topic_count: int) -> np.ndarray:
    """Merge `second[i]` into `first[i]`, in order, unless either is in an earlier merge."""
    targets = np.arange(topic_count)
    taken = np.zeros(topic_count, np.bool_)
    for pair in range(len(first)):
        a = first[pair]
        b = second[pair]
        if not taken[a] and not taken[b]:
            targets[b] = a
            taken[a] = True
            taken[b] = True
    return targets
